"""Small modules for kinds of fault that users have reported against ML compilers.

Each case returns (module, calls); calls holds the argument tuples of successive
calls on that one instance. PyTorch eager gives the right values, shapes and
dtypes (NaN equals NaN). Call a case again for a fresh instance.
"""

import torch
import torch.nn.functional as F

NAN = float("nan")
INF = float("inf")


def _gen(seed):
    return torch.Generator().manual_seed(seed)


def _randn(g, *shape):
    return torch.randn(shape, generator=g)


def case_slice_bounds_out_of_range():
    """Slice bounds past either end are clamped to the axis, with or without a step."""

    class M(torch.nn.Module):
        def forward(self, x):
            return x[-40:3] + 1, x[:, -11:90:3] * 2, x[2:77, -9:-2] - 1

    g = _gen(1)
    return M().eval(), [(_randn(g, 5, 7),), (_randn(g, 5, 7),)]


def case_floor_divide_remainder_signs():
    """Floor division rounds down. A remainder has the divisor's sign, and fmod the dividend's."""

    class M(torch.nn.Module):
        def forward(self, a, b):
            return a // b, a % b, torch.fmod(a, b), (a * 0.5) % b

    a = torch.tensor([11, -11, 11, -11, 12, -12, 0, -1])
    b = torch.tensor([4, 4, -4, -4, -4, 4, -5, 9])
    return M().eval(), [(a, b), (-a, b.flip(0))]


def case_nan_through_relu_clamp_maximum():
    """A NaN survives relu, clamp, maximum and minimum, whichever operand holds it."""

    class M(torch.nn.Module):
        def forward(self, a, b):
            return a.relu(), a.clamp(-0.25, 0.75), torch.maximum(a, b), torch.minimum(a, b)

    g = _gen(4)
    a, b = _randn(g, 21), _randn(g, 21)
    a[2] = a[9] = a[20] = b[9] = b[13] = NAN
    return M().eval(), [(a, b), (b.clone(), a.clone())]


def case_ceil_mode_last_window():
    """With ceil_mode a partial last window is kept, unless it would start in the padding."""

    class M(torch.nn.Module):
        def forward(self, x):
            return (
                F.avg_pool2d(x, 3, 3, 1, ceil_mode=True),
                F.max_pool2d(x, 3, 3, 1, ceil_mode=True),
            )

    g = _gen(5)  # 5x9 pools to 2x4: the extra row is dropped, the extra column kept
    return M().eval(), [(_randn(g, 1, 2, 5, 9),), (_randn(g, 1, 2, 5, 9) - 4,)]


def case_zero_dim_promotion():
    """A 0-d operand changes the result dtype only when it is of a higher category."""

    class M(torch.nn.Module):
        def forward(self, x, n, real, whole):
            return real * x, n + whole, n * real  # float32, int32, float64

    g = _gen(8)
    return M().eval(), [
        (
            _randn(g, 6),
            torch.randint(-9, 9, (6,), generator=g, dtype=torch.int32),
            torch.tensor(r, dtype=torch.float64),
            torch.tensor(w),
        )
        for r, w in ((0.3, 5), (-1.75, -2))
    ]


def case_uint8_widening():
    """uint8 values of 128 and above stay positive when promoted to a wider integer or a float."""

    class M(torch.nn.Module):
        def forward(self, pixels, n, x):
            return n - pixels, pixels + x

    g = _gen(10)
    pixels = torch.tensor([0, 1, 127, 128, 129, 231, 255], dtype=torch.uint8)
    return M().eval(), [
        (p, torch.randint(-50, 50, (7,), generator=g, dtype=torch.int32), _randn(g, 7))
        for p in (pixels, pixels.flip(0))
    ]


def case_mutated_buffer_is_not_constant():
    """A mutated buffer starts at its registered value, and each call recomputes what uses it."""

    class M(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("step", torch.tensor(3))
            self.register_buffer("level", torch.tensor([1.5, -2.0, 0.25]))

        def forward(self, x):
            before = self.level * 4 + self.step  # depends on no argument
            self.step.add_(2)
            self.level.mul_(0.5).add_(x)
            return before, x * self.step

    g = _gen(12)
    return M().eval(), [(_randn(g, 3),) for _ in range(4)]


def case_attention_fully_masked_row():
    """Attention gives zeros, not NaN, for a query whose keys are all masked."""

    class M(torch.nn.Module):
        def forward(self, q, k, v, keep):
            bias = torch.where(keep, 0.0, -INF)
            return (
                F.scaled_dot_product_attention(q, k, v, attn_mask=keep),
                F.scaled_dot_product_attention(q, k, v, attn_mask=bias),
            )

    g = _gen(14)
    calls = []
    for lengths in ([2, 0, 5], [0, 1, 0]):
        keep = torch.arange(5) < torch.tensor(lengths)[:, None]
        calls.append((_randn(g, 1, 2, 3, 8), _randn(g, 1, 2, 5, 8), _randn(g, 1, 2, 5, 8), keep))
    return M().eval(), calls


def case_nearest_fractional_scale():
    """Nearest resizing by a fraction picks eager's pixels, also on an axis that keeps its size."""

    class M(torch.nn.Module):
        def forward(self, x):
            return (
                F.interpolate(x, scale_factor=(1.2, 1.7), mode="nearest"),
                F.interpolate(x, scale_factor=(1.9, 0.7), mode="nearest"),
            )

    g = _gen(16)
    return M().eval(), [(torch.arange(40.0).reshape(1, 2, 4, 5),), (_randn(g, 1, 2, 4, 5),)]


def case_negative_tensor_indices():
    """Negative values in an index tensor count from the end of the axis they index."""

    class M(torch.nn.Module):
        def forward(self, x, rows, cols):
            return x[:, cols], x[rows, cols]

    g = _gen(18)
    return M().eval(), [
        (_randn(g, 4, 7), torch.tensor([-4, 3, -1]), torch.tensor([-1, -7, 2])),
        (_randn(g, 4, 7), torch.tensor([0, -2, -3]), torch.tensor([6, -3, -3])),
    ]


def case_integer_width_overflow():
    """int32 arithmetic wraps before it is widened, and int64 index arithmetic is not narrowed."""

    class M(torch.nn.Module):
        def forward(self, n):
            position = torch.arange(n.shape[0], device=n.device)
            return (n * 3 + 7).long(), position * 900_000_007 + n

    n = torch.tensor([2**31 - 1, -(2**31), 2**30, -(2**30), 715827881, 12, -5], dtype=torch.int32)
    return M().eval(), [(n,), (n.flip(0),)]


def case_zero_pad_before_max_pool():
    """Explicit zero padding takes part in a max pool, whereas the pool's own padding does not."""

    class M(torch.nn.Module):
        def forward(self, x):
            return F.max_pool2d(F.pad(x, (1, 1, 1, 1)), 3, 2), F.max_pool2d(x, 3, 2, 1)

    g = _gen(22)
    return M().eval(), [(-1 - _randn(g, 1, 2, 5, 7).abs(),), (_randn(g, 1, 2, 5, 7),)]

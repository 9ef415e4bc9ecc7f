"""Kinds of fault that users met in other compilers, and their relatives in ops and rewrites."""

import inspect
import linecache
from math import inf, nan

import pytest
import reported_faults
import torch
import torch.nn.functional as F
from conftest import as_module, assert_close, refusal
from torch import nn
from torch.nn.functional import scaled_dot_product_attention as attend

import ingle

REPORTED = [name for name in vars(reported_faults) if name.startswith("case_")]


@torch.no_grad()
def assert_calls_match_eager(module, calls):
    model = ingle.compile(module.eval(), calls[0])
    for number, args in enumerate(calls):
        assert_close(model(*args), module(*args), name=f"call {number}")


@pytest.mark.parametrize("name", REPORTED)
def test_reported(name):
    assert_calls_match_eager(*getattr(reported_faults, name)())


class Cases(nn.Module):
    """Runs each case on arguments, and again with buffers for all its operands but the first.

    What is done to buffers alone is lifted into `prepare`, and they are packed for products.
    """

    def __init__(self, cases, inputs):
        super().__init__()
        self.cases = cases
        for name, tensor in inputs.items():
            self.register_buffer(name, tensor)

    def forward(self, **inputs):
        results = []
        for case in self.cases:
            first, *rest = inspect.signature(case).parameters
            results.append([case(inputs[first], *(inputs[name] for name in rest))])
            if rest:
                results[-1].append(case(inputs[first], *map(self.get_buffer, rest)))
        return results


def assert_relatives_match_eager(*cases, **inputs):
    """A case is a lambda whose parameters name its inputs."""
    module, failures = Cases(cases, inputs).eval(), []
    results = ingle.compile(module, (), inputs)(**inputs)
    for case, actual, expected in zip(cases, results, module(**inputs), strict=True):
        try:
            assert_close(actual, expected)
        except AssertionError as error:
            source = linecache.getline(__file__, case.__code__.co_firstlineno)
            failures.append(f"{source.strip()}\n{error}")
    if failures:
        pytest.fail("\n\n".join(failures), pytrace=False)


def assigned(tensor, key, value):
    tensor = tensor.clone()
    tensor[key] = value
    return tensor


def test_bounds_past_the_end_of_an_axis():
    assert_relatives_match_eager(
        lambda x: (x[-99:99][1:][-99:2, 50:], x[9:-9].sum(0), x[:, 30:5:2].softmax(1)),
        lambda x: (x[:, -99:99:7][:, 1:99:2].exp(), x.T[-50:33:3].T.flip(1)[:, -99:4]),
        lambda x: (assigned(x, slice(-40, 2), 1), assigned(x, (..., slice(30, 99, 4)), 2)),
        lambda x: (assigned(x, slice(7, 99), 3), assigned(x, slice(-99, -50), 4)),
        lambda x: (x.diagonal(99), x.diagonal(-4), x.diagonal_scatter(x[0, :1] + 1, 36)),
        lambda x: (*x.tensor_split([-99, 3, 99], 1), x[:, -99:99].unfold(1, 30, 5)),
        lambda x, w: x[:, -99:20] @ w[-99:99:2, 17:99].T,
        lambda x: torch.cat([x[9:], x[-9:1], x[4:2], x[3:77]]).relu(),
        lambda x: (x.roll(-111, 1), x.roll(40, 0), x.tril(99), x.triu(99), x.tril(-99)),
        lambda x: (*x.split(99, 1), *x.chunk(4), F.pad(x, (-30, 40, 3, -4))),
        lambda x: (F.pad(x, (2, 2), value=7)[:, -99:3], F.pad(x[:, 35:99], (-2, 3), value=7)),
        x=torch.randn(5, 37),
        w=torch.randn(9, 37),
    )


def test_signs_in_division():
    pairs = torch.cartesian_prod(torch.arange(-9, 10), torch.tensor([-4, -3, -1, 1, 2, 8]))
    assert_relatives_match_eager(
        # A constant divisor, above all a power of two, invites a shift or a mask.
        lambda a: [(a // d, a % d, a.fmod(d)) for d in (1, -1, 2, -2, 8, 7)],
        lambda a, b: (a.div(b, rounding_mode="trunc"), a.div(b, rounding_mode="floor"), -7 % b),
        lambda a, b: [(a.to(t) // b.to(t), a.to(t) % b.to(t)) for t in (torch.int8, torch.int32)],
        lambda a, b: (a * 0.75 // b, a * 0.75 % b, (a * 0.75).fmod(b), a // (b * 0.5)),
        lambda a, b: (a // b * b, a * b // b, a % b % 3, a // 2 // -3, (a // 4).float()),
        lambda a, b: (-7.5 // b, (a * 0.3).frac(), a >> b.abs(), a >> 2),
        # Index arithmetic has a simplifier of its own.
        lambda a: [a[op(torch.arange(20) - 10, 3)] for op in (torch.floor_divide, torch.fmod)],
        lambda a: (a[(torch.arange(20) - 10) % -7], a[(5 - torch.arange(20)) % 8]),
        lambda a: ((a * 0.5).round(), (a * 0.3).long(), (a * 0.3).floor().long()),
        a=pairs[:, 0].clone(),
        b=pairs[:, 1].clone(),
    )


def with_nans(*shape):
    """NaN comes first, last and between, in whole vectors and in what is left over."""
    x = torch.randn(shape)
    rows = x.view(-1, shape[-1])
    rows[0, 0] = rows[1, -1] = rows[2, shape[-1] // 2] = nan
    return x


def test_nan_survives():
    assert_relatives_match_eager(
        lambda x: (F.relu6(x), F.hardtanh(x), F.leaky_relu(x), F.elu(x), F.softplus(x)),
        lambda x: (F.hardsigmoid(x), F.hardswish(x), F.gelu(x), F.silu(x), F.logsigmoid(x)),
        lambda x: (x.tanh(), x.sigmoid(), x.erf(), x.exp(), x.abs().log(), x.sign()),
        lambda x, y: (x.clamp(y, y + 1), y.clamp(x, y + 1), y.clamp(y - 1, x), y.clamp_min(x)),
        lambda x: (x.amax(0), x.amin(1), *x.max(1), *x.min(0), x.argmax(1), x.argmin()),
        lambda x: (x.softmax(1), x.logsumexp(1), x.norm(inf, 1), F.normalize(x)),
        lambda x: (x * 0, x - x, x / x, x == x, x != x, ~(x < 0), x**0, x.bool()),
        lambda x, y: (x.where(x > y, y), x.where(~(x <= y), y), torch.lerp(x, y, 1.0)),
        lambda x, y: (x.fmax(y), y.fmin(x), x.nansum(1), x.nanmean(0), x.logaddexp(y), x.hypot(y)),
        lambda x: (*x.cummax(1), *x.cummin(0), *x.aminmax(dim=1), x.logcumsumexp(1), x.logit(0.1)),
        lambda x: (F.threshold(x, 0.5, 2), F.softshrink(x), F.hardshrink(x), F.rrelu(x)),
        lambda x, y: (F.huber_loss(x, y, "none"), F.smooth_l1_loss(x, y, reduction="none")),
        lambda image: (*F.adaptive_max_pool2d(image, 4, True), F.max_pool3d(image, 2)),
        # As epilogues, and with weights that are zero.
        lambda x, y: ((x @ y.T).relu(), (y @ x.T).clamp(-1, 1), x @ (y * 0).T),
        lambda image, kernel: F.max_pool2d(F.conv2d(image, kernel, padding=1).relu(), 2),
        lambda image: (F.max_pool2d(image, 3, 2, 1), F.max_pool1d(image[0], 2, ceil_mode=True)),
        x=with_nans(6, 37),
        y=torch.randn(6, 37),
        image=with_nans(1, 3, 9, 19),
        kernel=torch.randn(20, 3, 3, 3),
    )


def test_last_windows():
    windows = [(2, 2, 1), (3, 2, 1), (1, 3, 0), (2, 3, 1), (4, 3, 2)]
    assert_relatives_match_eager(
        lambda x: [F.max_pool1d(x[0], *window, ceil_mode=True) for window in windows],
        lambda x: [F.avg_pool2d(x, *window, ceil_mode=True) for window in windows],
        lambda x: [F.avg_pool3d(x, *window, True, False) for window in windows],
        lambda x: (F.max_pool3d(x, 2, 3, 1, 2, True), F.avg_pool2d(x, 3, 3, 1, True, True, 5)),
        lambda x: F.max_pool2d(x, 3, 3, 1, ceil_mode=True, return_indices=True),
        lambda x: (F.lp_pool2d(x, 2, 2, 3, ceil_mode=True), F.unfold(x, 3, 1, 1, 3)),
        # After a convolution, the channels are last.
        lambda x, kernel: F.max_pool2d(F.conv2d(x, kernel), 3, 3, 1, ceil_mode=True),
        lambda x, kernel: F.avg_pool2d(F.conv2d(x, kernel), 2, 2, 1, ceil_mode=True),
        lambda x, kernel: (F.conv2d(x, kernel, stride=3), F.conv2d(x, kernel, None, 4, 2)),
        x=torch.randn(1, 4, 5, 9) - 4,
        kernel=torch.randn(18, 4, 1, 2),
    )


def test_promotion_of_rank_0():
    assert_relatives_match_eager(
        lambda x, real: (x.maximum(real), x.where(x > 0, real), x.abs() ** real, x % real),
        lambda x, real: (x.clamp(max=real), x.atan2(real), x.addcmul(real, real), x / real),
        lambda n, whole: (n.minimum(whole), n.where(n > 0, whole), n // whole, n & whole),
        lambda n, real: (n.maximum(real), n.where(n > 0, real), n / real, n.clamp(min=real)),
        lambda n, whole: ((n > 0) + whole, n.byte() * whole, n / whole, n.sum() + n),
        lambda x, real: (x.fmax(real), x.hypot(real), x.copysign(real), x.xlogy(real)),
        lambda n, whole: (n << -whole, n.fmin(whole), n.float_power(-whole)),
        # Rank 1 is not rank 0, though a view of one may be the other.
        lambda x, real: (x * real[None], x * real[None].squeeze(), x[0] * real, x.sum() * real),
        lambda x, real: torch.cat([x, real[None]]),
        # The comparison is in the promoted type, where 0.1 equals 0.1.
        lambda x, real: (x == real, x > real, x.double() == real, x == 0.1),
        x=torch.tensor([0.1, -1.5, 2.25, 0.7]),
        n=torch.tensor([7, -3, 0, 2**24 + 1], dtype=torch.int32),
        real=torch.tensor(0.1, dtype=torch.float64),
        whole=torch.tensor(-2),
    )


def test_uint8_has_no_sign():
    assert_relatives_match_eager(
        lambda u: (u.sum(1), u.cumsum(1), u[:, :3].prod(1), u.sum(0, dtype=torch.float32)),
        lambda u: (u.amax(1), u.amin(0), u.argmax(1), *u.min(1), F.max_pool2d(u[None], 2, 1, 1)),
        lambda u, v: (u < v, u.maximum(v), u // (v | 1), u % (v | 1), u / (v | 1), u.clamp(min=v)),
        lambda u: (u.abs(), u.sign(), u.relu(), u.clamp(100, 200), u.sqrt(), u >= 128, u // 130),
        lambda u, x: (torch.cat([u, x]), u.where(x > 0, x), x.clone().copy_(u), u.float() @ x.T),
        lambda x, u: (x @ (u.float() - 128).T, x.flatten()[u.long()], x * u.to(torch.int16)),
        lambda u, v: ((u + v).long(), (u - v).float(), (-u).int(), (~u).double(), u @ v.T),
        lambda u, v: (u >> 1, u >> (v & 7), u.fmax(v), *u.cummax(1), u.signbit()),
        lambda u: (u.to(torch.int8).int(), u.to(torch.int8).byte().int(), u.float().byte()),
        lambda u: (F.pad(u, (1, 1), value=200).float(), torch.full_like(u, 255) + u.int()),
        u=torch.randint(256, (7, 37), dtype=torch.uint8),
        v=torch.randint(256, (7, 37), dtype=torch.uint8),
        x=torch.randn(7, 37),
    )


class WrittenWeights(nn.Module):
    """Writes tensors that would otherwise be packed, folded into a layer or merged."""

    def __init__(self):
        super().__init__()
        self.linear, self.table = nn.Linear(20, 24), nn.Embedding(3, 20)
        self.conv, self.norm = nn.Conv2d(2, 18, 3, padding=1), nn.BatchNorm2d(18)
        self.register_buffer("row", torch.tensor([1]))
        self.register_buffer("flag", torch.tensor(True))
        self.register_buffer("zeros", torch.zeros(20))
        self.register_buffer("same_zeros", torch.zeros(20))
        self.ones = torch.ones(20)

    def read(self, x):
        return (
            self.linear(x * self.ones + self.zeros - self.same_zeros),
            self.norm(self.conv(x.view(1, 2, 6, 5))),
            self.table(self.row).where(self.flag, x),
        )

    def forward(self, x):
        before = self.read(x)
        self.linear.weight[5].add_(x[0])
        self.conv.weight.mul_(-0.5)
        self.norm.running_var.add_(1)
        self.table.weight.index_copy_(0, self.row, x[1:2])
        self.row.add_(1).remainder_(3)
        self.flag.logical_not_()
        self.zeros.add_(x[2])
        self.ones = self.ones * 2
        return before, self.read(x)


def test_what_is_written_is_not_constant():
    assert_calls_match_eager(WrittenWeights(), [(torch.randn(3, 20),) for _ in range(3)])


def test_rows_with_nothing_to_attend_to():
    keep = torch.arange(37) < torch.tensor([0, 1, 37, 0, 20, 33, 0])[:, None]
    assert_relatives_match_eager(
        lambda q, k, keep: (attend(q, k, k, keep), attend(q, k, k, keep.flip(1), scale=9)),
        lambda q, k, keep: attend(q, k[:, :2], k[:, :2], keep, enable_gqa=True),
        lambda q, k, keep: attend(q[:, :, :1], k, k, keep[:1]),
        lambda q, k, keep: attend(q.double(), k.double(), k.double(), keep[:4, None]),
        lambda q, k: attend(q, k[:, :, :0], k[:, :, :0]),
        # The least float hides nothing when it is everywhere.
        lambda q, k, keep: attend(q, k, k, torch.where(keep, 0, torch.finfo().min)),
        # Written out, attention does give NaN.
        lambda q, k, keep: (q @ k.mT).masked_fill(~keep, -inf).softmax(-1) @ k,
        lambda k, keep: k[0, 0].T[:7].masked_fill(~keep, -inf).log_softmax(-1),
        lambda k, keep: k[0, 0].T[:7].masked_fill(~keep, -inf).logsumexp(-1),
        q=torch.randn(1, 4, 7, 16),
        k=torch.randn(1, 4, 37, 16),
        keep=keep,
    )


def test_fractional_scales():
    resize, scales = F.interpolate, [1.1, 0.7, 2.05, 3.3]
    assert_relatives_match_eager(
        lambda x: [resize(x, scale_factor=(scale, 2.05)) for scale in scales],
        lambda x: resize(x, scale_factor=(1.1, 8.72)),  # To 6 by 122, the largest that is small.
        lambda x: (resize(x[0], scale_factor=1.1), resize(x[None], scale_factor=(1.3, 0.7, 3.3))),
        lambda x: [resize(x, scale_factor=(scale, 1.05), mode="bilinear") for scale in scales],
        lambda x: [resize(x[0], scale_factor=scale, mode="linear") for scale in scales],
        lambda x: resize(x[None], scale_factor=(1.2, 1.1, 1.7), mode="trilinear"),
        lambda x: resize(x, scale_factor=(1.1, 1.7), mode="bilinear", align_corners=True),
        lambda x: resize(x, scale_factor=(1.1, 1.7), recompute_scale_factor=True),
        lambda x: [resize(x, None, (scale, 1.05), "nearest-exact") for scale in scales],
        lambda x: [resize(x, None, (scale, 1.05), "bicubic") for scale in scales],
        lambda x: [resize(x, None, (scale, 1.05), "bilinear", antialias=True) for scale in scales],
        lambda x: resize(x, scale_factor=(1.1, 1.7), mode="area"),
        # The quotient is rounded to float32 before it is multiplied.
        lambda x: [resize(x, (size, 3 * size)) for size in (23, 41, 47)],
        lambda x, kernel: F.conv2d(resize(F.conv2d(x, kernel), scale_factor=1.15), kernel),
        x=torch.randn(1, 4, 6, 14),
        kernel=torch.randn(4, 4, 1, 1),
    )
    # For a larger image, eager's pixels depend on its memory format.
    larger = as_module(lambda x: resize(x, scale_factor=(1.1, 8.8)))
    assert "kernels disagree" in refusal(ingle.compile, larger, (torch.ones(1, 4, 6, 14),))


def test_negative_indices():
    assert_relatives_match_eager(
        lambda x, at: (x[at], x[at.int()], x[at[0]], x[at[:, None], at], x[..., at]),
        # The axis that counts is the view's, not that of the tensor under it.
        lambda x, at: (x[1:-1][at], x[::2, 3:][:, at], x.T[at], x.flatten()[at], x.flip(0)[at]),
        lambda x, at: (F.pad(x, (1, 2))[:, at], torch.cat([x, -x])[at], x[:1].expand(5, -1)[at]),
        lambda at, x: (x[at] @ x.T, x[at].sum(0), x.exp()[at][at], x[at[at]]),
        lambda x, at: (
            assigned(x, at, x[:4]),
            assigned(x[2:], (at, at), 5),
            x.index_fill(1, at, 3),
        ),
        lambda x, at: x.index_put((at.repeat(2),), x[0], accumulate=True),
        lambda x, at: (x.take(at), x.put(at, x[0, :4]), x.take_along_dim(at[None], 1)),
        lambda x: (x[torch.arange(-3, 3)], x[[-1, 0, -9]], x[:, -torch.arange(4)]),
        x=torch.randn(9, 21),
        at=torch.tensor([-1, 2, -4, -3]),
    )


def test_integers_keep_their_width():
    assert_relatives_match_eager(
        lambda n: (n + 1 > n, n * 2 // 2, (n + 1).float(), n.abs().long(), (-n).long(), n**2),
        lambda n: (n.sum(), n.sum(dtype=torch.int32), n.cumsum(0), n.cumsum(0, dtype=torch.int32)),
        lambda n, m: (n[None] @ m[:, None], n.diff().long(), (n * m).sum(), n.long() * m),
        lambda n: (n.short().long(), (n.to(torch.int8) * 3).int(), n.float().long(), n.double()),
        lambda big: (big.int().long(), big + 1 == big, big.argmax(), big // 3, big.float()),
        lambda big, n: (big > 2**53, big.clamp(max=2**53 + 1), big.maximum(n), big * big),
        lambda n, big: (n << 3, (n << 31).long(), big >> 33, big.cummax(0)[0], n.cumprod(0)),
        lambda n: (torch.arange(21, dtype=torch.int32) * 2**30).long() + n,
        lambda n: n[(torch.arange(21) * (2**33 + 1)) % 21],
        lambda n: n[(torch.arange(21, dtype=torch.int32) * 2**30) % 21],
        lambda n: n[(torch.arange(250, 270).byte() % 21).long()],
        n=torch.tensor([2**31 - 1, -(2**31), 2**30, 2**24 + 1, -7, 2**31 - 1, 46341] * 3).int(),
        m=torch.randint(-(2**31), 2**31, (21,), dtype=torch.int32),
        big=torch.tensor([2**53, 2**53 + 1, -(2**63), 2**32, -(2**31) - 1, 5, 2**62] * 3),
    )


def test_padding_keeps_its_value():
    def pad(x, value=0.0):
        return F.pad(x, (1, 1, 1, 1), value=value)

    modes = [("reflect", 0), ("replicate", 1), ("circular", 1)]
    assert_relatives_match_eager(
        lambda x: (F.avg_pool2d(pad(x), 3, 2, 1, False, False), F.max_pool2d(pad(x), 3, 2, 1)),
        lambda x: (pad(x).amax((2, 3)), pad(x).mean(3), pad(x).softmax(3), pad(pad(x, 2), 3)),
        # A map does not commute with padding, in either direction.
        lambda x, kernel: (F.conv2d(pad(x).exp(), kernel), F.conv2d(x.exp(), kernel, padding=1)),
        lambda x, kernel: F.conv2d(pad(x, 1.5), kernel, padding=1),
        lambda x, kernel: F.conv2d(F.conv2d(x, kernel) + 2, kernel, padding=2),
        lambda x, kernel, var: F.conv2d(F.batch_norm(x, var, var), kernel, padding=1),
        lambda x, kernel: [F.conv2d(F.pad(x, [1] * 4, m), kernel, padding=p) for m, p in modes],
        lambda x, kernel: F.max_pool2d(pad(-F.conv2d(x, kernel).abs()), 3, 2),
        # Nor does the padding of a packed panel or of a last vector count.
        lambda x, kernel: (-F.conv2d(x, kernel).abs()).amax(1),
        lambda x: (F.max_pool2d(x.to(torch.int8), 3, 2, 1), F.max_pool2d(x - inf, 3, 2, 1)),
        x=-1 - torch.randn(1, 18, 5, 7).abs(),
        kernel=torch.randn(18, 18, 3, 3),
        var=torch.rand(18) + 0.5,
    )

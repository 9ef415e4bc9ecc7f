"""Complex tensors, against eager."""

import copy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from conftest import as_module, assert_close, assert_matches_eager, refusal
from op_cases import assert_family_matches_eager

import ingle

aten = torch.ops.aten


def write_through_views(z, x):
    z = z.clone()
    z.real.mul_(2)
    torch.view_as_real(z)[0, :, 1] = 3
    z[1] += 1j
    x = x.clone()
    torch.view_as_complex(x.view(3, 2, 2)).mul_(1j)
    return z, x


def apply(z, names):
    return torch.stack([getattr(z, name)() for name in names.split()])


CASES = [
    lambda x, y, row: (
        torch.complex(x, row),
        torch.polar(x, y),
        x * 1j,
        torch.view_as_real(x + 2j),
    ),
    lambda z, x: write_through_views(z, x),
    lambda z, w: (z + w, z - 2 * w, 1 - z, z * w, z / w, 2j / z, z == w, z != z, -z),
    # Promotion goes by the parts, and a weaker operand only makes the result complex.
    lambda z, double, n, real: (z * double, z + n, n * 1j, z * real, (real * 1j) + z.real),
    lambda z: (z.abs(), z.angle(), apply(z, "sgn sqrt rsqrt exp expm1 log log1p log2 sigmoid")),
    lambda z: apply(z, "sin cos tan sinh cosh tanh"),
    lambda z, w: torch.stack([z**2, z**-0.5, z**1.7, z**w, 2**z]),
    lambda edges: (
        edges.abs(),
        edges.angle(),
        edges.sqrt(),
        edges.log(),
        edges.sgn(),
        edges.bool(),
    ),
    lambda z: (z.conj(), z.conj().imag, z.conj().imag + 1, z.conj().t() * 2, z.mH @ z),
    lambda z, w: (z.sum(0), z.mean(), z.cumsum(1), z.prod(1), z.std(0), torch.linalg.norm(z)),
    lambda z, w, row: (F.linear(z, z, w[:3]), torch.vdot(w, z[0]), torch.einsum("ab,b,b", z, w, w)),
    lambda z, x, ids: (torch.cat([x, z]), z[ids], z.flip(1)[:, ::2], *z.chunk(2), F.pad(z, (1, 2))),
    lambda z, x, b: (torch.where(b, x, z), z.masked_fill(b, 2j), z[b], z.float(), z.cdouble()),
    lambda z: (torch.ones_like(z), z.new_full([2], 1 - 1j), torch.eye(2, dtype=z.dtype), z[:0] * 2),
    lambda z, w: (torch.addr(z, z[:, 0], w, beta=1j), torch.block_diag(z, w)),
    lambda z: z * torch.tensor([1j, -1, 2 + 3j, 0]),
    "s.angle(), n.angle(), x.is_complex(), z.is_complex(), z.is_floating_point()",
    "torch.imag(z), torch.real(z), z.H, torch.zeros(2, dtype=z.dtype), z.size(0), z.to(x)",
    """
    t = z
    for _ in range(seven):
        t = t * w if yes else t + w
    t
    """,
]

TEXTS = [lambda z: (aten._conj(z), aten._conj_physical(z), aten._neg_view(z))]


def test_cases():
    assert_family_matches_eager("Complex", CASES, TEXTS)


class Rotary(torch.nn.Module):
    def __init__(self):
        super().__init__()
        angles = torch.arange(6.0)[:, None] * 0.1 ** torch.arange(4.0)
        self.register_buffer("phases", torch.polar(torch.ones(6, 4), angles))
        self.gain = torch.nn.Parameter(torch.randn(4, dtype=torch.complex128))
        self.register_buffer("total", torch.full((4,), 1 + 2j))

    def forward(self, x, z):
        pairs = torch.view_as_complex(x.unflatten(-1, (-1, 2)))
        self.total += z.sum(0).cfloat()
        z *= self.gain
        return torch.view_as_real(pairs * self.phases).flatten(-2), z[1:] + self.total


def test_arguments_results_weights_and_state(tmp_path):
    def make(rows):
        return torch.randn(2, 6, 8), torch.randn(4, rows, dtype=torch.complex128).t()

    module = Rotary().eval()
    sizes = {"x": None, "z": {0: torch.export.Dim("rows", min=3)}}
    ingle.compile(module, make(5), dynamic_shapes=sizes).save(tmp_path / "model")
    model = ingle.load(tmp_path / "model")
    for rows in (3, 70):
        args = make(rows)
        eager_args = copy.deepcopy(args)
        with torch.no_grad():
            assert_close((model(*args), args), (module(*eager_args), eager_args), 1e-5)
    assert_close(model.state["total"], module.total)
    x, z = make(3)
    assert "is a conjugated view" in refusal(model, x, z.conj())
    assert "is complex64[3, 4], but" in refusal(model, x, z.cfloat())


def test_an_argument_is_taken_by_its_value():
    z = torch.randn(3, dtype=torch.complex64)
    model = assert_matches_eager(lambda z: z * z.imag, z.conj())
    for given in (z, z.conj(), z.numpy(), z.numpy().astype(">c8")):
        value = given if isinstance(given, torch.Tensor) else z
        result = model(given)
        assert isinstance(result, np.ndarray) == isinstance(given, np.ndarray)
        assert_close(torch.as_tensor(result), value * value.imag)


def write_through_conj(z):
    z.conj().add_(1j)
    return z


def write_under_conj(z):
    view = z.conj()[0]
    z.add_(1j)
    return view


@pytest.mark.parametrize("function", [write_through_conj, write_under_conj])
def test_a_write_that_a_conjugated_view_would_see_is_refused(function):
    z = torch.randn(3, dtype=torch.complex64)
    assert "call conj_physical()" in refusal(ingle.compile, as_module(function), (z,))

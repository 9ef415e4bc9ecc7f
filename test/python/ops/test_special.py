import pytest
import torch
from conftest import as_module
from op_cases import assert_family_matches_eager

import ingle

aten = torch.ops.aten

SCALED = [aten.special_i0e, aten.special_i1, aten.special_i1e, aten.special_erfcx]
NORMAL = [aten.special_log_ndtr, aten.special_ndtri]

TEXTS = [
    lambda s, x: [op(v) for op in (aten.lgamma, aten.digamma, aten.i0) for v in (s, x * 5)],
    lambda double, n: (aten.lgamma(double), aten.i0(double * 15), aten.digamma(n.abs() + 1)),
    lambda x: [aten.polygamma(order, x) for order in (0, 2, 3)],
    lambda x: (aten.polygamma(1, x.abs()), aten.mvlgamma(x.abs() + 1.5, 3)),
    lambda s, x, double: [aten.erfinv(v) for v in (s, x.tanh(), (double * 4).tanh())],
    lambda s, x: [op(torch.cat([s, x * 5])) for op in SCALED + NORMAL],
    lambda double, n: [aten.special_i1(double * 15), aten.special_i0e(n), aten.special_erfcx(n[2])],
    lambda s: [op(s.view(-1, 1), s.flatten()) for op in (aten.igamma, aten.igammac)],
    lambda n, x: aten.igamma(n.abs(), x.abs().half()),
]
CASES = ["(x * x).polygamma_(2)"]


def test_cases():
    assert_family_matches_eager("Special", CASES, texts=TEXTS)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_each_element_keeps_its_digits_far_into_the_tails(dtype):
    def run_all(x, p, a, y):
        results = [op(x) for op in [*SCALED, aten.special_log_ndtr]]
        return [*results, aten.special_ndtri(p), torch.igamma(a, y), torch.igammac(a, y)]

    is_double, tiny = dtype == torch.float64, torch.finfo(dtype).tiny
    sizes = torch.logspace(-6, 1.9, 200, dtype=dtype)
    tails = torch.logspace(-0.3, -307 if is_double else -37, 200, dtype=dtype)
    a = torch.logspace(-6, 5, 60, dtype=dtype)
    y = a * torch.tensor([1e-3, 0.3, 0.9, 0.999, 1, 1.01, 1.2, 4, 300, 2e6], dtype=dtype)[:, None]
    args = torch.cat([-sizes, sizes]), torch.cat([tails, 1 - tails, 0.5 + sizes[:100]]), a, y
    results = ingle.compile(as_module(run_all), args)(*args)
    # Eager's incomplete gamma functions have only about eight digits for a large `a`.
    tolerances = [1e-12] * 6 + [1e-7] * 2 if is_double else [3e-7] * 6 + [1e-6] * 2
    wanted = run_all(*(arg.double() for arg in args))
    for result, exact, tolerance in zip(results, wanted, tolerances, strict=True):
        torch.testing.assert_close(result, exact.to(dtype), rtol=tolerance, atol=tiny)

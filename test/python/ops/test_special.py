import torch
from op_cases import assert_family_matches_eager

aten = torch.ops.aten

TEXTS = [
    lambda s, x: [op(v) for op in (aten.lgamma, aten.digamma, aten.i0) for v in (s, x * 5)],
    lambda double, n: (aten.lgamma(double), aten.i0(double * 15), aten.digamma(n.abs() + 1)),
    lambda x: [aten.polygamma(order, x) for order in (0, 2, 3)],
    lambda x: (aten.polygamma(1, x.abs()), aten.mvlgamma(x.abs() + 1.5, 3)),
    lambda s, x, double: [aten.erfinv(v) for v in (s, x.tanh(), (double * 4).tanh())],
]
CASES = ["(x * x).polygamma_(2)"]


def test_cases():
    assert_family_matches_eager("Special", CASES, texts=TEXTS)

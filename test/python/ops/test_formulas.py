import torch
from op_cases import assert_family_matches_eager

aten = torch.ops.aten

TEXTS = [
    lambda s: [
        op(s) for op in (aten.signbit, aten.isposinf, aten.isneginf, aten.isreal, aten.frac)
    ],
    lambda s: [op(s) for op in (aten.deg2rad, aten.rad2deg, aten.special_entr, aten.special_ndtr)],
    lambda s, n: (aten.sinc(s), aten.deg2rad(n), aten.signbit(n), aten.frexp.Tensor(s * 1e-40)),
    lambda s, x: [op(s, s.flip(1)) for op in (aten.fmax, aten.fmin, aten.hypot, aten.nextafter)],
    lambda s: [op(s.view(-1, 1), s.view(-1)) for op in (aten.logaddexp, aten.logaddexp2)],
    lambda s: [op(s.view(-1, 1), s.view(-1)) for op in (aten.xlogy.Tensor, aten.special_xlog1py)],
    lambda s, n: (aten.xlogy.Scalar_Other(s, 2), aten.xlogy.Scalar_Self(0, s), aten.fmax(n, -n)),
    lambda s, y, n: (aten.heaviside(s, y), aten.ldexp.Tensor(s, n), aten.ldexp.Tensor(s, y)),
    lambda x, n: (aten.float_power.Tensor_Tensor(x, n), aten.float_power.Tensor_Scalar(n, 0.5)),
    lambda s: [aten.float_power.Tensor_Scalar(s, exponent) for exponent in (0.5, -0.5, -3)],
    lambda x, y: aten.addcdiv(x.half(), (y / 1000).half(), x.half(), value=1e5),
    lambda s, y: (aten.logit(s), aten.logit(s, 0.1), aten.addcdiv(s, y, s.flip(0), value=2)),
    lambda s: [aten.isclose(s, s + 1e-3, 1e-3, 0.0, equal_nan) for equal_nan in (False, True)],
    lambda x: [aten.round.decimals(x * 100, decimals=decimals) for decimals in (1, -1)],
    lambda s, n: (aten.softshrink(s), aten.hardshrink(s), aten.threshold(s, 0.5, 9)),
    lambda n: aten.threshold(n, 3, -1),
]


def test_cases():
    assert_family_matches_eager("Formulas", texts=TEXTS)

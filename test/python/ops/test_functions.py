import torch
import torch.nn.functional as F
from op_cases import assert_family_matches_eager

CASES = [
    lambda s, i8, u8: (s.abs(), i8.abs(), u8.abs(), -s, -u8),
    lambda s, n, u8, b: (s.sign(), n.sign(), u8.sign(), b.sign()),
    lambda s, b: (s.square(), b.square()),
    lambda s, n: (s.isnan(), s.isinf(), s.isfinite(), n.isnan(), n.isinf(), n.isfinite()),
    lambda s, n, b: (s.logical_not(), ~n, ~b),
    lambda s: (s.nan_to_num(), s.nan_to_num(1, 2, 3)),
    lambda s, n: (s.ceil(), s.floor(), s.round(), s.trunc(), n.floor()),
    lambda s, n: (s.reciprocal(), s.sqrt(), s.rsqrt(), n.sqrt()),
    lambda s, double: (s.exp(), s.expm1(), double.exp(), (s * 1e-6).expm1()),
    lambda s: (s.log(), s.log1p(), s.log2(), s.log10(), (s * 1e-6).log1p()),
    lambda s: (s.sin(), s.cos(), s.tan(), (s * 1e4).sin()),
    lambda s, double: (s.tanh(), s.erf(), double.tanh(), double.erf()),
    lambda s, n, double: (s.asin(), s.acos(), s.atan(), n.atan(), double.acos()),
    lambda s, double: (s.sinh(), s.cosh(), s.asinh(), s.acosh(), s.atanh(), double.asinh()),
    lambda s, n, x: (s.exp2(), n.exp2(), s.erfc(), (x.abs() + 4).erfc()),
    lambda x, n, u8: (
        x.view(torch.int32),
        n.view(torch.float64).view(n.dtype),
        u8.view(torch.int8),
    ),
    lambda x: (
        x.half().view(torch.int16),
        x.half().view(torch.bfloat16),
        (x * 999).short().view(torch.half),
    ),
    lambda s, n, real, empty: (s.relu(), n.relu(), real.relu(), empty.relu()),
    lambda s, n: (s.sigmoid(), (s * 100).sigmoid(), n.sigmoid()),
    lambda s: (F.silu(s), F.logsigmoid(s), F.mish(s), F.hardsigmoid(s), F.hardswish(s)),
    lambda x: (F.silu(x * 50), F.logsigmoid(x * 50), F.mish(x * 50)),
    lambda x, double: (F.gelu(x), F.gelu(x * 50), F.gelu(double)),
    lambda s: (F.gelu(s, approximate="tanh"), F.gelu(s.double())),
    lambda s: (F.leaky_relu(s, 0.2), F.elu(s, 0.5), F.selu(s), F.celu(s, 2)),
    lambda s, x: (F.softplus(s), F.softplus(x * 50), F.softplus(x, 2, 1)),
    lambda s, row: (F.prelu(s, row), F.prelu(s, row[:1]), F.prelu(row, row[0])),
    lambda x, cube: (F.glu(x), F.glu(cube, 0)),
    "abs(x), torch.dropout(x, 0.5, False), torch.feature_dropout(cube, 0.0, True)",
]


def test_cases():
    assert_family_matches_eager("Functions", CASES)

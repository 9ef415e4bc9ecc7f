import pytest
import torch
from op_cases import assert_family_matches_eager, script

import ingle

PAIRS = [("seven", "minus2"), ("minus2", "seven"), ("minus7_5", "2.0"), ("7", "-2"), ("7.5", "-2")]
OPERATORS = ["+", "-", "*", "//", "%", "==", "!=", "<", "<=", ">", ">="]

CASES = [
    *(", ".join(f"{a} {operator} {b}" for a, b in PAIRS) for operator in OPERATORS),
    "seven / minus2, half / 4.0, seven**2, half**minus2, seven + half, half < seven",
    "min(seven, minus2), max(half, seven), min([3, seven]), max([3, seven])",
    "min([half, 0.7]), max([half, 0.7]), abs(minus2), abs(minus7_5), -seven, -half",
    "seven & 5, seven | minus2, seven ^ 5, yes & False, yes ^ yes, not yes, yes and half > 1",
    "int(minus7_5), int(yes), float(seven), bool(half), bool(one - 1), round(half)",
    "torch.floor(minus7_5), torch.ceil(minus7_5), torch.sqrt(seven), torch.log(one)",
    "torch.tensor([torch.exp(half), torch.sin(half), torch.cos(half), torch.tanh(half)])",
    """
    total = 0
    for i in range(seven, minus2, -2):
        total += i
    total
    """,
    "int(whole), int(real), int(u8[3:]), float(real), float(whole), bool(whole), x * real.item()",
    "x[whole], x.is_floating_point(), n.is_floating_point(), real.is_nonzero()",
    "torch.ops.aten.IntImplicit(whole), torch.ops.aten.FloatImplicit(real)",
    "x * torch.ops.aten.ScalarImplicit(whole), n * torch.ops.aten._local_scalar_dense(whole)",
    "torch.ops.prim.NumToTensor(seven), torch.ops.prim.NumToTensor(yes)",
    "x.size()[1], x.size(-2), torch.ops.aten.sym_size(x, 1), len(x), x.dim(), cube.numel()",
    "x.dtype, u8.dtype, b.dtype, x.layout, x.device == n.device",
    "torch.fmod(minus7_5, half * 4)",
    "x.is_cuda, x.is_nested, x.is_sparse",
]


def test_cases():
    assert_family_matches_eager("Numbers", CASES)


def test_failures_at_run_time():
    module, (x, *_) = script(["x[one], 7 // seven, int(half), x[:, one : one + 2]"])
    model = ingle.compile(module, (x, 7, 1, 0.5))
    for numbers, message in [
        ((0, 1, 0.5), "integer division by zero"),
        ((7, 3, 0.5), "index 3 is out of range for size 3"),
        ((7, -1, 0.5), "the slice -1:1 must lie wholly within size 4"),
        ((7, 1, torch.nan), "a float does not fit in an int"),
    ]:
        with pytest.raises(ingle.Error, match=message):
            model(x, *numbers)

from math import inf

import torch
from op_cases import assert_family_matches_eager

CASES = [
    lambda: (torch.full((2,), 3), torch.full((), -inf), torch.full((1, 2), True)),
    lambda: (torch.zeros(2, 0), torch.ones(3, dtype=torch.uint8), torch.scalar_tensor(2)),
    lambda n: (torch.full_like(n, 2.7), torch.zeros_like(n), torch.ones_like(n, dtype=torch.bool)),
    lambda i8: (i8.new_full((2,), -7), i8.new_zeros(1), i8.new_ones((), dtype=torch.float64)),
    lambda x: (torch.empty_like(x).fill_(1), x.new_empty(2).fill_(2), torch.empty(3).fill_(3)),
    lambda n, real: n.clone().fill_(real * 10),
    lambda x: x + torch.tensor([1, 2, 3, 4]) * torch.tensor(2.5),
    lambda: (torch.eye(3), torch.eye(2, 3, dtype=torch.int32)),
    lambda: (torch.arange(5), torch.arange(0), torch.arange(-2, 3.5), torch.arange(9, 0, -4)),
    lambda: (torch.arange(0, 1, 0.1), torch.arange(0, 8, 2, dtype=torch.float64)),
    lambda: (torch.arange(2**60, 2**60 + 3), torch.arange(3) * 900_000_007),
    lambda: (torch.linspace(-1, 2, 7), torch.linspace(3, 4, 1)),
    lambda: (torch.linspace(-7.9, 20.5, 9, dtype=torch.int8), torch.linspace(0, 21, 8).long()),
    lambda x, s: (x.long(), x.to(torch.int8), x.double(), s.bool()),
    lambda n: (n.to(torch.uint8), n.bool(), n.float(), (n * 40).to(torch.int16)),
    lambda u8, i8, b: (u8.int(), u8.float(), u8.to(torch.int8), i8.long(), b.float(), b.int()),
    lambda double, x: double.type_as(x),
    "torch.full((2,), seven), torch.full_like(x, half), torch.arange(minus2, minus2 + 3)",
    "torch.tensor(yes), torch.tensor(seven), torch.tensor(half), torch.tensor([one, 2, seven])",
    "x.to(torch.int32), x.to(double), x.to(x.device, torch.float64), x.to(x.device)",
    "x.to(dtype=None), x.to(dtype=torch.bool, layout=x.layout), torch.ops.aten.zero(x)",
    """
    dtype: Optional[int] = torch.int8
    n.to(dtype)
    """,
    "torch.ops.prims.convert_element_type(n, torch.float32)",
]


def test_cases():
    assert_family_matches_eager("Creation", CASES)

import torch
import torch.nn.functional as F
from op_cases import assert_family_matches_eager

aten = torch.ops.aten

CASES = [
    lambda x, row, cube: (x @ row, row @ x.T, row @ row, cube @ x.T, x.T @ cube, cube @ row),
    lambda q, k: q[:, :1] @ k[0].mT,
    lambda n, m, double: (n @ m.T, double.T @ double),
    lambda s, x, empty: (s @ x.T, empty @ x.T, empty.T @ empty),
    lambda x, y, row, cube: (row.dot(x[0]), x.mv(row), x.mm(y.T), cube.bmm(cube.mT)),
    lambda column, x, y: torch.addmm(column, x, y.T, beta=0.5, alpha=-2),
    lambda s, x, y: torch.addmm(s[0], x.T, y, beta=0),
    lambda s, x, row: torch.addmm(row, s.T, x, alpha=0),
    lambda real, cube: torch.baddbmm(real.float(), cube, cube.mT, alpha=3),
    lambda cube, x, y: (F.linear(cube, x, y[:, 0]), F.linear(y[0], x), F.linear(x, y[0])),
    lambda row, i8: torch.outer(row, i8),
]
VARYING = [
    lambda s, row, real: (aten.addr(s[0], row, row, beta=0), aten.addr(real, row, s[0], alpha=-2)),
    lambda b, c: aten.addr(b, b[:, 1], c, alpha=2),
]


def test_cases():
    assert_family_matches_eager("Products", CASES, varying=VARYING)

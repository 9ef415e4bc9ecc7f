from math import nan

import torch
import torch.nn.functional as F
from op_cases import assert_family_matches_eager

CASES = [
    lambda x, column, s: torch.cat([x, column, s], -1),
    lambda empty, n, double: torch.cat([empty, n, empty, double]),
    lambda u8, i8, c: torch.cat([u8, i8, c]),
    lambda x, row: torch.cat([row[:0], x], 1),
    lambda row: torch.cat([row[i % 4 :] for i in range(11)]),
    lambda x, y, real: (torch.stack([x, y], -1), torch.stack([real, real * 2])),
    lambda x, n, b: (x.diff(), n.diff(2), b.diff(dim=0), x.diff(5)),
    lambda x, column, n: x.diff(prepend=column, append=n),
    lambda x, n: (F.pad(x, (1, 2), value=nan), F.pad(n, (-1, 2, 1, -2), value=3)),
    lambda empty, u8: (F.pad(empty, (0, 0, 1, 1)), torch.constant_pad_nd(u8, (1, 0), 200)),
    lambda cube: [F.pad(cube, (3, 1, 0, 2), mode) for mode in ("reflect", "replicate", "circular")],
    lambda cube: [
        F.pad(cube, (-1, 1, 2, -1), mode) for mode in ("reflect", "replicate", "circular")
    ],
    lambda cube: F.pad(cube, (3, -5), "replicate"),
    lambda s, cube, b: (s.tril(), s.triu(1), cube.tril(-1), b.triu(-9)),
]


def test_cases():
    assert_family_matches_eager("Assembly", CASES)

from math import inf

import torch
import torch.nn.functional as F
from op_cases import assert_family_matches_eager

CASES = [
    lambda cube, x: (cube.softmax(1), (x * 100).softmax(-1)),
    lambda s, real, empty: (s.softmax(0), real.softmax(0), empty.softmax(0)),
    lambda x, b: x.masked_fill(~b, -inf).softmax(1),
    lambda n: n.softmax(1, dtype=torch.float64),
    lambda s, x: (s.log_softmax(0), (x * 100).log_softmax(-1)),
    lambda cube, x, y: F.layer_norm(cube, (3, 4), x, y),
    lambda s, row, column: (F.layer_norm(s, (4,), bias=row), F.layer_norm(column, (1,))),
    lambda double, empty: (F.layer_norm(double + 1e3, (4,), eps=0.1), F.layer_norm(empty, (4,))),
    lambda cube, row: (F.rms_norm(cube, (4,), row, 0.1), F.rms_norm(cube * 1e-4, (3, 4))),
    lambda image, row, x: (F.group_norm(image, 2, row, x[0]), F.group_norm(x, 1)),
    lambda image, row: F.instance_norm(image, weight=row),
    lambda image, x: F.instance_norm(image, x[0], x[1].abs(), use_input_stats=False),
    lambda image, row, x: F.batch_norm(image, row, x[0].abs(), x[1], x[2], eps=0.1),
    lambda s, row: F.batch_norm(s, row, row.abs()),
    "torch.batch_norm(x, row, None, row, row.exp(), False, 0.1, 1e-5, True)",
    "torch._softmax(x, 1, False)",
]


def test_cases():
    assert_family_matches_eager("Normalization", CASES)

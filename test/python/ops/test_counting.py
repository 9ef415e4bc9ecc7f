"""`test_decompositions.py` and `test_special_values.py` have these ops as export writes them."""

import torch
from op_cases import assert_family_matches_eager

aten = torch.ops.aten

VARYING = [
    lambda n: (aten._unique2(n, True, True, True), aten.unique_consecutive(n, True, True)),
    lambda b: (aten.unique_consecutive(b, True, True, 1), aten.bincount(b[0].long(), None, 3)),
    lambda x, row: (aten.histc(x, 3), aten.histogram.bins_tensor(x, row.sort()[0])),
    lambda empty: (aten.histc(empty, 3), aten.histogram.bin_ct(empty, 2)),
    lambda x, y: aten.histogram.bin_ct(x, 4, weight=y, density=True),
]
TEXTS = [lambda b, s: (aten.unique_dim(b, 1, True, True, True), aten.mode(s, 1, True))]


def test_cases():
    assert_family_matches_eager("Counting", texts=TEXTS, varying=VARYING)

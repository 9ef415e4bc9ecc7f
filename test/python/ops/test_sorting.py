import torch
from op_cases import assert_family_matches_eager
from torch import searchsorted

CASES = [
    lambda long, s: searchsorted(long.abs().cumsum(0), s * 1000),
    lambda n, m: [searchsorted(m.abs().cumsum(1), n, side=side) for side in ("left", "right")],
    # Neither NaN nor a lack of order changes the steps of the search.
    lambda s, x: (searchsorted(s, x), searchsorted(x, s, right=True, out_int32=True)),
    lambda row, u8, empty: (searchsorted(u8, 127.5), searchsorted(empty[:, 0], row)),
    lambda row, x: searchsorted(row, x, sorter=torch.arange(4).flip(0)),
]


def test_cases():
    assert_family_matches_eager("Sorting", CASES)

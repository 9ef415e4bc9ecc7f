import torch
from conftest import as_module, assert_close, refusal
from op_cases import assert_family_matches_eager
from torch import searchsorted

import ingle

CASES = [
    lambda s, double, n: [(*t.sort(), *t.sort(0, True)) for t in (s, -s.double(), double, n)],
    lambda b, u8, i32: [t.sort(stable=True, descending=True) for t in (b, u8, i32)],
    lambda s, real, empty: [t.sort() for t in (s.half(), real, empty, empty.t())],
    lambda long, cube: (long.topk(5), long.sort(stable=True), cube.topk(2, 1, False), cube.topk(0)),
    lambda s, real: (s.flatten().topk(4), real.topk(1)),
    lambda s, n, real: [
        (t.median(-1), t.nanmedian(0, True), t.kthvalue(1, 0)) for t in (s, n, real)
    ],
    lambda cube, empty: (cube.bfloat16().median(1), cube.kthvalue(2, 1, True), empty.median(1)),
    lambda long, s: searchsorted(long.abs().cumsum(0), s * 1000),
    lambda n, m: [searchsorted(m.abs().cumsum(1), n, side=side) for side in ("left", "right")],
    # Neither NaN nor a lack of order changes the steps of the search.
    lambda s, x: (searchsorted(s, x), searchsorted(x, s, right=True, out_int32=True)),
    lambda row, u8, empty: (searchsorted(u8, 127.5), searchsorted(empty[:, 0], row)),
    lambda row, x: searchsorted(row, x, sorter=torch.arange(4).flip(0)),
]


def test_cases():
    assert_family_matches_eager("Sorting", CASES)


def test_sizes_that_vary():
    def function(x, counts):
        ordered, positions = x.sort()
        return positions, x.topk(counts.shape[0]), searchsorted(ordered, x * 2), x.cummax(1)

    free = torch.export.Dim.DYNAMIC
    args = (torch.randn(3, 9), torch.ones(4))
    model = ingle.compile(as_module(function), args, dynamic_shapes=([[free, free], [free]],))
    for rows, length, k in [(2, 2, 2), (5, 3000, 70)]:
        args = (torch.randn(rows, length), torch.ones(k))
        assert_close(model(*args), function(*args))
    assert refusal(model, torch.ones(2, 3), torch.ones(4))

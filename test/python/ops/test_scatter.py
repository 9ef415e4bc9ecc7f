import pytest
import torch
from conftest import assert_close, assert_matches_eager
from op_cases import assert_family_matches_eager

import ingle


def changed(tensor, change):
    tensor = tensor.clone()
    change(tensor)
    return tensor


def assigned(tensor, key, value):
    return changed(tensor, lambda t: t.__setitem__(key, value))


def order(whole):
    """[2, 0], from a tensor, so that no index is repeated."""
    return torch.stack([-whole, whole + 2])


ALL = slice(None)
REDUCTIONS = ("sum", "prod", "mean", "amax", "amin")

CASES = [
    lambda x, i8, y: (torch.ops.aten.copy(x, i8), torch.ops.aten.copy(x, y)),
    lambda x, s: (x.slice_scatter(s[:, :2], 1, 1, None, 2), x.slice_scatter(s[:1], 0, -1, 9)),
    lambda x, empty, n: (x.slice_scatter(empty, 0, 2, 1), x.slice_scatter(n)),
    lambda x, row, column: (x.select_scatter(row, 0, -1), x.select_scatter(column[:, 0], 1, 2)),
    lambda long: long[:99].slice_scatter(long[:37], 0, 5, 42),
    lambda x, y, whole: (x.index_copy(0, order(whole), y[1:]), x.index_copy(1, -whole, y[:, :1])),
    lambda x, y, ids: x.index_add(1, ids.flatten().int(), y, alpha=-2),
    lambda b, c, ids: b.index_add(0, ids[0], c.expand(2, 4)),
    lambda real, whole: (real.index_add(0, whole + 2, real), real.scatter(0, whole + 2, 7)),
    lambda x, y, whole: x.scatter(-1, order(whole).expand(2, 2), y),
    lambda n, m, ids: (n.scatter_add(0, ids, m), n.scatter(1, ids, 5), n.scatter(0, ids[:0], m)),
    lambda s, x, ids: [x.scatter_reduce(0, ids, s, kind) for kind in REDUCTIONS],
    lambda n, m, ids: [
        n.scatter_reduce(1, ids, m, kind, include_self=False) for kind in REDUCTIONS
    ],
    lambda x, row, ids: x.index_put((ids - 2,), row, accumulate=True),
    lambda image, whole: assigned(image, (ALL, order(whole), ALL, order(whole) - 3), 1.5),
    lambda x, b, c, column: (assigned(x, b, -1), assigned(x, (ALL, c), column)),
    lambda cube, b, c, row: (assigned(cube, (ALL, b[:, 0]), row), assigned(cube, (1, 2, c), 3)),
    lambda x, b, y: x.index_put((b,), y[0, 0], accumulate=True),
    lambda x, ids, real: (x.index_fill(1, ids[0] - 2, 9), x.index_fill(0, ids[0, 0], real)),
    # These go through views of the tensor that they change.
    lambda cube, y, whole: assigned(cube, (1, ALL, order(whole)), y[:, :2]),
    lambda image, x: changed(image, lambda t: t[1, 2:, 1:4, ::2][0, :, 1:].add_(x)),
    lambda cube, whole, bias: changed(cube, lambda t: t.view(4, 6).__setitem__(order(whole), bias)),
    lambda cube, x: changed(cube, lambda t: t.permute(2, 0, 1)[:, 1].copy_(x.T)),
    lambda cube: changed(cube, lambda t: (t[0, 1].copy_(t[0, 2]), t[0, :, 3].mul_(t[1, :, 0]))),
    lambda cube: cube.select_scatter(assigned(cube[0], 1, 5), 0, 1),
    lambda cube: (part := assigned(cube[0], 1, 5), cube.select_scatter(part, 0, 0)),
    "x.select_scatter(row, 0, minus2), x.slice_scatter(y[:, :2], 1, one, one + 2)",
]


def test_cases():
    assert_family_matches_eager("Scatter", CASES)


def test_an_index_out_of_range_is_an_error():
    def write(x, first, second, third):
        x = x.index_copy(0, first, x[:1] * 2).scatter(0, second[:, None], 1.0)
        return x.index_put((third,), x[1])

    x, good = torch.randn(5, 3), [torch.tensor([i]) for i in (4, 0, -5)]
    model = assert_matches_eager(write, x, *good)
    for place, too_low in enumerate([-1, -1, -6]):
        for bad in (too_low, 5, 2**40):
            indices = [*good[:place], torch.tensor([bad]), *good[place + 1 :]]
            with pytest.raises(ingle.Error, match=f"index {bad} is out of range for size 5"):
                model(x, *indices)
    assert_close(model(x, *good), write(x, *good))

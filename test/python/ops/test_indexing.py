from math import inf, nan

import pytest
import torch
import torch.nn.functional as F
from conftest import assert_close, assert_matches_eager
from op_cases import assert_family_matches_eager

import ingle

CASES = [
    lambda ids, x: (F.embedding(ids, x), F.embedding(ids.int(), x, padding_idx=1)),
    lambda ids, x: (F.embedding(ids[0, 0], x), F.embedding(ids[:0], x)),
    lambda cube, ids: (cube.index_select(-2, ids[0]), cube.index_select(2, ids[1, 1])),
    lambda real, whole: (real.index_select(0, whole + 2), real.gather(0, whole + 2)),
    lambda s, ids: (s.gather(0, ids), s.gather(-1, ids), s.gather(1, ids[:0])),
    lambda x, ids: (x[ids], x[:, ids - 3], x[ids[0] - 1, ids[:, :1]], x[ids[:0]]),
    lambda image, ids: (image[:, ids, ids[0]], image[:, ids, :, ids[0] - 9]),
    lambda u8, ids: u8[ids + 1],
    lambda ids: F.one_hot(ids, 4),
    lambda s, b, real, empty: (s.nonzero(), (~b[2]).nonzero(), real.nonzero(), empty.nonzero()),
    lambda s, b, c, cube: (s[b], s[:, c], s[b[:, 0]], cube[:, b], cube[0, :, c].sum(1)),
    lambda x, b, c, real: (x.masked_select(b), x.masked_select(c), real.masked_select(c[0])),
    lambda x, y, b: x.index_put((b,), y[b] * 2),
    "torch._C._nn.one_hot(ids)",
]


def test_cases():
    assert_family_matches_eager("Indexing", CASES)


@pytest.mark.parametrize(
    ("function", "too_low"),
    [
        (lambda table, ids: F.embedding(ids, table), -1),
        (lambda table, ids: table.gather(0, ids[:, None]), -1),
        (lambda table, ids: table[ids], -6),
    ],
)
def test_an_index_out_of_range_is_an_error(function, too_low):
    table, ids = torch.randn(5, 3), torch.tensor([too_low + 1, 4])
    model = assert_matches_eager(function, table, ids)
    for bad in (too_low, 5, 2**40, -(2**63)):
        with pytest.raises(ingle.Error, match=f"index {bad} is out of range for size 5"):
            model(table, torch.tensor([1, bad]))
    assert_close(model(table, ids), function(table, ids))


def test_an_index_from_a_float_with_no_integer_value_is_an_error():
    table = torch.randn(5)
    model = assert_matches_eager(lambda table, at: table[at.long()], table, torch.tensor([2.9]))
    for bad in (nan, inf, -1e30):
        with pytest.raises(ingle.Error, match="out of range for size 5"):
            model(table, torch.tensor([bad]))

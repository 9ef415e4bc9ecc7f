import torch
from conftest import assert_matches_eager, refusal
from op_cases import assert_family_matches_eager
from torch import segment_reduce

REDUCTIONS = ("sum", "mean", "prod", "max", "min")


def lengths(n):
    return torch.stack([n[0, 0] - 9, n[1, 2], n[1, 2] + 1])


CASES = [
    lambda s, n: [segment_reduce(s, kind, lengths=lengths(n)) for kind in REDUCTIONS],
    lambda x, n: [segment_reduce(x, kind, lengths=lengths(n), initial=0.5) for kind in REDUCTIONS],
    lambda double, b: segment_reduce(double * 2, "sum", offsets=b.cumsum(1), axis=1),
    lambda row, n: segment_reduce(row.half(), "max", offsets=lengths(n).int().cumsum(0)),
]


def test_cases():
    assert_family_matches_eager("Segments", CASES)


def test_lengths_must_add_up():
    x = torch.randn(5, 2)
    model = assert_matches_eager(
        lambda x, lengths: segment_reduce(x, "sum", lengths=lengths), x, torch.tensor([2, 3])
    )
    for bad in ([2, 4], [-1, 6], [2**40, 1]):
        assert "do not add up to the size" in refusal(model, x, torch.tensor(bad))

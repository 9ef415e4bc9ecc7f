import torch
from conftest import as_module, assert_close, assert_matches_eager, refusal
from op_cases import assert_family_matches_eager
from torch import segment_reduce

import ingle

REDUCTIONS = ("sum", "mean", "prod", "max", "min")


def lengths(n):
    return torch.stack([n[0, 0] - 9, n[1, 2], n[1, 2] + 1])


CASES = [
    lambda s, n: [segment_reduce(s, kind, lengths=lengths(n)) for kind in REDUCTIONS],
    lambda x, n: [segment_reduce(x, kind, lengths=lengths(n), initial=0.5) for kind in REDUCTIONS],
    lambda double, b: segment_reduce(double * 2, "sum", offsets=b.cumsum(1), axis=1),
    lambda row, n: segment_reduce(row.half(), "max", offsets=lengths(n).int().cumsum(0)),
    "torch.embedding_bag(x, ids.flatten(), ids[0] * 0, False, 1, False, None, False)[0]",
    "torch.embedding_bag(s, n[1] % 3, n[1, 2:].abs(), False, 2, False, None, False, -1)[0]",
    "torch._embedding_bag(x, ids.flatten(), n[1, 2:].abs(), False, 0, False, row, True)[0]",
    "torch._embedding_bag_forward_only(x.half(), ids[0], ids[0] * 0, mode=1, padding_idx=0)[0]",
]


def test_cases():
    assert_family_matches_eager("Segments", CASES)


def test_the_results_of_bags_for_gradients_are_refused():
    module = as_module(lambda x, ids: torch.embedding_bag(x, ids, ids[:1]))
    message = refusal(ingle.compile, module, (torch.ones(3, 2), torch.arange(3)))
    assert "only its first result" in message


def test_lengths_must_add_up():
    x = torch.randn(5, 2)
    model = assert_matches_eager(
        lambda x, lengths: segment_reduce(x, "sum", lengths=lengths), x, torch.tensor([2, 3])
    )
    for bad in ([2, 4], [-1, 6], [2**40, 1]):
        assert "do not add up to the size" in refusal(model, x, torch.tensor(bad))


def test_segments_must_lie_within_the_data():
    """Eager refuses those that fall, and reads outside the data for the others."""

    def reduce(x, offsets, lengths):
        by_offsets = segment_reduce(x, "mean", offsets=offsets)
        return by_offsets, segment_reduce(x, "sum", lengths=lengths, unsafe=True)

    x, offsets, lengths = torch.randn(5, 2), torch.tensor([1, 2, 4]), torch.tensor([2, 2])
    model = assert_matches_eager(reduce, x, offsets, lengths)
    message = "the segments must follow one another within the 5 elements"
    for bad in ([0, 3, 2], [-1, 2, 5], [0, 2, 6]):
        assert message in refusal(model, x, torch.tensor(bad), lengths)
    for bad in ([-1, 3], [2, 4], [2**62, 2**62]):
        assert message in refusal(model, x, offsets, torch.tensor(bad))


def test_a_sum_of_bfloat16_is_rounded_once():
    """Eager rounds after each term, so its sum of ones stops at 256."""

    def reduce(x):
        return [segment_reduce(x, kind, offsets=torch.tensor([0, 3001])) for kind in REDUCTIONS[:2]]

    x = torch.ones(3001, dtype=torch.bfloat16)
    expected = [result.bfloat16() for result in reduce(x.double())]
    assert_close(ingle.compile(as_module(reduce), (x,))(x), expected, 0)

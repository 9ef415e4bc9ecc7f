"""Packed sequences, whose lengths are data."""

import pytest
import torch
from conftest import as_module, assert_close, refusal
from op_cases import assert_family_matches_eager
from torch import nn
from torch.export import Dim
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

import ingle

CASES = [
    "torch._pack_padded_sequence(cube, n[2, :3].abs().flip(0) // 3, False)",
    """
    data, sizes = torch._pack_padded_sequence(b, m[2, 1:].abs().flip(0), True)
    data, sizes, torch._pad_packed_sequence(data, sizes, False, 1.0, 0)
    """,
    "torch._pad_packed_sequence(bias, m[2, 1:].abs().flip(0), True, half, seven)",
]


def test_cases():
    assert_family_matches_eager("Sequences", CASES)


class Unsorted(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(4, 5, batch_first=True, bidirectional=True)

    def forward(self, x, lengths):
        y, state = self.lstm(pack_padded_sequence(x, lengths.tolist(), True, enforce_sorted=False))
        return pad_packed_sequence(y, batch_first=True, total_length=6), state


def test_lengths_in_any_order():
    module, x = Unsorted().eval(), torch.randn(3, 6, 4)
    model = ingle.compile(module, (x, torch.tensor([6, 2, 4])))
    x[2, 4:] = torch.nan
    for lengths in map(torch.tensor, ([6, 2, 4], [1, 5, 3], [1, 1, 1])):
        with torch.no_grad():
            assert_close(model(x, lengths), module(x, lengths))
    for lengths, cause in [
        ([2, 0, 1], "the lengths of a packed sequence must be above 0"),
        ([2, 2**62, 1], f"the length {2**62}, but the input has only 6 steps"),
    ]:
        assert cause in refusal(model, x, torch.tensor(lengths))


class Sorted(nn.Module):
    def __init__(self):
        super().__init__()
        self.gru = nn.GRU(4, 4, num_layers=2)

    def forward(self, x, lengths, state):
        y, state = self.gru(pack_padded_sequence(x, lengths), state)
        whole, _ = pad_packed_sequence(y, total_length=x.shape[0])
        return y.data, pad_packed_sequence(y, padding_value=2.0), whole + x, state


def test_sorted_lengths_in_a_batch_that_varies():
    def make(steps, lengths):
        count = len(lengths)
        return torch.randn(steps, count, 4), torch.tensor(lengths), torch.randn(2, count, 4)

    module, batch = Sorted().eval(), Dim("batch", min=2)
    shapes = {0: Dim("steps", min=2), 1: batch}, {0: batch}, {1: batch}
    model = ingle.compile(module, make(6, [5, 2, 2]), dynamic_shapes=shapes)
    for args in make(6, [5, 2, 2]), make(2, [1, 1]), make(19, [19, 19, 3, 1]):
        with torch.no_grad():
            assert_close(model(*args), module(*args))
    assert "decreasing order, unless enforce_sorted is False" in refusal(model, *make(3, [1, 2]))


@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")
def test_batch_sizes_that_do_not_fit():
    class Unpack(nn.Module):
        def __init__(self):
            super().__init__()
            self.rnn = nn.RNN(2, 2, bias=False)

        def forward(self, data, sizes, total: int):
            weights = [self.rnn.weight_ih_l0, self.rnn.weight_hh_l0]
            state = torch.zeros(1, 2, 2)
            y, _ = torch.rnn_tanh(data, sizes, state, weights, False, 1, 0.0, False, False)
            return torch._pad_packed_sequence(y, sizes, False, 0.0, total)

    data = torch.randn(4, 2)
    model = ingle.compile(torch.jit.script(as_module(Unpack())), (data, torch.tensor([2, 2]), 3))
    for sizes, total, cause in [
        ([2, 1], 2, "must add up to its 4 rows"),
        ([3, 1], 2, "a batch of 3, but its state has one of 2"),
        ([2, 2], 1, "total_length is 1, but the longest sequence has 2 steps"),
    ]:
        assert cause in refusal(model, data, torch.tensor(sizes), total)

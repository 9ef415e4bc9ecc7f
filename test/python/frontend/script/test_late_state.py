"""TorchScript modules whose state starts empty, or whose numbers decide their shapes."""

import pytest
import torch
from conftest import assert_close, refusal
from test_script import assert_follows, random_calls, reload, script
from torch import Tensor, nn

import ingle

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")


class Voice(nn.Module):
    """It starts afresh when its rate changes, as detectors of speech do."""

    def __init__(self):
        super().__init__()
        self.context = torch.zeros(0)
        self.last_rate = self.chunks = 0

    @torch.jit.export
    def reset_states(self):
        self.context = torch.zeros(0)
        self.last_rate = 0

    def forward(self, x, rate: int, gain: float):
        if rate != 16000 and rate % 16000 == 0:
            x = x[:, :: rate // 16000]
        if self.last_rate != 0 and self.last_rate != rate:
            self.reset_states()
        if not len(self.context):
            self.context = torch.zeros(x.shape[0], rate // 8000)
        x = torch.cat([self.context, x], 1)
        self.context = x[:, -(rate // 8000) :]
        self.last_rate = rate
        self.chunks += 1
        return x.cumsum(1) * gain, self.chunks


@pytest.mark.parametrize("was_called", [False, True])
def test_state_that_is_empty_until_a_call_and_after_a_reset(was_called):
    module = Voice()
    if was_called:
        module(torch.randn(1, 16), 32000, 1.0)
    calls = [(torch.randn(1, 16), 32000, gain / 2) for gain in range(12)]
    calls.insert(3, ("reset_states",))
    model = assert_follows(module, calls, lambda m: reload(script(m)))
    assert_close(model.state["context"], module.context)
    message = refusal(model, torch.randn(1, 16), 16000, 1.0)
    assert "argument 'rate' is 16000, but the model was compiled for 32000" in message

    model.state["last_rate"] = 8000
    assert "only for the values of 'context.is_empty', 'last_rate'" in refusal(model, *calls[0])


class Cell(nn.Module):
    hidden: tuple[Tensor, Tensor] | None

    def __init__(self):
        super().__init__()
        self.cell, self.hidden = nn.LSTMCell(3, 4), None

    def forward(self, x):
        hidden = self.cell(x, self.hidden)
        self.hidden = hidden
        return hidden[0]

    @torch.jit.export
    def clear(self):
        self.hidden = None


class Smoothed(nn.Module):
    total: Tensor | None

    def __init__(self):
        super().__init__()
        self.cell, self.total, self.previous = Cell(), None, torch.zeros(0)

    def forward(self, x):
        y, total = self.cell(x), self.total
        if total is None:
            self.total = y * 2
        else:
            total += y
        both = torch.cat([self.previous, y])
        self.previous = y
        return both

    @torch.jit.export
    def mean(self):
        total = self.total
        assert total is not None
        return total.mean(1) + self.previous.sum(1)


def test_state_that_starts_as_none():
    module, calls = Smoothed(), random_calls(3, 2, 3)
    model = assert_follows(module, [*calls, ("mean",)])
    model.reset()
    assert "'mean' was compiled only for" in refusal(model.mean)


def test_verify_compares_such_state_only_while_it_is_set():
    methods = {"forward": ingle.Method((torch.randn(2, 3),)), "clear": ingle.Method()}
    ingle.verify(script(Cell()), methods=methods)


class Cache(nn.Module):
    def __init__(self):
        super().__init__()
        self.seen = torch.zeros(0)

    def forward(self, x):
        self.seen = torch.cat([self.seen, x])
        return self.seen.sum()


def test_state_that_keeps_growing_is_refused():
    message = refusal(ingle.compile, script(Cache()), (torch.ones(2),))
    assert "it changes the state 'seen' from float32[0] to float32[2]" in message


class Pools(nn.Module):
    def forward(self, x, dims: list[int], keep: bool, shift: int):
        return x.sum(dims, keep) + shift


def test_only_the_arguments_that_must_be_constants_are():
    x = torch.randn(2, 3)
    model = assert_follows(Pools(), [(x, [1], True, shift) for shift in (1, 5)])
    assert "argument 'dims.0' is 0, but" in refusal(model, x, [0], True, 1)

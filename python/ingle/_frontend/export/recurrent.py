"""Stand-ins for the recurrent ops, whose own shape rules unroll them and so fix their length.

In PyTorch 2.11 those rules also give an LSTM's last state an axis too many.
"""

from collections.abc import Sequence
from typing import Any

import torch

from ingle._frontend.compat.ops import schema_of
from ingle._frontend.compat.symbols import assume


def _make_results(
    input: torch.Tensor,
    hidden: torch.Tensor | Sequence[torch.Tensor],
    weights: Sequence[torch.Tensor],
    has_biases: bool,
    layer_count: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> tuple[torch.Tensor, ...]:
    states = [hidden] if isinstance(hidden, torch.Tensor) else hidden
    time, batch = (1, 0) if batch_first else (0, 1)
    assume(input.shape[time] > 0)
    for state in states:
        assume(state.shape[1] == input.shape[batch])
    width = states[0].shape[2] * (2 if bidirectional else 1)
    return input.new_empty(*input.shape[:2], width), *(s.new_empty(s.shape) for s in states)


def _define(name: str) -> Any:
    schema = str(schema_of(getattr(torch.ops.aten, name).input))
    torch.library.define(f"ingle::{name}", schema[schema.index("(") :])
    torch.library.register_fake(f"ingle::{name}", _make_results)
    return getattr(torch.ops.ingle, name).default


_NAMES = ("lstm", "gru", "rnn_tanh", "rnn_relu")
_STAND_INS = {getattr(torch, name): _define(name) for name in _NAMES}
_ORIGINALS = {_STAND_INS[getattr(torch, n)]: getattr(torch.ops.aten, n).input for n in _NAMES}


def stand_in_for(function: Any, args: Sequence[Any]) -> Any:
    # The overload for a packed sequence has the weights where this one has a bool.
    is_padded = len(args) > 3 and isinstance(args[3], bool)
    return _STAND_INS.get(function, function) if is_padded else function


def original_of(op: Any) -> Any:
    return _ORIGINALS.get(op, op)

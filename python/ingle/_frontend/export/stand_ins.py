"""Stand-ins for ops whose own shape rules are missing or wrong, or fix a size that varies.

The rules of the recurrent ops unroll them, and in PyTorch 2.11 give an LSTM's last state an axis
too many. A stand-in has its op's arguments, and the op takes its place again after the trace.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from ingle._frontend.compat import sequences
from ingle._frontend.compat.ops import OpOverload, schema_of
from ingle._frontend.compat.pytree import tree_leaves
from ingle._frontend.compat.symbols import assume
from ingle._frontend.dynamic.broadcasts import broadcasting_slices

aten = torch.ops.aten

_SYMBOLS = (torch.SymInt, torch.SymFloat)
_ORIGINALS: dict[Any, OpOverload] = {}
# For the `batch_sizes` of a sequence that the traced call has packed, the first of them.
_BATCHES = WeakIdKeyDictionary()


def _define(op: OpOverload, make_results: Callable[..., Any], varying: str = "") -> Any:
    """`varying` names an int argument that may be a symbol."""
    name, schema = str(op).replace(".", "_"), str(schema_of(op))
    schema = re.sub(rf"int(\?? {varying})", r"SymInt\1", schema) if varying else schema
    torch.library.define(f"ingle::{name}", schema[schema.index("(") :])
    torch.library.register_fake(f"ingle::{name}", make_results)
    stand_in = getattr(torch.ops.ingle, name).default
    _ORIGINALS[stand_in] = op
    return stand_in


def _list_states(hidden: Tensor | Sequence[Tensor]) -> Sequence[Tensor]:
    return [hidden] if isinstance(hidden, Tensor) else hidden


def _make_outputs(
    input: Tensor, hidden: Tensor | Sequence[Tensor], bidirectional: bool
) -> tuple[Tensor, ...]:
    states = _list_states(hidden)
    width = states[0].shape[2] * (2 if bidirectional else 1)
    return input.new_empty(*input.shape[:-1], width), *(s.new_empty(s.shape) for s in states)


def _run_padded(input: Tensor, hidden: Any, *options: Any) -> tuple[Tensor, ...]:
    *_, bidirectional, batch_first = options
    time, batch = (1, 0) if batch_first else (0, 1)
    assume(input.shape[time] > 0)
    for state in _list_states(hidden):
        assume(state.shape[1] == input.shape[batch])
    return _make_outputs(input, hidden, bidirectional)


def _run_packed(data: Tensor, batch_sizes: Tensor, hidden: Any, *options: Any) -> Any:
    return _make_outputs(data, hidden, bidirectional=options[-1])


def _new_size() -> Any:
    return torch.library.get_ctx().new_dynamic_size(min=1)


def _make_packed(input: Tensor, lengths: Tensor, batch_first: bool) -> tuple[Tensor, Tensor]:
    data = input.new_empty(_new_size(), *input.shape[2:])
    return data, lengths.new_empty(_new_size())


def _make_padded(
    data: Tensor, batch_sizes: Tensor, batch_first: bool, value: Any, total_length: Any
) -> tuple[Tensor, Tensor]:
    steps, batch = total_length if total_length > 0 else batch_sizes.shape[0], _new_size()
    padded = data.new_empty(steps, batch, *data.shape[1:])
    return padded.transpose(0, 1) if batch_first else padded, batch_sizes.new_empty(batch)


def _make_steps(start: Any, end: Any, steps: Any, *, dtype: Any = None, **options: Any) -> Tensor:
    return torch.empty(steps, dtype=dtype, device="cpu")


def _make_signal(
    spectra: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: Any = None,
    return_complex: bool = False,
) -> Tensor:
    dtype = spectra.dtype if window is None else torch.promote_types(spectra.dtype, window.dtype)
    shape = (*spectra.shape[:-2], length)
    return spectra.new_empty(shape, dtype=dtype if return_complex else dtype.to_real())


_LAYERS = {
    getattr(torch, name): (
        _define(getattr(aten, name).input, _run_padded),
        _define(getattr(aten, name).data, _run_packed),
    )
    for name in ("lstm", "gru", "rnn_tanh", "rnn_relu")
}
_PACK = _define(sequences.pack_op, _make_packed)
_PAD = _define(sequences.pad_op, _make_padded, "total_length")
_LINSPACE = _define(aten.linspace.default, _make_steps, "steps")
_ISTFT = _define(aten.istft.default, _make_signal, "length")


def _pack(input: Tensor, lengths: Tensor, batch_first: bool) -> tuple[Tensor, Tensor]:
    data, batch_sizes = _PACK(input, lengths, batch_first)
    time, batch = (1, 0) if batch_first else (0, 1)
    assume(batch_sizes.shape[0] <= input.shape[time])
    _BATCHES[batch_sizes] = input.shape[batch]
    return data, batch_sizes


def _pad(data: Tensor, batch_sizes: Tensor, batch_first: bool, *options: Any) -> Any:
    padded, lengths = _PAD(data, batch_sizes, batch_first, *options)
    if batch_sizes not in _BATCHES:
        return padded, lengths
    batch = _BATCHES[batch_sizes]
    assume(lengths.shape[0] == batch)
    return padded.narrow(0 if batch_first else 1, 0, batch), lengths.narrow(0, 0, batch)


def _read_batch(batch_sizes: Tensor, index: Any) -> Tensor:
    """A layer takes the size of its state from this."""
    batch = torch.tensor(_BATCHES[batch_sizes])
    assume(batch.item() == _BATCHES[batch_sizes])
    return batch


def _linspace(*args: Any, **kwargs: Any) -> Any:
    values = (*args, *kwargs.values())
    varies = any(isinstance(value, _SYMBOLS) for value in values)
    if not varies or any(isinstance(value, Tensor) for value in values):
        return torch.linspace(*args, **kwargs)
    for ignored in ("out", "requires_grad"):
        kwargs.pop(ignored, None)
    return _LINSPACE(*args, **kwargs)


def _istft(input: Tensor, *args: Any, **kwargs: Any) -> Any:
    varies = any(isinstance(value, _SYMBOLS) for value in (*args, *kwargs.values()))
    return (_ISTFT if varies else torch.istft)(input, *args, **kwargs)


def _as_tensor(data: Any, dtype: Any = None, device: Any = None) -> Tensor:
    """Export follows symbols only into `torch.tensor`. Lengths often come as `t.tolist()`."""
    if any(isinstance(item, _SYMBOLS) for item in tree_leaves(data)):
        return torch.tensor(data, dtype=dtype, device=device)
    return torch.as_tensor(data, dtype=dtype, device=device)


_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    torch.as_tensor: _as_tensor,
    sequences.pack_function: _pack,
    sequences.pad_function: _pad,
    torch.istft: _istft,
    torch.linspace: _linspace,
}


def stand_in_for(function: Any, args: Sequence[Any]) -> Any:
    if function in _LAYERS and len(args) > 3:
        padded, packed = _LAYERS[function]
        # The overload for a packed sequence has the weights where the other has a bool.
        return padded if isinstance(args[3], bool) else packed
    if function is Tensor.__getitem__ and args[0] in _BATCHES and _is_first(args[1]):
        return _read_batch
    return _FUNCTIONS.get(function) or broadcasting_slices(function, args)


def _is_first(index: Any) -> bool:
    items = index if isinstance(index, tuple) else (index,)
    return len(items) == 1 and type(items[0]) is int and items[0] == 0


def original_of(op: Any) -> Any:
    return _ORIGINALS.get(op, op)

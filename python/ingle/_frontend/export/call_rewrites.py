"""Restates the calls of PyTorch that export would get wrong."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ingle._errors import Error
from ingle._frontend.compat.pytree import tree_leaves, tree_map_only
from ingle._frontend.compat.tensors import is_fake
from ingle._frontend.export.stand_ins import stand_in_for
from ingle._frontend.export.swallowed_errors import CaughtErrors
from ingle._frontend.export.value_functions import VALUE_FUNCTIONS
from ingle._frontend.locations import location_of_caller
from ingle._frontend.module.state import layout, version
from ingle._frontend.quantized.subclasses import restate_wrapper_call

# Functions that give a view or a copy, depending on the strides.
_MAYBE_VIEWS = ("reshape", "reshape_as", "flatten", "ravel", "contiguous")
# A traced tensor has its own way to do these.
_READERS = (torch.Tensor.tolist, torch.Tensor.item, torch.Tensor.__bool__)
_BASIC_INDICES = (int, slice, type(None), type(...))


class TraceableCalls(TorchFunctionMode):
    """Export loses track of `tensor.data`, and cannot follow `tensor[position] = value`."""

    def __init__(
        self, errors: CaughtErrors, find_stand_in: Callable[[torch.Tensor], torch.Tensor]
    ) -> None:
        """`find_stand_in` gives the stand-in for a weight, and any other real tensor as it is."""
        super().__init__()
        self._errors, self._find_stand_in = errors, find_stand_in
        # By id. Export folds `item()` of such a tensor, and leaves no sign that it was read.
        self.real_tensors: dict[int, torch.Tensor] = {}
        # Each such op's operand and result, and their versions at the time.
        self._maybe_views: list[tuple[list[torch.Tensor], list[int | None]]] = []

    def written_maybe_views(self) -> list[torch.Tensor]:
        """The pairs that strides make one tensor or two, and of which either was written."""
        written = (pair for pair, old in self._maybe_views if list(map(version, pair)) != old)
        return [tensor for pair in written for tensor in pair]

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        # Dynamo reads the functions of cond and while_loop, and allows no side effects in them.
        if torch.compiler.is_dynamo_compiling():
            return self._call(func, args, kwargs, False)
        name = getattr(func, "__name__", "")
        return self._errors.call(self._call, name, func, args, kwargs, True)

    def _call(self, func: Any, args: Sequence[Any], kwargs: Any, takes_notes: bool) -> Any:
        operands = tree_leaves((args, kwargs)) if takes_notes else ()
        real = {id(t): t for t in operands if isinstance(t, torch.Tensor) and not is_fake(t)}
        self.real_tensors |= real
        # Export would put the values of a weight that a closure holds into the graph.
        if swaps := {i: self._find_stand_in(tensor) for i, tensor in real.items()}:
            args, kwargs = tree_map_only(
                torch.Tensor, lambda t: swaps.get(id(t), t), (args, kwargs)
            )
            # Only a traced tensor's test can be found to be constant.
            if func is torch.Tensor.__bool__ and not is_fake(args[0]):
                args = (args[0].clone(),)
            if func in _READERS:
                func = getattr(type(args[0]), func.__name__)
        if func in (torch.masked_select, torch.Tensor.masked_select) and len(args) == 2:
            # Export bounds the result by the size of the tensor, which the mask may stretch.
            args = torch.broadcast_tensors(*args)  # type: ignore[no-untyped-call]
        if takes_notes:
            func, args = restate_wrapper_call(func, args)
            if (restated := _restate(func, args, kwargs or {})) is not NotImplemented:
                return restated
        if func is torch.Tensor.__setitem__ and _put_at_position(*args):
            return None
        if func is torch.Tensor.__getitem__ and takes_notes:
            args = args[0], _read_positions(args[1])
        if getattr(func, "__self__", None) is not torch.Tensor.data:
            result = (stand_in_for(func, args) if takes_notes else func)(*args, **(kwargs or {}))
            name = getattr(func, "__name__", "")
            converts = name == "to" and "memory_format" in (kwargs or {})
            if takes_notes and (name in _MAYBE_VIEWS or converts):
                pair = [*args[:1], result]
                self._maybe_views.append((pair, list(map(version, pair))))
            return result
        if func.__name__ == "__get__":
            return args[0].detach()
        # `w.data *= mask` assigns what it has just read.
        if takes_notes and _is_alias(*args):
            return None
        raise Error(
            location_of_caller().error(
                "cannot compile an assignment to a tensor's .data; use the new tensor itself"
            )
        )


def _restate(func: Any, args: Sequence[Any], kwargs: Any) -> Any:
    if func in VALUE_FUNCTIONS:
        return VALUE_FUNCTIONS[func](*args, **kwargs)
    # FX cannot spell the overload with two bounds, whose name is `from`.
    if func is torch.Tensor.random_ and len(args) == 3 and args[2] is not None and not kwargs:
        return args[0].copy_(torch.randint_like(*args))
    return NotImplemented


def _is_alias(a: torch.Tensor, b: torch.Tensor) -> bool:
    return (a.dtype, layout(a), a.storage_offset()) == (b.dtype, layout(b), b.storage_offset())


def _is_position(item: Any) -> bool:
    is_scalar = isinstance(item, torch.Tensor) and item.dim() == 0
    return is_scalar and item.dtype in (torch.int32, torch.int64)


def _read_positions(index: Any) -> Any:
    """Turns positions into numbers, as export does by itself after PyTorch 2.11."""
    items = index if isinstance(index, tuple) else (index,)
    if all(type(item) in _BASIC_INDICES or _is_position(item) for item in items):
        return tuple(item.item() if _is_position(item) else item for item in items)
    return index


def _put_at_position(tensor: torch.Tensor, index: Any, value: Any) -> bool:
    """Does `tensor[index] = value`, if the one tensor in `index` is an integer of rank 0."""
    items = index if isinstance(index, tuple) else (index,)
    places = [i for i, item in enumerate(items) if type(item) not in _BASIC_INDICES]
    if len(places) != 1 or not isinstance(value, torch.Tensor | int | float):
        return False
    before, position, after = items[: places[0]], items[places[0]], items[places[0] + 1 :]
    if not _is_position(position):
        return False
    view = tensor[(*before, slice(None), *after)]
    dim = sum(not isinstance(item, int) for item in before)
    if ... in before:
        dim = view.dim() - 1 - sum(not isinstance(item, int) for item in after)
    value = value.to(view.dtype) if isinstance(value, torch.Tensor) else view.new_full((), value)
    while value.dim() >= view.dim() and value.shape[0] == 1:
        value = value.squeeze(0)
    torch.ops.aten.index_put_(view, [*[None] * dim, position], value)
    return True

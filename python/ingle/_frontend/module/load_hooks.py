"""Finds the layers whose `load_state_dict` does more than copy each tensor into its place.

Many layers override it only to take the names of older versions, as batch norm does. So each is
tried: a copy of it, with no data, loads its own `state_dict`, and must do nothing else.
"""

import contextlib
import copy
import inspect
from collections.abc import Iterator
from typing import Any

import torch

from ingle._frontend.compat.modules import LOAD_METHOD, find_load_state_dict_hooks
from ingle._frontend.compat.pytree import tree_leaves
from ingle._frontend.compat.tensors import TorchDispatchMode


def find_load_hooks(module: torch.nn.Module) -> Iterator[str]:
    """Describes each such layer, for an error."""
    for path, child in module.named_modules():
        layer = f"'{path}' ({type(child).__name__})" if path else type(child).__name__
        hooks = find_load_state_dict_hooks(child)
        methods = [LOAD_METHOD, *([] if path else ["load_state_dict"])]
        if _overrides(child, "set_extra_state"):
            yield f"set_extra_state of {layer}"
        elif (hooks or any(_overrides(child, name) for name in methods)) and (
            any(map(_escapes_copying, hooks)) or not _only_copies(child)
        ):
            yield f"a load_state_dict hook or override of {layer}"


def _overrides(module: torch.nn.Module, method: str) -> bool:
    own = inspect.getattr_static(module, method)
    return own is not inspect.getattr_static(torch.nn.Module, method)


def _escapes_copying(hook: Any) -> bool:
    """A function that holds a module or a tensor would change that, and not the copy."""
    function = getattr(hook, "hook", hook)
    if not inspect.isfunction(function):
        return False
    try:
        variables = inspect.getclosurevars(function)
        held = tree_leaves([variables.nonlocals, variables.globals, function.__defaults__])
    except (ValueError, RecursionError):
        # A variable that is not set yet, or a container that holds itself.
        return True
    return any(isinstance(value, torch.nn.Module | torch.Tensor) for value in held)


class _NoOps(TorchDispatchMode):  # type: ignore[no-untyped-call]
    """Stops any op but the copy of a tensor onto itself, since it may reach a real weight."""

    saw_op = False

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if op is torch.ops.aten.copy_.default and args[0] is args[1]:
            return args[0]
        self.saw_op = True
        raise RuntimeError(f"{op} while loading")


def _list_attributes(module: torch.nn.Module) -> list[Any]:
    return tree_leaves([vars(child) for child in module.modules()])


def _copy_without_data(module: torch.nn.Module) -> torch.nn.Module:
    twins: dict[int, Any] = {}
    for tensor in _list_attributes(module):
        if isinstance(tensor, torch.Tensor):
            twin = torch.empty(tensor.shape, dtype=tensor.dtype, device="meta")
            is_parameter = isinstance(tensor, torch.nn.Parameter)
            twins[id(tensor)] = torch.nn.Parameter(twin, False) if is_parameter else twin
    return copy.deepcopy(module, twins)


def _only_copies(module: torch.nn.Module) -> bool:
    mode = _NoOps()  # type: ignore[no-untyped-call]
    try:
        twin = _copy_without_data(module)
        before = _list_attributes(twin)
        with mode:
            tensors = twin.state_dict(keep_vars=True)
            twin.load_state_dict(tensors)
    except Exception:
        return False
    # A pair of hooks may move tensors to each other's names, and back.
    own = dict(twin.named_parameters()) | dict(twin.named_buffers())
    if any(own.get(name, tensor) is not tensor for name, tensor in tensors.items()):
        return False
    # A file does not have the layers' versions. A layer that insists on them is judged above.
    with mode, contextlib.suppress(Exception):
        twin.load_state_dict(dict(tensors))
    return not mode.saw_op and [*map(id, before)] == [*map(id, _list_attributes(twin))]

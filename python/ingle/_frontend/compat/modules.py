"""The tables and hooks inside an `nn.Module`.

The public methods will not do: they skip None and duplicates, or run the user's hooks.
"""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch.nn.modules import module as _definitions

from ingle._frontend.compat.version import get_private

# The keys in a module's `__dict__` of the tables whose entries read as its attributes.
REGISTRIES = ("_parameters", "_buffers", "_modules")
_OWN_ATTRIBUTES = tuple(vars(torch.nn.Module()))
# An RNN refreshes these views of its parameters whenever export swaps the parameters.
RNN_CACHES = ("_flat_weights", "_flat_weight_refs")
# The method by which each layer takes its own tensors in `load_state_dict`.
LOAD_METHOD = "_load_from_state_dict"


def parameters_of(module: torch.nn.Module) -> dict[str, Any]:
    table: dict[str, Any] = get_private(module, "_parameters")
    return table


def buffers_of(module: torch.nn.Module) -> dict[str, Any]:
    table: dict[str, Any] = get_private(module, "_buffers")
    return table


def children_of(module: torch.nn.Module) -> dict[str, Any]:
    table: dict[str, Any] = get_private(module, "_modules")
    return table


def non_persistent_buffers_of(module: torch.nn.Module) -> set[str]:
    """The names of the buffers that are in no `state_dict`."""
    names: set[str] = get_private(module, "_non_persistent_buffers_set")
    return names


def find_tables(module: object) -> list[Any]:
    """The dicts and sets that every module has, for its hooks, tensors and children."""
    tables = (vars(module).get(name) for name in _OWN_ATTRIBUTES)
    return [table for table in tables if isinstance(table, dict | set)]


def is_dict_of_module(attributes: Mapping[Any, Any]) -> bool:
    """Whether an object with this `__dict__` is a module."""
    return "_modules" in attributes


def has_forward_hooks(module: torch.nn.Module) -> bool:
    return bool(get_private(module, "_forward_hooks") or get_private(module, "_forward_pre_hooks"))


def find_load_state_dict_hooks(module: torch.nn.Module) -> list[Any]:
    return _list_hooks(module, "_load_state_dict_pre_hooks", "_load_state_dict_post_hooks")


def find_global_hooks() -> tuple[Callable[..., Any], ...]:
    """The forward hooks that are registered for all modules."""
    return tuple(_list_hooks(_definitions, "_global_forward_pre_hooks", "_global_forward_hooks"))


def _list_hooks(owner: object, *tables: str) -> list[Any]:
    return [hook for table in tables for hook in get_private(owner, table).values()]

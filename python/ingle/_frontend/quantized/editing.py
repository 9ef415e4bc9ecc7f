"""Changes to a layer that an `ExitStack` undoes."""

import contextlib
from collections.abc import Mapping
from typing import Any

import torch


def name_forward_class(layer: torch.nn.Module) -> str:
    """The full name of the class that defines the layer's `forward`."""
    owner = next(base for base in type(layer).__mro__ if "forward" in vars(base))
    return f"{owner.__module__}.{owner.__name__}"


def override(undo: contextlib.ExitStack, layer: torch.nn.Module, **members: Any) -> None:
    """Gives this one layer other methods or properties."""
    own = type(layer)
    undo.callback(setattr, layer, "__class__", own)
    layer.__class__ = type(own.__name__, (own,), {"__module__": own.__module__, **members})


def edit_table(
    undo: contextlib.ExitStack,
    table: dict[str, Any],
    *,
    remove: str | None = None,
    add: Mapping[str, Any] | None = None,
) -> None:
    """For a layer's parameters, buffers or children, whose order is restored too."""
    undo.callback(table.update, dict(table))
    undo.callback(table.clear)
    if remove:
        del table[remove]
    table.update(add or {})

"""Runs a module in eager PyTorch, and leaves no trace in it or in its arguments."""

import contextlib
import copy
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch

from ingle._errors import Error
from ingle._importer.export import EXPORT_LOCK
from ingle._importer.snapshot import Snapshot
from ingle._importer.state import find_attributes
from ingle._method import Method
from ingle._structure import flatten


def check_has_values(module: torch.nn.Module) -> None:
    for attribute in find_attributes(module):
        if attribute.tensor.is_meta:
            raise Error(
                f"'{attribute.name}' is on the meta device, so eager PyTorch has no result to "
                "compare with; load real tensors on the CPU"
            )


def copy_arguments(call: Method) -> tuple[tuple[Any, ...], dict[str, Any]]:
    arguments = call.args, call.kwargs
    copies = {id(tensor): _copy_tensor(tensor) for _, tensor in flatten(arguments, "")}
    return copy.deepcopy(arguments, copies)


def find_method(module: torch.nn.Module, name: str) -> Callable[..., Any]:
    """Only a call of the module itself runs its hooks."""
    method: Callable[..., Any] = module if name == "forward" else getattr(module, name)
    return method


class Eager:
    """A module that may be changed."""

    def __init__(self, module: torch.nn.Module) -> None:
        self.module = module

    def call(self, name: str, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Any:
        try:
            with torch.no_grad():
                return find_method(self.module, name)(*args, **kwargs)
        except Exception as error:
            raise Error(
                f"{name} fails in eager PyTorch: {type(error).__name__}: {error}\n"
                "note: the values of the arguments matter here, so give real ones"
            ) from error

    def pair_attributes(self, state: Mapping[str, Any]) -> Iterator[tuple[str, Any, Any]]:
        """Each attribute's name, its value in the compiled model that has `state`, and its own."""
        for name, compiled in state.items():
            value: Any = self.module
            for attribute, index in re.findall(r"([^.[\]]+)|\[(\d+)\]", name):
                value = value[int(index)] if index else getattr(value, attribute)
            yield name, compiled, value


class _Borrowed(Eager):
    """The user's own module, with copies in the place of its tensors."""

    def __init__(self, module: torch.nn.Module) -> None:
        super().__init__(module)
        self._attributes = find_attributes(module)
        for attribute in self._attributes:
            twin = _copy_tensor(attribute.tensor)
            for holder in attribute.holders:
                holder.set(twin)

    def pair_attributes(self, state: Mapping[str, Any]) -> Iterator[tuple[str, Any, Any]]:
        # Eager may also write to what the compiled model takes for a constant.
        for attribute in self._attributes:
            holder = next((h for h in attribute.holders if h.name in state), attribute.holders[0])
            yield holder.name, state.get(holder.name, attribute.tensor), holder.get()


@contextlib.contextmanager
def expendable(module: torch.nn.Module) -> Iterator[Eager]:
    if isinstance(module, torch.jit.ScriptModule):
        yield Eager(copy.deepcopy(module))
        return
    # Not every module can be copied, and a copy's closures would still hold the original.
    with EXPORT_LOCK:
        snapshot = Snapshot({"": module})
        try:
            yield _Borrowed(module)
        finally:
            snapshot.restore()


def _copy_tensor(tensor: Any) -> torch.Tensor:
    if isinstance(tensor, np.ndarray):
        return torch.from_numpy(tensor.astype(tensor.dtype.newbyteorder("="), order="C"))
    twin: torch.Tensor = tensor.detach().clone()
    if isinstance(tensor, torch.nn.Parameter):
        return torch.nn.Parameter(twin, tensor.requires_grad)
    return twin

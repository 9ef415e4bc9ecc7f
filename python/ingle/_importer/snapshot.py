"""Finds and undoes changes to Python objects, which torch.export drops without a word."""

import collections
import contextlib
import logging
import types
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch._subclasses.fake_tensor import is_fake
from torch.utils._python_dispatch import _disable_current_modes

from ingle._importer.object_graph import join_path

# A model may refer to these, but what changes inside them is not its state.
_OUTSIDE = (types.ModuleType, types.FunctionType, logging.Logger, torch.Tensor)
_PLAIN = (type(None), bool, int, float, complex, str, bytes, torch.dtype, torch.device)
# Dictionaries whose entries read as attributes of the module that has them.
_REGISTRIES = ("_parameters", "_buffers", "_modules")
# An RNN refreshes these views of its parameters whenever export swaps the parameters.
_RNN_CACHES = ("_flat_weights", "_flat_weight_refs")


@dataclass
class _Part:
    """Something that can change, and what it held. This base stands for a list or a deque."""

    path: str
    target: Any

    def __post_init__(self) -> None:
        self.saved = self.read()

    def read(self) -> dict[Any, Any]:
        return dict(enumerate(self.target))

    def name(self, key: Any) -> str:
        return f"{self.path}[{key!r}]"

    def changes(self) -> list[str]:
        now = self.read()
        return [
            self.name(key)
            for key in self.saved | now
            if key not in self.saved or key not in now or not _same(self.saved[key], now[key])
        ]

    def restore(self) -> None:
        self.target.clear()
        self.target.extend(self.saved.values())


class _Set(_Part):
    def read(self) -> dict[Any, Any]:
        return dict.fromkeys(self.target)

    def name(self, key: Any) -> str:
        return self.path

    def restore(self) -> None:
        self.target.clear()
        self.target.update(self.saved)


class _Dict(_Part):
    def read(self) -> dict[Any, Any]:
        return dict(self.target.items())

    def restore(self) -> None:
        self.target.clear()
        for key, value in self.saved.items():
            self.target[key] = value


class _Attributes(_Dict):
    """An object's `__dict__`, or one of a module's registries."""

    def name(self, key: Any) -> str:
        return join_path(self.path, key)


class _Slots(_Attributes):
    def descriptors(self) -> dict[str, Any]:
        return {
            name: member
            for cls in type(self.target).__mro__
            if "__slots__" in vars(cls)
            for name, member in vars(cls).items()
            if isinstance(member, types.MemberDescriptorType)
        }

    def read(self) -> dict[Any, Any]:
        filled = [name for name in self.descriptors() if hasattr(self.target, name)]
        return {name: getattr(self.target, name) for name in filled}

    def restore(self) -> None:
        for name in self.read().keys() - self.saved.keys():
            delattr(self.target, name)
        for name, value in self.saved.items():
            setattr(self.target, name, value)


class _Class(_Slots):
    """The numbers and containers that a class holds for all its instances."""

    def read(self) -> dict[Any, Any]:
        return {
            name: value
            for name, value in vars(self.target).items()
            if isinstance(value, (*_PLAIN, list, dict, set)) and not name.startswith("__")
        }


class _Array(_Part):
    def read(self) -> dict[Any, Any]:
        return {"data": self.target.tobytes()}

    def name(self, key: Any) -> str:
        return self.path

    def restore(self) -> None:
        saved = np.frombuffer(self.saved["data"], self.target.dtype)
        self.target[...] = saved.reshape(self.target.shape)


class _Tensor(_Part):
    """Sees in-place ops. Export hands a module fakes for its parameters and buffers only."""

    backup: torch.UntypedStorage | None = None

    def read(self) -> dict[Any, Any]:
        return {"version": None if self.target.is_inference() else self.target._version}

    def changes(self) -> list[str]:
        if self.backup is None or not self.target.is_inference():
            return super().changes()
        # An inference tensor has no version.
        with _untraced():
            storages = (self.backup, self.target.untyped_storage())
            same = torch.equal(*(torch.empty(0, dtype=torch.uint8).set_(s) for s in storages))
        return [] if same else [self.path]

    def name(self, key: Any) -> str:
        return self.path

    def restore(self) -> None:
        if self.backup is not None:
            self.target.untyped_storage().copy_(self.backup)


class Snapshot:
    """What some named objects, and all that they refer to, hold at one moment."""

    def __init__(self, roots: dict[str, object]) -> None:
        self._parts: list[_Part] = []
        seen: dict[int, object] = {}
        # Breadth first, so that each object gets its shortest name.
        pending = collections.deque(roots.items())
        while pending:
            path, value = pending.popleft()
            if isinstance(value, _PLAIN) or id(value) in seen or path.endswith(_RNN_CACHES):
                continue
            seen[id(value)] = value
            if isinstance(value, tuple):
                pending.extend((f"{path}[{i}]", item) for i, item in enumerate(value))
            if isinstance(value, torch.nn.Module):
                seen.update((id(vars(value)[name]), value) for name in _REGISTRIES)
                pending.extend((cls.__name__, cls) for cls in type(value).__mro__)
            for part in _parts_of(path, value):
                self._parts.append(part)
                pending.extend((part.name(key), item) for key, item in part.saved.items())

    def back_up_real_tensors(self) -> None:
        """Lets `restore` undo writes to tensors too, at the cost of a copy of each."""
        copies: dict[int, torch.UntypedStorage] = {}
        with _untraced():
            for part in self._parts:
                if isinstance(part, _Tensor) and not is_fake(part.target):
                    storage = part.target.untyped_storage()
                    if id(storage) not in copies:
                        copies[id(storage)] = storage.clone()
                    part.backup = copies[id(storage)]

    def changes(self) -> list[str]:
        """The names of all that has changed since."""
        names = dict.fromkeys(name for part in self._parts for name in part.changes())
        return [name for name in names if not name.endswith(_RNN_CACHES)]

    def restore(self) -> None:
        with _untraced():
            for part in self._parts:
                if part.changes():
                    part.restore()


@contextlib.contextmanager
def _untraced() -> Iterator[None]:
    with torch._C.DisableTorchFunction(), _disable_current_modes():
        yield


def _parts_of(path: str, value: Any) -> Iterator[_Part]:
    if isinstance(value, torch.Tensor) and value.layout == torch.strided:
        yield _Tensor(path, value)
    if isinstance(value, _OUTSIDE):
        return
    if isinstance(value, type):
        if issubclass(value, torch.nn.Module):
            yield _Class(path, value)
        return

    if isinstance(value, list | collections.deque | bytearray):
        yield _Part(path, value)
    elif isinstance(value, dict):
        yield _Dict(path, value)
    elif isinstance(value, set):
        yield _Set(path, value)
    elif isinstance(value, np.ndarray) and value.flags.writeable and not value.dtype.hasobject:
        yield _Array(path, value)
    elif isinstance(value, torch.nn.Module):
        yield from (_Attributes(path, vars(value)[name]) for name in _REGISTRIES)
    if isinstance(getattr(value, "__dict__", None), dict):
        yield _Attributes(path, vars(value))
    if hasattr(type(value), "__slots__"):
        yield _Slots(path, value)


def _same(old: object, new: object) -> bool:
    """Assigning a value that an attribute has already is no change."""
    if old is new:
        return True
    if type(old) is not type(new):
        return False
    if isinstance(old, tuple) and isinstance(new, tuple):
        return len(old) == len(new) and all(map(_same, old, new))
    return isinstance(old, _PLAIN) and old == new

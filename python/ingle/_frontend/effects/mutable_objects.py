"""Each kind of Python object that can change: how to read it, and how to put it back."""

import collections
import gc
import itertools
import operator
import pickle
import random
import types
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from ingle._frontend.compat.tensors import untraced, version_counter
from ingle._frontend.names import join_path

PLAIN = (type(None), bool, int, float, complex, str, bytes, torch.dtype, torch.device)
SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
# Stands for the order of a dict's keys.
_ORDER = object()
MISSING = object()


@dataclass
class Part:
    """Something that can change, and what it held. This base stands for a list or a deque."""

    path: str
    target: Any

    def __post_init__(self) -> None:
        self.saved = self.read()

    def read(self) -> dict[Any, Any]:
        return dict(enumerate(self.target))

    def name(self, key: Any) -> str:
        return f"{self.path}[{key!r}]"

    def changes(self) -> dict[Any, Any]:
        """The keys that have changed, with what they hold now."""
        now = self.read()
        present = map(now.get, self.saved, itertools.repeat(MISSING))
        if len(now) == len(self.saved) and all(map(operator.is_, self.saved.values(), present)):
            return {}
        return {
            key: now.get(key)
            for key in self.saved | now
            if key not in self.saved or key not in now or not is_same(self.saved[key], now[key])
        }

    def restore(self) -> None:
        while self.target:  # An array.array has no `clear`.
            self.target.pop()
        self.target.extend(self.saved.values())

    def restore_keys(self, keys: Collection[Any]) -> None:
        """Leaves the other keys as they are now, if they are independent of these."""
        if isinstance(self.target, list) and self.saved.keys().isdisjoint(keys):
            for index in sorted(keys, reverse=True):
                del self.target[index : index + 1]
        else:
            self.restore()


class _WholePart(Part):
    """One whose items have no names of their own."""

    def name(self, key: Any) -> str:
        return self.path


class SetPart(_WholePart):
    def read(self) -> dict[Any, Any]:
        return dict.fromkeys(self.target)

    def restore(self) -> None:
        self.target.clear()
        self.target.update(self.saved)


class _DictPart(Part):
    def read(self) -> dict[Any, Any]:
        return dict(self.target.items())

    def restore(self) -> None:
        self.target.clear()
        for key, value in self.saved.items():
            self.target[key] = value

    def restore_keys(self, keys: Collection[Any]) -> None:
        removed = {key for key in keys if key in self.saved and key not in self.target}
        for key in keys:
            if key in self.saved:
                self.target[key] = self.saved[key]
            else:
                self.target.pop(key, None)
        # A key that comes back is the last, so those that followed it must do so again.
        for key in itertools.dropwhile(lambda key: key not in removed, self.saved):
            if key in self.target:
                self.target[key] = self.target.pop(key)


class ItemsPart(_DictPart):
    """A dict of the model's own, whose order counts too."""

    def name(self, key: Any) -> str:
        return self.path if key is _ORDER else super().name(key)

    def changes(self) -> dict[Any, Any]:
        return super().changes() or ({} if [*self.target] == [*self.saved] else {_ORDER: None})

    def restore_keys(self, keys: Collection[Any]) -> None:
        if _ORDER in keys:
            self.restore()
        else:
            super().restore_keys(keys)


class CachePart(_DictPart):
    """The entries of a `functools.lru_cache`. Only new ones that hold tensors count as changes.

    Its `cache_clear` would also drop the entries that were there before.
    """

    def __post_init__(self) -> None:
        self._function = self.target
        tables = (item for item in gc.get_referents(self._function) if type(item) is dict)
        self.target = [table for table in tables if table is not vars(self._function)][-1]
        super().__post_init__()

    def changes(self) -> dict[Any, Any]:
        new = {key: value for key, value in self.read().items() if key not in self.saved}
        if new and self._function.cache_parameters()["maxsize"] is not None:
            # The table leads to links of a list. The collector sees a link's key, then its value.
            items = gc.get_referents(self._function)
            links = {id(key): value for key, value in reversed(list(itertools.pairwise(items)))}
            new = {key: links.get(id(key)) for key in new}
        return {key: value for key, value in new.items() if holds((key, value), lambda _: True)}

    def restore(self) -> None:
        self.restore_keys(self.changes())


class AttributesPart(_DictPart):
    """An object's `__dict__`, or one of a module's registries."""

    def name(self, key: Any) -> str:
        return join_path(self.path, key)


class SlotsPart(AttributesPart):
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

    def restore_keys(self, keys: Collection[Any]) -> None:
        for name in keys:
            if name in self.saved:
                setattr(self.target, name, self.saved[name])
            else:
                delattr(self.target, name)


class ClassPart(SlotsPart):
    """The data that a class holds for all its instances."""

    def read(self) -> dict[Any, Any]:
        return {
            name: value
            for name, value in vars(self.target).items()
            if not (name.startswith("__") or hasattr(type(value), "__get__"))
        }


@dataclass
class GlobalsPart(AttributesPart):
    """Those of a Python module's globals that some code names."""

    names: list[str]

    def read(self) -> dict[Any, Any]:
        return {name: self.target[name] for name in self.names if name in self.target}

    def restore(self) -> None:
        for name in self.read().keys() - self.saved.keys():
            del self.target[name]
        self.target.update(self.saved)


class CellPart(_WholePart):
    def read(self) -> dict[Any, Any]:
        try:
            return {"value": self.target.cell_contents}
        except ValueError:
            return {}

    def restore(self) -> None:
        self.target.cell_contents = self.saved.get("value")


class RandomPart(_WholePart):
    def read(self) -> dict[Any, Any]:
        return {"state": pickle.dumps(self._state())}

    def _state(self) -> Any:
        source = self.target
        return source.getstate() if isinstance(source, random.Random) else source.__getstate__()

    def restore(self) -> None:
        self.target.__setstate__(pickle.loads(self.saved["state"]))


class IteratorPart(_WholePart):
    """Sees that an iterator has moved on, which cannot be undone."""

    def read(self) -> dict[Any, Any]:
        source = self.target
        if isinstance(source, types.GeneratorType):
            frame = source.gi_frame
            return {"line": frame.f_lasti, **frame.f_locals} if frame else {}
        if isinstance(source, itertools.count | itertools.repeat):
            return {"text": repr(source)}
        if hasattr(source, "__length_hint__"):
            return {"left": source.__length_hint__()}
        # The rest, such as map and cycle, draw on other iterators.
        return dict(enumerate(gc.get_referents(source)))

    def restore(self) -> None:
        pass


class ArrayPart(_WholePart):
    def read(self) -> dict[Any, Any]:
        return {"data": self.target.tobytes()}

    def restore(self) -> None:
        saved = np.frombuffer(self.saved["data"], self.target.dtype)
        self.target[...] = saved.reshape(self.target.shape)


class ObjectArrayPart(Part):
    def read(self) -> dict[Any, Any]:
        return dict(enumerate(self.target.flat))

    def restore(self) -> None:
        for index, value in self.saved.items():
            self.target[np.unravel_index(index, self.target.shape)] = value


class TensorPart(_WholePart):
    """Sees in-place ops. Export hands a module fakes for its parameters and buffers only."""

    backup: torch.UntypedStorage | None = None

    def read(self) -> dict[Any, Any]:
        return {"version": None if self.target.is_inference() else version_counter(self.target)}

    def changes(self) -> dict[Any, Any]:
        if self.backup is None or not self.target.is_inference():
            return super().changes()
        # An inference tensor has no version.
        with untraced():
            storages = (self.backup, self.target.untyped_storage())
            same = torch.equal(*(torch.empty(0, dtype=torch.uint8).set_(s) for s in storages))
        return {} if same else {"data": None}

    def restore(self) -> None:
        if self.backup is not None:
            self.target.untyped_storage().copy_(self.backup)


def holds(value: object, test: Callable[[Any], bool], depth: int = 6) -> bool:
    """Whether a value is or has a tensor, or a symbol, that passes the test."""
    if isinstance(value, (torch.Tensor, *SYMBOLIC)):
        return test(value)
    if not depth or isinstance(value, (*PLAIN, type, types.ModuleType, types.FunctionType)):
        return False
    items = list(value) if isinstance(value, tuple | list | collections.deque) else []
    for table in (value, getattr(value, "__dict__", None)):
        items += list(table.values()) if isinstance(table, dict) else []
    return any(holds(item, test, depth - 1) for item in items)


def is_same(old: object, new: object) -> bool:
    """Assigning a value that an attribute has already is no change."""
    if old is new:
        return True
    if type(old) is not type(new):
        return False
    if isinstance(old, tuple) and isinstance(new, tuple):
        return len(old) == len(new) and all(map(is_same, old, new))
    if isinstance(old, float):
        return repr(old) == repr(new)  # NaN is itself, and -0.0 is not 0.0.
    return isinstance(old, PLAIN) and old == new


def are_alike(
    old: Any, new: Any, test: Callable[[torch.Tensor, torch.Tensor], bool], depth: int = 8
) -> bool:
    """Whether two values have the same contents. `test` compares their tensors."""
    if is_same(old, new):
        return True
    if isinstance(old, torch.Tensor) and isinstance(new, torch.Tensor):
        return test(old, new)
    if type(old) is not type(new) or not depth or isinstance(old, (*PLAIN, *SYMBOLIC)):
        return False
    if isinstance(old, np.ndarray | np.generic):
        return (old.dtype, old.shape, old.tobytes()) == (new.dtype, new.shape, new.tobytes())
    first, second = _list_contents(old), _list_contents(new)
    if first is None or second is None or len(first) != len(second):
        return False
    return all(are_alike(a, b, test, depth - 1) for a, b in zip(first, second, strict=True))


def _list_contents(value: Any) -> list[Any] | None:
    """None for an object whose contents cannot be seen."""
    attributes = [item for pair in getattr(value, "__dict__", {}).items() for item in pair]
    if isinstance(value, dict):
        return [*value, *value.values(), *attributes]
    if isinstance(value, tuple | list | set | frozenset | collections.deque):
        return [*value, *attributes]
    make: object = type(value).__new__
    is_plain = make in (object.__new__, types.SimpleNamespace.__new__)
    return attributes if is_plain and attributes else None

"""Finds and undoes changes to Python objects, which torch.export drops without a word."""

import array
import collections
import contextlib
import dis
import enum
import functools
import gc
import itertools
import logging
import pickle
import random
import site
import sys
import sysconfig
import types
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch._subclasses.fake_tensor import is_fake
from torch.utils._python_dispatch import _disable_current_modes

from ingle._importer.text import is_spellable, join_path

# A model may refer to these, but what changes inside them is not its state.
_OUTSIDE = (
    *(types.ModuleType, types.FunctionType, logging.Logger, torch.Tensor, torch.SymInt),
    *(torch._ops.OperatorBase, torch._ops.OpOverloadPacket, torch.library.CustomOpDef),
)
_PLAIN = (type(None), bool, int, float, complex, str, bytes, torch.dtype, torch.device)
# Dictionaries whose entries read as attributes of the module that has them.
_REGISTRIES = ("_parameters", "_buffers", "_modules")
# An RNN refreshes these views of its parameters whenever export swaps the parameters.
_RNN_CACHES = ("_flat_weights", "_flat_weight_refs")
# The globals of libraries hold caches and logs, which are no part of a model.
_LIBRARIES = (
    "<frozen",
    *site.getsitepackages(),
    site.getusersitepackages(),
    sysconfig.get_path("stdlib"),
    str(Path(torch.__file__).parent),
    str(Path(__file__).parent),
)
_RANDOM = (random.Random, np.random.RandomState)
_SEQUENCES = (list, bytearray, array.array, collections.deque)
_DATA = (
    *(*_SEQUENCES, dict, set, types.SimpleNamespace, Iterator),
    *(np.ndarray, np.random.Generator, *_RANDOM, torch.Tensor, torch.nn.Module),
)
_METHODS = (types.MethodType, types.BuiltinMethodType)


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
        while self.target:  # An array.array has no `clear`.
            self.target.pop()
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


class _Items(_Dict):
    """A dict of the model's own, whose order counts too."""

    def changes(self) -> list[str]:
        return super().changes() or ([] if [*self.target] == [*self.saved] else [self.path])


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
    """The data that a class holds for all its instances."""

    def read(self) -> dict[Any, Any]:
        return {
            name: value
            for name, value in vars(self.target).items()
            if not (name.startswith("__") or hasattr(type(value), "__get__"))
        }


@dataclass
class _Globals(_Attributes):
    """Those of a Python module's globals that some code names."""

    names: list[str]

    def read(self) -> dict[Any, Any]:
        return {name: self.target[name] for name in self.names if name in self.target}

    def restore(self) -> None:
        for name in self.read().keys() - self.saved.keys():
            del self.target[name]
        self.target.update(self.saved)


class _Cell(_Part):
    def read(self) -> dict[Any, Any]:
        try:
            return {"value": self.target.cell_contents}
        except ValueError:
            return {}

    def name(self, key: Any) -> str:
        return self.path

    def restore(self) -> None:
        self.target.cell_contents = self.saved.get("value")


class _Random(_Part):
    def read(self) -> dict[Any, Any]:
        return {"state": pickle.dumps(self._state())}

    def _state(self) -> Any:
        source = self.target
        return source.getstate() if isinstance(source, random.Random) else source.__getstate__()

    def name(self, key: Any) -> str:
        return self.path

    def restore(self) -> None:
        self.target.__setstate__(pickle.loads(self.saved["state"]))


class _Iterator(_Part):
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

    def name(self, key: Any) -> str:
        return self.path

    def restore(self) -> None:
        pass


class _Array(_Part):
    def read(self) -> dict[Any, Any]:
        return {"data": self.target.tobytes()}

    def name(self, key: Any) -> str:
        return self.path

    def restore(self) -> None:
        saved = np.frombuffer(self.saved["data"], self.target.dtype)
        self.target[...] = saved.reshape(self.target.shape)


class _ObjectArray(_Part):
    def read(self) -> dict[Any, Any]:
        return dict(enumerate(self.target.flat))

    def restore(self) -> None:
        for index, value in self.saved.items():
            self.target[np.unravel_index(index, self.target.shape)] = value


class _Tensor(_Part):
    """Sees in-place ops. Export hands a module fakes for its parameters and buffers only."""

    backup: torch.UntypedStorage | None = None

    def read(self) -> dict[Any, Any]:
        return {"version": None if self.target.is_inference() else self.target._version}

    def changes(self) -> list[str]:
        if self.backup is None or not self.target.is_inference():
            return super().changes()
        # An inference tensor has no version.
        with untraced():
            storages = (self.backup, self.target.untyped_storage())
            same = torch.equal(*(torch.empty(0, dtype=torch.uint8).set_(s) for s in storages))
        return [] if same else [self.path]

    def name(self, key: Any) -> str:
        return self.path

    def restore(self) -> None:
        if self.backup is not None:
            self.target.untyped_storage().copy_(self.backup)


@dataclass(eq=False)
class Holder:
    """A place for a tensor: an item of a dict or a list, or of the tuples in such an item."""

    name: str
    container: Any
    key: Any
    indices: tuple[int, ...] = ()

    def get(self) -> torch.Tensor | None:
        """None if there is no longer a tensor here."""
        try:
            value = self.container[self.key]
            for index in self.indices:
                value = value[index] if isinstance(value, tuple) else None
        except LookupError:
            return None
        return value if isinstance(value, torch.Tensor) else None

    def set(self, tensor: torch.Tensor | None) -> None:
        def rebuild(value: Any, indices: tuple[int, ...]) -> Any:
            if not indices:
                return tensor
            items = list(value)
            items[indices[0]] = rebuild(items[indices[0]], indices[1:])
            return getattr(value, "_make", type(value))(items)

        self.container[self.key] = rebuild(self.container[self.key], self.indices)


class Snapshot:
    """What some named objects, and all that they refer to, hold at one moment.

    With `follow_code`, that includes the globals and closures of their functions and methods.
    """

    def __init__(self, roots: dict[str, object], *, follow_code: bool = False) -> None:
        self._parts: list[_Part] = []
        self._seen: dict[int, tuple[str, object]] = {}
        self._add(collections.deque(roots.items()), lambda _: True)
        visited = 0
        while follow_code and visited < len(self._seen):
            leads: collections.deque[tuple[str, object]] = collections.deque()
            for path, value in list(self._seen.values())[visited:]:
                leads.extend(_code_of(path, value))
                for part in _variables_of(value, leads):
                    self._add_part(part, leads)
            visited = len(self._seen)
            self._add(leads, _may_hold_model_state)

    def _add(
        self, pending: collections.deque[tuple[str, object]], enters: Callable[[object], bool]
    ) -> None:
        # Breadth first, so that each object gets its shortest name.
        while pending:
            path, value = pending.popleft()
            if isinstance(value, _PLAIN) or id(value) in self._seen or path.endswith(_RNN_CACHES):
                continue
            self._seen[id(value)] = path, value
            if isinstance(value, tuple):
                pending.extend((f"{path}[{i}]", item) for i, item in enumerate(value))
            if isinstance(value, torch.nn.Module):
                registries = (vars(value)[name] for name in _REGISTRIES)
                self._seen.update((id(registry), (path, registry)) for registry in registries)
                pending.extend((cls.__name__, cls) for cls in type(value).__mro__)
            for part in _parts_of(path, value) if enters(value) else ():
                self._add_part(part, pending)

    def _add_part(self, part: _Part, pending: collections.deque[tuple[str, object]]) -> None:
        self._parts.append(part)
        pending.extend((part.name(key), item) for key, item in part.saved.items())

    def find_tensors(self) -> Iterator[tuple[Holder, torch.Tensor]]:
        for part in self._parts:
            if isinstance(part.target, dict | list | collections.deque):
                for key, value in part.saved.items():
                    if not part.name(key).endswith(_RNN_CACHES):
                        yield from _tensors_in(Holder(part.name(key), part.target, key), value)

    def back_up_real_tensors(self) -> None:
        """Lets `restore` undo writes to tensors too, at the cost of a copy of each."""
        copies: dict[int, torch.UntypedStorage] = {}
        with untraced():
            for part in self._parts:
                if isinstance(part, _Tensor) and not is_fake(part.target):
                    storage = part.target.untyped_storage()
                    if id(storage) not in copies:
                        copies[id(storage)] = storage.clone()
                    part.backup = copies[id(storage)]

    def tensors(self) -> list[torch.Tensor]:
        return [p.target for p in self._parts if isinstance(p, _Tensor) and is_spellable(p.target)]

    def written_tensors(self) -> list[torch.Tensor]:
        return [p.target for p in self._parts if isinstance(p, _Tensor) and p.changes()]

    def find_replaced_attributes(self) -> Iterator[tuple[dict[str, Any], str]]:
        """The `__dict__` and the name of each attribute that held no tensor and is now another."""
        for part in self._parts:
            if type(part) is _Attributes:
                for name, old in part.saved.items():
                    is_same = _same(old, part.target.get(name, old)) or name in _RNN_CACHES
                    if not is_same and not isinstance(old, torch.Tensor):
                        yield part.target, name

    def changes(self, ignored: Iterable[torch.Tensor] = ()) -> list[str]:
        """The names of all that has changed since, but for the contents of `ignored`."""
        skipped = set(map(id, ignored))
        parts = (part for part in self._parts if id(part.target) not in skipped)
        names = dict.fromkeys(name for part in parts for name in part.changes())
        return [name for name in names if not name.endswith(_RNN_CACHES)]

    def restore(self) -> None:
        with untraced():
            for part in self._parts:
                if part.changes():
                    part.restore()


@contextlib.contextmanager
def untraced() -> Iterator[None]:
    with torch._C.DisableTorchFunction(), _disable_current_modes():
        yield


def _tensors_in(holder: Holder, value: Any) -> Iterator[tuple[Holder, torch.Tensor]]:
    if isinstance(value, torch.Tensor) and is_spellable(value):
        yield holder, value
    elif isinstance(value, tuple):
        for i, item in enumerate(value):
            inner = replace(holder, name=f"{holder.name}[{i}]", indices=(*holder.indices, i))
            yield from _tensors_in(inner, item)


def _parts_of(path: str, value: Any) -> Iterator[_Part]:
    if isinstance(value, torch.Tensor) and value.layout == torch.strided:
        yield _Tensor(path, value)
    if isinstance(value, _OUTSIDE):
        return
    if isinstance(value, type):
        # An enum fills its tables as it is used.
        is_own = _is_users(value) and not issubclass(value, enum.Enum)
        if is_own or issubclass(value, torch.nn.Module):
            yield _Class(path, value)
        return

    if isinstance(value, _SEQUENCES):
        yield _Part(path, value)
    elif isinstance(value, dict):
        yield _Items(path, value)
    elif isinstance(value, set):
        yield _Set(path, value)
    elif isinstance(value, np.ndarray) and value.flags.writeable:
        if value.dtype == object:
            yield _ObjectArray(path, value)
        elif not value.dtype.hasobject:
            yield _Array(path, value)
    elif isinstance(value, _RANDOM) and not isinstance(value, random.SystemRandom):
        yield _Random(path, value)
    elif isinstance(value, np.random.Generator):
        yield _Random(path, value.bit_generator)
    elif isinstance(value, Iterator) and type(value).__module__ in ("builtins", "itertools"):
        yield _Iterator(path, value)
    elif isinstance(value, torch.nn.Module):
        yield from (_Attributes(path, vars(value)[name]) for name in _REGISTRIES)
    if isinstance(getattr(value, "__dict__", None), dict):
        yield _Attributes(path, vars(value))
    if hasattr(type(value), "__slots__"):
        yield _Slots(path, value)


def _is_library(scope: dict[str, Any]) -> bool:
    """Whether these are the globals of Python's own code or of an installed package."""
    if scope.get("__name__") == "__main__":
        return False
    return bool((scope.get("__file__") or "<frozen").startswith(_LIBRARIES))


def _is_users(cls: type) -> bool:
    home = sys.modules.get(cls.__module__)
    return not home or not _is_library(vars(home))


def _may_hold_model_state(value: object) -> bool:
    """Code also names the objects of libraries, such as an op with its dispatch cache."""
    return isinstance(value, _DATA) or _is_users(value if isinstance(value, type) else type(value))


def _code_of(path: str, value: Any) -> Iterator[tuple[str, object]]:
    """What leads from a value to the functions that may run when it is used."""
    if isinstance(value, _METHODS):
        yield path, value.__self__
        yield path, getattr(value, "__func__", None)
    elif isinstance(value, types.FunctionType):
        yield path, getattr(value, "__wrapped__", None)
    elif isinstance(value, staticmethod | classmethod):
        yield path, value.__func__
    elif isinstance(value, property):
        yield path, value.fget
    elif isinstance(value, functools.partial):
        yield path, (value.func, value.args, value.keywords)
    elif isinstance(value, type):
        kinds = (types.FunctionType, staticmethod, classmethod, property)
        for name, member in vars(value).items():
            if isinstance(member, kinds) and name != "__init__":
                yield f"{path}.{name}", member
    else:
        yield from ((cls.__name__, cls) for cls in type(value).__mro__)


def _variables_of(value: Any, pending: collections.deque[tuple[str, object]]) -> Iterator[_Part]:
    """The variables that a function of the user's names. Adds other leads to `pending`."""
    if not isinstance(value, types.FunctionType):
        return
    code = value.__code__
    if code.co_filename.startswith(_LIBRARIES):
        return
    yield from map(_Cell, code.co_freevars, value.__closure__ or ())
    yield _Attributes(value.__name__, vars(value))
    pending.append((f"{value.__name__}.__defaults__", value.__defaults__))
    pending.append((f"{value.__name__}.__kwdefaults__", value.__kwdefaults__))
    codes = list(_nested_in(code))
    names = sorted({name for code in codes for name in code.co_names})
    # Any of the names may be an attribute of any Python module that another one leads to.
    queue = [("", value.__globals__)]
    queue += [(name, vars(sys.modules[name])) for name in _imports(codes) if name in sys.modules]
    scopes = {id(scope) for _, scope in queue}
    for path, scope in queue:
        if not path or not _is_library(scope):
            yield _Globals(path, scope, names)
        for name in names:
            item = scope.get(name)
            if isinstance(item, types.ModuleType) and id(vars(item)) not in scopes:
                scopes.add(id(vars(item)))
                queue.append((join_path(path, name), vars(item)))
            elif isinstance(item, _METHODS) and isinstance(item.__self__, _RANDOM):
                pending.append((join_path(path, name), item.__self__))


def _nested_in(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _nested_in(constant)


def _imports(codes: list[types.CodeType]) -> list[str]:
    instructions = (step for code in codes for step in dis.get_instructions(code))
    return sorted({step.argval for step in instructions if step.opname == "IMPORT_NAME"})


def _same(old: object, new: object) -> bool:
    """Assigning a value that an attribute has already is no change."""
    if old is new:
        return True
    if type(old) is not type(new):
        return False
    if isinstance(old, tuple) and isinstance(new, tuple):
        return len(old) == len(new) and all(map(_same, old, new))
    if isinstance(old, float):
        return repr(old) == repr(new)  # NaN is itself, and -0.0 is not 0.0.
    return isinstance(old, _PLAIN) and old == new

"""Finds the parts of an object, and the other objects and variables that it leads to."""

import array
import collections
import dis
import enum
import functools
import itertools
import logging
import random
import site
import sys
import sysconfig
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ingle._frontend.compat.modules import REGISTRIES
from ingle._frontend.compat.ops import CustomOpDef, OperatorBase, OpOverloadPacket
from ingle._frontend.effects.mutable_objects import (
    ArrayPart,
    AttributesPart,
    CachePart,
    CellPart,
    ClassPart,
    GlobalsPart,
    ItemsPart,
    IteratorPart,
    ObjectArrayPart,
    Part,
    RandomPart,
    SetPart,
    SlotsPart,
    TensorPart,
)
from ingle._frontend.names import join_path

_OPAQUE = (
    logging.Logger,
    torch.Tensor,
    OperatorBase,
    OpOverloadPacket,
    enum.EnumType,
)
# A model may refer to these, but what changes inside them is not its state.
_OUTSIDE = (
    *(types.ModuleType, types.FunctionType, logging.Logger, torch.Tensor, torch.SymInt),
    *(OperatorBase, OpOverloadPacket, CustomOpDef),
)
# The globals of libraries hold caches and logs, which are no part of a model.
_LIBRARIES = (
    "<frozen",
    *site.getsitepackages(),
    site.getusersitepackages(),
    sysconfig.get_path("stdlib"),
    str(Path(torch.__file__).parent),
    str(Path(__file__).parents[1]),
)
_RANDOM = (random.Random, np.random.RandomState)
_CACHED = type(functools.cache(len))
_SEQUENCES = (list, bytearray, array.array, collections.deque)
_DATA = (
    *(*_SEQUENCES, dict, set, types.SimpleNamespace, Iterator),
    *(np.ndarray, np.random.Generator, *_RANDOM, torch.Tensor, torch.nn.Module, _CACHED),
)
_PLAIN_VARIABLES = (
    *(dict, collections.OrderedDict, collections.defaultdict, list),
    *(itertools.count, itertools.cycle, _CACHED),
)
_METHODS = (types.MethodType, types.BuiltinMethodType)


def parts_of(path: str, value: Any) -> Iterator[Part]:
    if isinstance(value, torch.Tensor) and value.layout == torch.strided:
        yield TensorPart(path, value)
    if isinstance(value, _OUTSIDE):
        return
    if isinstance(value, _CACHED):
        yield CachePart(path, value)
        return
    if isinstance(value, type):
        # An enum fills its tables as it is used.
        is_own = _is_users(value) and not issubclass(value, enum.Enum)
        if is_own or issubclass(value, torch.nn.Module):
            yield ClassPart(path, value)
        return

    if isinstance(value, _SEQUENCES):
        yield Part(path, value)
    elif isinstance(value, dict):
        yield ItemsPart(path, value)
    elif isinstance(value, set):
        yield SetPart(path, value)
    elif isinstance(value, np.ndarray) and value.flags.writeable:
        if value.dtype == object:
            yield ObjectArrayPart(path, value)
        elif not value.dtype.hasobject:
            yield ArrayPart(path, value)
    elif isinstance(value, _RANDOM) and not isinstance(value, random.SystemRandom):
        yield RandomPart(path, value)
    elif isinstance(value, np.random.Generator):
        yield RandomPart(path, value.bit_generator)
    elif isinstance(value, Iterator) and type(value).__module__ in ("builtins", "itertools"):
        yield IteratorPart(path, value)
    elif isinstance(value, torch.nn.Module):
        yield from (AttributesPart(path, vars(value)[name]) for name in REGISTRIES)
    if isinstance(getattr(value, "__dict__", None), dict):
        yield AttributesPart(path, vars(value))
    if hasattr(type(value), "__slots__"):
        yield SlotsPart(path, value)


def _is_library(scope: dict[str, Any]) -> bool:
    """Whether these are the globals of Python's own code or of an installed package."""
    if scope.get("__name__") == "__main__":
        return False
    return bool((scope.get("__file__") or "<frozen").startswith(_LIBRARIES))


def _is_users(cls: type) -> bool:
    home = sys.modules.get(cls.__module__)
    return not home or not _is_library(vars(home))


def may_hold_model_state(value: object) -> bool:
    """Code also names the objects of libraries, such as an op with its dispatch cache."""
    return isinstance(value, _DATA) or _is_users(value if isinstance(value, type) else type(value))


def code_of(path: str, value: Any) -> Iterator[tuple[str, object]]:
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
        kinds = (types.FunctionType, staticmethod, classmethod, property, _CACHED)
        for name, member in vars(value).items():
            if isinstance(member, kinds) and name != "__init__":
                yield f"{path}.{name}", member
    else:
        yield from ((cls.__name__, cls) for cls in type(value).__mro__)


def variables_of(value: Any, pending: collections.deque[tuple[str, object]]) -> Iterator[Part]:
    """The variables that a function of the user's names. Adds its other referents to `pending`."""
    if not isinstance(value, types.FunctionType):
        return
    code = value.__code__
    if code.co_filename.startswith(_LIBRARIES):
        return
    yield from map(CellPart, code.co_freevars, value.__closure__ or ())
    yield AttributesPart(value.__name__, vars(value))
    pending.append((f"{value.__name__}.__defaults__", value.__defaults__))
    pending.append((f"{value.__name__}.__kwdefaults__", value.__kwdefaults__))
    names, imports = _find_names(code)
    # Any of the names may be an attribute of any Python module that another one leads to.
    queue = [("", value.__globals__)]
    queue += [(name, vars(sys.modules[name])) for name in imports if name in sys.modules]
    scopes = {id(scope) for _, scope in queue}
    for path, scope in queue:
        if not path or not _is_library(scope):
            yield GlobalsPart(path, scope, names)
        for name in names:
            item = scope.get(name)
            if isinstance(item, types.ModuleType) and id(vars(item)) not in scopes:
                scopes.add(id(vars(item)))
                queue.append((join_path(path, name), vars(item)))
            elif isinstance(item, _METHODS) and isinstance(item.__self__, _RANDOM):
                pending.append((join_path(path, name), item.__self__))


def variables_in(frame: types.FrameType, with_closure: bool) -> Iterator[tuple[str, object]]:
    """The caches, counters and generators that running code names, and the objects on the way."""
    code = frame.f_code
    queue: list[tuple[str, Any, tuple[str, ...]]] = [("", frame.f_globals, code.co_names)]
    if with_closure and code.co_freevars:
        queue.append(("", dict(frame.f_locals), code.co_freevars))
    seen = {id(torch), id(sys)}
    for path, scope, names in queue:
        for name in filter(scope.__contains__, names):
            item, item_path = scope[name], join_path(path, name)
            if type(item) in _METHODS:
                item, item_path = item.__self__, path or name
            kind = type(item)
            if kind in _PLAIN_VARIABLES or issubclass(kind, (*_RANDOM, np.random.Generator)):
                yield item_path, item
            elif kind.__dictoffset__ and id(item) not in seen and not issubclass(kind, _OPAQUE):
                seen.add(id(item))
                queue.append((item_path, _attributes_of(item), code.co_names))
                if not issubclass(kind, types.ModuleType):
                    yield item_path, item


def shallow_parts_of(path: str, value: Any) -> Iterator[Part]:
    """The parts of what `variables_in` finds."""
    kind = type(value)
    if kind in _PLAIN_VARIABLES or issubclass(kind, (*_RANDOM, np.random.Generator)):
        yield from parts_of(path, value)
    elif issubclass(kind, type):
        yield ClassPart(path, value)
    else:
        yield AttributesPart(path, _attributes_of(value))


def _attributes_of(value: Any) -> Any:
    """A proxy may run code of its own for `vars`."""
    base: Any = type if issubclass(type(value), type) else object
    try:
        return base.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}


def _nested_in(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _nested_in(constant)


@functools.lru_cache(maxsize=4096)
def _find_names(function: types.CodeType) -> tuple[list[str], list[str]]:
    """All the names in a function, and the modules that it imports. Each snapshot asks again."""
    codes = list(_nested_in(function))
    instructions = (step for code in codes for step in dis.get_instructions(code))
    imports = {step.argval for step in instructions if step.opname == "IMPORT_NAME"}
    return sorted({name for code in codes for name in code.co_names}), sorted(imports)

"""Takes dataclasses and PyTorch's registered pytree classes apart, and puts them together again.

A stored model names such a class, but never imports it. Where the class is not loaded, a stand-in
holds the same children.
"""

import dataclasses
import sys
import types
import weakref
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

from ingle._errors import Error


class Parts(NamedTuple):
    # By an attribute's name, or else by position.
    children: dict[Any, Any]
    # What else a pytree class needs to be put together.
    context: Any = None


class PytreeRule(Protocol):
    def take_apart(self, value: Any) -> tuple[dict[Any, Any], Any]: ...

    def put_together(self, children: list[Any], context: Any) -> Any: ...


# This package cannot import torch, so it is told how to reach PyTorch's registry.
_registries: list[Callable[[type], PytreeRule | None]] = []
# Those that this process has described. A class that a function defines is nowhere else.
_described: weakref.WeakValueDictionary[str, type] = weakref.WeakValueDictionary()


def add_registry(find_rule: Callable[[type], PytreeRule | None]) -> None:
    _registries.append(find_rule)


def _find_rule(cls: type) -> PytreeRule | None:
    return next(filter(None, (find_rule(cls) for find_rule in _registries)), None)


def is_object(value: object) -> bool:
    """A class that is also a dict, a tuple or a list counts as that."""
    return not isinstance(value, Mapping | tuple | list) and _can_take_apart(type(value))


def _can_take_apart(cls: type) -> bool:
    return dataclasses.is_dataclass(cls) or _find_rule(cls) is not None


def take_apart(value: Any) -> Parts:
    if dataclasses.is_dataclass(value):
        names = (field.name for field in dataclasses.fields(value))
        fields = {name: getattr(value, name) for name in names if hasattr(value, name)}
        # `__post_init__` may have set other attributes.
        return Parts(fields | getattr(value, "__dict__", {}))
    rule = _find_rule(type(value))
    assert rule
    try:
        return Parts(*rule.take_apart(value))
    except Exception as error:
        raise Error(f"cannot flatten a {type(value).__name__}: {error!r}") from error


def put_together(cls: type, parts: Parts) -> Any:
    if dataclasses.is_dataclass(cls):
        # The children have been through `__init__` already.
        value = object.__new__(cls)
        for name, child in parts.children.items():
            object.__setattr__(value, name, child)
        return value
    rule = _find_rule(cls)
    assert rule
    try:
        return rule.put_together(list(parts.children.values()), parts.context)
    except Exception as error:
        raise Error(f"cannot unflatten a {cls.__name__}: {error!r}") from error


def make_stand_in(children: dict[Any, Any]) -> Any:
    if all(isinstance(key, str) for key in children):
        return types.SimpleNamespace(**children)
    return tuple(children.values())


def read_stand_in(value: Any) -> dict[Any, Any] | None:
    """The children of what `make_stand_in` gives, or of a dict or a list in its place."""
    if isinstance(value, types.SimpleNamespace):
        return vars(value)
    if isinstance(value, tuple | list):
        return dict(enumerate(value))
    return dict(value) if isinstance(value, Mapping) else None


def name_class(cls: type) -> str:
    """A name for `find_class`."""
    name = f"{cls.__module__}:{cls.__qualname__}"
    _described[name] = cls
    return name


def shorten_name(name: str) -> str:
    return name.replace(":", ".").rpartition(".")[2]


def find_class(name: str, keys: list[Any]) -> type | None:
    """The loaded class of this name, if children with these keys still make one."""
    module, _, path = name.partition(":")
    found: Any = _described.get(name)
    if found is None:
        found = sys.modules.get(module)
        for part in path.split("."):
            found = getattr(found, "__dict__", {}).get(part)
    if not (isinstance(found, type) and _can_take_apart(found)):
        return None
    fields = dataclasses.fields(found) if dataclasses.is_dataclass(found) else ()
    return found if all(field.name in keys for field in fields if field.init) else None

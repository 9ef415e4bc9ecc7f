"""Turns nested Python values into trees that JSON can hold, and back.

Each tensor becomes its index in a flat list, so `(x, {"n": 2})` is

    {"tuple": [{"tensor": 0}, {"dict": [[{"str": "n"}, {"int": 2}]]}]}
"""

import collections
import copy
import dataclasses
import functools
import sys
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np

from ingle._errors import Error

MAX_DEPTH = 100

Tree = dict[str, Any]
TensorTest = Callable[[Any], bool]


@dataclasses.dataclass(frozen=True)
class Scalar:
    """Stands for an argument or result that is an int, float or bool of the run, not a constant.

    It counts as a tensor, since the library has it as one of rank 0.
    """

    kind: type[int] | type[float] | type[bool]


class Record(dict[Any, Any]):
    """What a dict subclass comes back as: its items are also attributes and positions."""

    # Stored pickles of results name the class by this module.
    __module__ = "ingle._structure"

    def __getattr__(self, name: str) -> Any:
        if name in self:
            return self[name]
        raise AttributeError(f"the result has no {name!r}, only {list(self)}")

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice) or (isinstance(key, int) and key not in self):
            return tuple(self.values())[key]
        return super().__getitem__(key)


def is_tensor(value: object) -> bool:
    """Whether `value` is a NumPy array or a torch tensor."""
    torch = sys.modules.get("torch")
    return isinstance(value, np.ndarray) or (torch is not None and isinstance(value, torch.Tensor))


def flatten(value: object, name: str, is_leaf: TensorTest = is_tensor) -> list[tuple[str, Any]]:
    """The tensors in `value`, depth first, with names such as `name.0` and `name.logits`.

    Where `name` is empty, they are `0` and `logits`.
    """
    describer = Describer(is_leaf)
    describer.describe(value, name)
    return describer.tensors


def find_leaves(value: object, name: str) -> list[tuple[str, Any]]:
    """As `flatten`, but with all that is no container."""
    return flatten(value, name, lambda item: not isinstance(item, Mapping | tuple | list))


def map_leaves(value: Any, function: Callable[[Any], Any]) -> Any:
    """Copies a structure, and applies `function` to all but its containers, depth first."""
    if isinstance(value, Mapping):
        result = copy.copy(value) if isinstance(value, MutableMapping) else {}
        for key, item in value.items():
            result[key] = map_leaves(item, function)
        return result
    if isinstance(value, tuple | list):
        items = [map_leaves(item, function) for item in value]
        # A torch.Size holds only ints.
        kind = tuple if type(value).__name__ == "Size" else type(value)
        return getattr(value, "_make", kind)(items)
    return function(value)


def child_name(name: str, key: object) -> str:
    return f"{name}.{key}" if name else str(key)


def field_names(value: object) -> list[str] | None:
    """The fields of a namedtuple, or of a struct sequence such as torch.max returns."""
    fields = getattr(value, "_fields", None) or getattr(value, "__match_args__", None)
    return list(fields) if fields else None


def describe_constant(value: object) -> Tree | None:
    """Equal descriptions mean the same constant: 1, 1.0 and True differ, as do 0.0 and -0.0."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None:
        return {"none": None}
    if isinstance(value, bool):
        return {"bool": value}
    if isinstance(value, int):
        return {"int": int(value)}
    if isinstance(value, float):
        return {"float": repr(float(value))}
    if isinstance(value, str):
        return {"str": value}
    return None


class Describer:
    """Turns values into trees, and numbers their tensors as it meets them."""

    def __init__(self, is_leaf: TensorTest) -> None:
        self._is_leaf = is_leaf
        self.tensors: list[tuple[str, Any]] = []

    def describe(self, value: Any, name: str, depth: int = 0) -> Tree:
        if depth > MAX_DEPTH:
            raise Error(f"'{name[:40]}...' is nested more than {MAX_DEPTH} deep, or holds itself")
        if isinstance(value, Scalar):
            self.tensors.append((name, value))
            return {"tensor": len(self.tensors) - 1, "scalar": value.kind.__name__}
        if self._is_leaf(value):
            self.tensors.append((name, value))
            return {"tensor": len(self.tensors) - 1}
        if constant := describe_constant(value):
            return constant
        if isinstance(value, Mapping):
            return self._describe_mapping(value, name, depth)
        if isinstance(value, tuple | list):
            fields = field_names(value)
            keys: Sequence[object] = fields or range(len(value))
            items = [
                self.describe(item, child_name(name, key), depth + 1)
                for key, item in zip(keys, value, strict=True)
            ]
            if fields:
                return {"tuple": items, "name": type(value).__name__, "fields": fields}
            return {"list" if isinstance(value, list) else "tuple": items}
        advice = "use tensors, numbers, strings and None, in tuples, lists and dicts"
        if type(value).__module__ == "transformers.cache_utils":
            advice = "call the module with use_cache=False"
        raise Error(
            f"'{name}' is a {type(value).__name__}, which a compiled model cannot take or return; "
            + advice
        )

    def _describe_mapping(self, value: Mapping[Any, Any], name: str, depth: int) -> Tree:
        items = []
        for key, item in value.items():
            constant = describe_constant(key)
            if constant is None:
                raise Error(f"'{name}' has the key {key!r}; use strings or numbers as keys")
            items.append([constant, self.describe(item, child_name(name, key), depth + 1)])
        if type(value) is dict:
            return {"dict": items}
        # A ModelOutput leaves its None fields out of the dict, but keeps them as attributes.
        fields: Sequence[Any] = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
        return {"dict": items, "record": [f.name for f in fields if f.name not in value]}


def sequence_items(tree: Tree) -> list[Tree] | None:
    items: list[Tree] | None = tree.get("tuple", tree.get("list"))
    return items


def find_tensor_nodes(tree: Tree) -> list[Tree]:
    if "tensor" in tree:
        return [tree]
    children = sequence_items(tree) or [item for _, item in tree.get("dict", ())]
    return [leaf for child in children for leaf in find_tensor_nodes(child)]


@functools.cache
def _namedtuple_class(name: str, fields: tuple[str, ...]) -> Any:
    return collections.namedtuple(name, fields, rename=True)


def build(tree: Tree, tensors: Sequence[Any]) -> Any:
    if "tensor" in tree:
        tensor = tensors[tree["tensor"]]
        return tensor.item() if "scalar" in tree else tensor
    if (children := sequence_items(tree)) is not None:
        items = [build(child, tensors) for child in children]
        if "fields" in tree:
            return _namedtuple_class(tree["name"], tuple(tree["fields"]))(*items)
        return items if "list" in tree else tuple(items)
    if "dict" in tree:
        entries = {build(key, ()): build(item, tensors) for key, item in tree["dict"]}
        if "record" not in tree:
            return entries
        record = Record(entries)
        vars(record).update(dict.fromkeys(tree["record"]))
        return record
    [(kind, constant)] = tree.items()
    return float(constant) if kind == "float" else constant

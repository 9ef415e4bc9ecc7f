"""Turns nested Python values into trees that JSON can hold, and back.

Each tensor becomes its index in a flat list, so `(x, {"n": 2})` is

    {"tuple": [{"tensor": 0}, {"dict": [[{"str": "n"}, {"int": 2}]]}]}
"""

import collections
import contextlib
import copy
import dataclasses
import functools
import sys
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np

from ingle._errors import Error
from ingle._model.structure import objects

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
    return flatten(value, name, lambda item: not _is_container(item))


def _is_container(value: object) -> bool:
    return isinstance(value, Mapping | tuple | list) or _is_object(value)


def _is_object(value: object) -> bool:
    return not (isinstance(value, Scalar) or is_tensor(value)) and objects.is_object(value)


def find_children(value: Any) -> dict[Any, Any] | None:
    """What a container holds, by key, position or attribute. None for anything else."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, tuple | list):
        return dict(enumerate(value))
    return objects.take_apart(value).children if _is_object(value) else None


def map_leaves(value: Any, function: Callable[[Any], Any]) -> Any:
    """Copies a structure, and applies `function` to all but its containers, depth first."""
    if isinstance(value, Mapping):
        return _copy_mapping(
            value, {key: map_leaves(item, function) for key, item in value.items()}
        )
    if isinstance(value, tuple | list):
        items = [map_leaves(item, function) for item in value]
        # A torch.Size holds only ints.
        kind: Any = tuple if type(value).__name__ == "Size" else type(value)
        try:
            return getattr(value, "_make", kind)(items)
        except TypeError:  # Its constructor takes other arguments.
            return tuple.__new__(kind, items) if isinstance(value, tuple) else items
    if _is_object(value):
        parts = objects.take_apart(value)
        children = map_leaves(parts.children, function)
        return objects.put_together(type(value), parts._replace(children=children))
    return function(value)


def _copy_mapping(value: Mapping[Any, Any], items: dict[Any, Any]) -> Any:
    """One that is frozen becomes a plain dict."""
    if isinstance(value, MutableMapping):
        with contextlib.suppress(Exception):
            result = copy.copy(value)
            for key, item in items.items():
                result[key] = item
            return result
    return items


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
        # The tree of each dict, in the order that they are met.
        self.dicts: list[Tree] = []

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
            tree: Tree = {}
            self.dicts.append(tree)
            tree.update(self._describe_mapping(value, name, depth))
            return tree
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
        if _is_object(value):
            return self._describe_object(value, name, depth)
        advice = (
            "use tensors, numbers, strings and None, in tuples, lists, dicts, dataclasses and "
            "registered pytree classes"
        )
        if type(value).__module__ == "transformers.cache_utils":
            advice = "call the module with use_cache=False"
        raise Error(
            f"'{name}' is a {type(value).__name__}, which a compiled model cannot take or return; "
            + advice
        )

    def _describe_object(self, value: Any, name: str, depth: int) -> Tree:
        children, context = objects.take_apart(value)
        items = self.describe_items(children, name, depth)
        tree = {"object": items, "class": objects.name_class(type(value))}
        if context is None:
            return tree
        return tree | {"context": describe_context(context, name)}

    def describe_items(self, value: Mapping[Any, Any], name: str, depth: int = 0) -> list[Any]:
        items = []
        for key, item in value.items():
            constant = describe_constant(key)
            if constant is None:
                raise Error(f"'{name}' has the key {key!r}; use strings or numbers as keys")
            items.append([constant, self.describe(item, child_name(name, key), depth + 1)])
        return items

    def _describe_mapping(self, value: Mapping[Any, Any], name: str, depth: int) -> Tree:
        items = self.describe_items(value, name, depth)
        if type(value) is dict:
            return {"dict": items}
        # A ModelOutput leaves its None fields out of the dict, but keeps them as attributes.
        fields: Sequence[Any] = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
        return {"dict": items, "record": [f.name for f in fields if f.name not in value]}


def describe_context(context: Any, name: str) -> Tree:
    """What a pytree class has beside its children is compiled in, so it holds no tensor."""
    return Describer(lambda _: False).describe(context, f"the pytree context of {name}")


def sequence_items(tree: Tree) -> list[Tree] | None:
    items: list[Tree] | None = tree.get("tuple", tree.get("list"))
    return items


def read_children(tree: Tree) -> dict[Any, Tree]:
    """The trees of what a container holds, by key, position or field."""
    if (items := sequence_items(tree)) is not None:
        return dict(zip(tree.get("fields", range(len(items))), items, strict=True))
    pairs: Any = tree.get("dict", tree.get("object", ()))
    return {build(key, ()): item for key, item in pairs}


def find_nodes(tree: Tree, name: str = "") -> Iterator[tuple[str, Tree]]:
    """A tree and all those in it, with the names that `flatten` gives."""
    yield name, tree
    for key, child in read_children(tree).items():
        yield from find_nodes(child, child_name(name, key))


def find_tensor_nodes(tree: Tree) -> list[Tree]:
    return [node for _, node in find_nodes(tree) if "tensor" in node]


def find_classes(tree: Tree) -> dict[str, type]:
    """Those of a tree's classes that are loaded, for `build`."""
    nodes = (node for _, node in find_nodes(tree) if "object" in node)
    found = {n["class"]: objects.find_class(n["class"], list(read_children(n))) for n in nodes}
    return {name: cls for name, cls in found.items() if cls}


@functools.cache
def _namedtuple_class(name: str, fields: tuple[str, ...]) -> Any:
    return collections.namedtuple(name, fields, rename=True)


def build(tree: Tree, tensors: Sequence[Any], classes: Mapping[str, type] | None = None) -> Any:
    if "tensor" in tree:
        tensor = tensors[tree["tensor"]]
        return tensor.item() if "scalar" in tree else tensor
    if (children := sequence_items(tree)) is not None:
        items = [build(child, tensors, classes) for child in children]
        if "fields" in tree:
            return _namedtuple_class(tree["name"], tuple(tree["fields"]))(*items)
        return items if "list" in tree else tuple(items)
    if "dict" in tree:
        entries = {build(key, ()): build(item, tensors, classes) for key, item in tree["dict"]}
        if "record" not in tree:
            return entries
        record = Record(entries)
        vars(record).update(dict.fromkeys(tree["record"]))
        return record
    if "object" in tree:
        entries = build({"dict": tree["object"]}, tensors, classes)
        context = build(tree["context"], ()) if "context" in tree else None
        if cls := (classes or {}).get(tree["class"]):
            return objects.put_together(cls, objects.Parts(entries, context))
        return objects.make_stand_in(entries)
    [(kind, constant)] = tree.items()
    return float(constant) if kind == "float" else constant

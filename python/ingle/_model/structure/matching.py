"""Matches the arguments of a call with the trees of the example's."""

from collections.abc import Collection, Mapping, MutableMapping
from typing import Any

import numpy as np

from ingle._errors import Error
from ingle._model.cuda import is_cuda_array
from ingle._model.structure import objects
from ingle._model.structure.trees import (
    Tree,
    build,
    child_name,
    describe_constant,
    describe_context,
    field_names,
    is_tensor,
    read_children,
    sequence_items,
)

RECOMPILE = "compile it again with such arguments"

# For each kind of scalar, the Python types that it takes and its dtype in the library.
SCALARS: dict[str, tuple[tuple[type, ...], str]] = {
    "bool": ((bool,), "bool"),
    "int": ((int,), "int64"),
    "float": ((int, float), "float64"),
}


def convert_scalar(value: object, kind: str) -> np.ndarray[Any, Any] | None:
    """A Python or NumPy number as an array of rank 0, or None if it is not of this kind.

    As in TorchScript, a bool serves as an int, and both as a float.
    """
    accepted, dtype = SCALARS[kind]
    if isinstance(value, np.generic):
        value = value.item()
    try:
        return np.array(value, dtype) if isinstance(value, accepted) else None
    except OverflowError:
        return None


class Inputs(list[Any]):
    """What a call gives for each input. `ordered` names the dicts whose order matters."""

    def __init__(self, count: int, ordered: Collection[str], allows_added_keys: bool) -> None:
        super().__init__([None] * count)
        self._ordered, self._allows_added_keys = ordered, allows_added_keys
        # The name of each dict by its id, and whether the method changes it.
        self._dicts: dict[int, tuple[str, bool]] = {}
        # The dicts that the method changes, each with its tree's "update".
        self.updated: list[tuple[Any, Tree]] = []

    def match(self, tree: Tree, value: Any, name: str) -> None:
        """Takes the tensors of `value`, if all else in it is as `tree` says."""
        if kind := tree.get("scalar"):
            self[tree["tensor"]] = convert_scalar(value, kind)
            if self[tree["tensor"]] is None:
                raise _mismatch(name, "an int of 64 bits" if kind == "int" else f"a {kind}", value)
        elif "tensor" in tree:
            if not (is_tensor(value) or isinstance(value, np.generic) or is_cuda_array(value)):
                raise _mismatch(name, "a tensor", value)
            self[tree["tensor"]] = value
        elif (items := sequence_items(tree)) is not None:
            if not isinstance(value, tuple | list) or len(value) != len(items):
                raise _mismatch(name, f"a sequence of length {len(items)}", value)
            fields = tree.get("fields")
            if fields and field_names(value) not in (None, fields):
                raise _mismatch(name, f"a tuple with the fields {fields}", value)
            for key, item, child in zip(fields or range(len(items)), items, value, strict=True):
                self.match(item, child, child_name(name, key))
        elif "dict" in tree:
            self._match_dict(tree, value, name)
        elif "object" in tree:
            self._match_object(tree, value, name)
        elif describe_constant(value) != tree:
            raise _mismatch(name, repr(build(tree, ())), value)

    def _match_dict(self, tree: Tree, value: Any, name: str) -> None:
        entries = read_children(tree)
        choices = [list(entries)]
        if self._allows_added_keys and "update" in tree:
            choices.append(list(entries | read_children(tree["update"]["assigned"])))
        if not isinstance(value, Mapping) or set(value) not in map(set, choices):
            raise _mismatch(name, f"a dict with the keys {list(entries)}", value)
        if name in self._ordered and list(value) not in choices:
            raise Error(
                f"argument '{name}' has its keys in the order {list(value)}, but the module "
                f"iterates over it, and was compiled for the order {list(entries)}"
            )
        if is_updated := "update" in tree:
            if not isinstance(value, MutableMapping):
                raise Error(f"argument '{name}' is read-only, but the method changes it")
            self.updated.append((value, tree["update"]))
        first, was_updated = self._dicts.setdefault(id(value), (name, is_updated))
        if first != name and (is_updated or was_updated):
            raise Error(
                f"arguments '{first}' and '{name}' are the same dict, which the method changes; "
                "it was compiled for two, so pass a copy"
            )
        for key, item in entries.items():
            self.match(item, value[key], child_name(name, key))

    def _match_object(self, tree: Tree, value: Any, name: str) -> None:
        entries, cls = read_children(tree), objects.shorten_name(tree["class"])
        children = objects.read_stand_in(value)
        # The module that defines a class has another name when it is run as a script.
        if objects.is_object(value) and type(value).__name__ == cls:
            children, context = objects.take_apart(value)
            wanted = tree.get("context", {"none": None})
            if describe_context(context, name) != wanted:
                raise _mismatch(f"the pytree context of {name}", repr(build(wanted, ())), context)
        if children is None or children.keys() != entries.keys():
            raise _mismatch(name, f"a {cls} with {list(entries)}", value)
        for key, item in entries.items():
            self.match(item, children[key], child_name(name, key))


def _mismatch(name: str, expected: str, value: Any) -> Error:
    if is_tensor(value):
        came = "a tensor"
    elif isinstance(value, Mapping):
        came = f"a dict with the keys {list(value)}"
    elif isinstance(value, tuple | list):
        fields = field_names(value)
        came = f"a {type(value).__name__} "
        came += f"with the fields {fields}" if fields else f"of length {len(value)}"
    elif objects.is_object(value):
        came = f"a {type(value).__name__} with {list(objects.take_apart(value).children)}"
    elif isinstance(value, int) and value.bit_length() > 256:
        came = f"an int of {value.bit_length()} bits"  # Python refuses to print a long one.
    else:
        came = repr(value) if describe_constant(value) else f"a {type(value).__name__}"
    return Error(
        f"argument '{name}' is {came}, but the model was compiled for {expected}; {RECOMPILE}"
    )

"""Binds the arguments of a call to a method's inputs, as its metadata says."""

import dataclasses
import inspect
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ingle._errors import Error
from ingle._model.cuda import is_cuda_array
from ingle._model.structure.metadata import VERSIONS, Demands, StateNames, name_positional
from ingle._model.structure.trees import (
    Tree,
    build,
    child_name,
    describe_constant,
    field_names,
    find_tensor_nodes,
    flatten,
    is_tensor,
    sequence_items,
)

Parameter = inspect.Parameter

_RECOMPILE = "compile it again with such arguments"

# For each kind of scalar, the Python types that it takes and its dtype in the library.
_SCALARS: dict[str, tuple[tuple[type, ...], str]] = {
    "bool": ((bool,), "bool"),
    "int": ((int,), "int64"),
    "float": ((int, float), "float64"),
}


def convert_scalar(value: object, kind: str) -> np.ndarray[Any, Any] | None:
    """A Python or NumPy number as an array of rank 0, or None if it is not of this kind.

    As in TorchScript, a bool serves as an int, and both as a float.
    """
    accepted, dtype = _SCALARS[kind]
    if isinstance(value, np.generic):
        value = value.item()
    try:
        return np.array(value, dtype) if isinstance(value, accepted) else None
    except OverflowError:
        return None


class CallStructure:
    """Binds the calls of one method as its metadata says."""

    def __init__(self, metadata: str, input_count: int, output_count: int) -> None:
        self._input_count = input_count
        self._signature: inspect.Signature | None = None
        self.scalar_inputs: set[int] = set()
        self.scalar_outputs: list[int] = []
        self.state = StateNames()
        self._demands: Demands | None = None
        # The parameters whose keywords are no identifiers, by those keywords.
        self._renamed: dict[str, str] = {}
        # If the first parameters are just the inputs, in order: the keyword of each, or None.
        self._keywords: list[Any] | None = None if metadata else [None] * input_count
        outputs = [{"tensor": i} for i in range(output_count)]
        self._result: Tree = outputs[0] if output_count == 1 else {"tuple": outputs}
        if not metadata:
            return
        try:
            description = json.loads(metadata)
            if description["version"] not in VERSIONS:
                raise Error(
                    f"its metadata has version {description['version']}, but this Ingle reads "
                    f"versions up to {VERSIONS[-1]}; upgrade Ingle or compile the model again"
                )
            parameters = description["parameters"]
            self._values = {p["name"]: p["value"] for p in parameters if "value" in p}
            self._required = [p["name"] for p in parameters if p["required"]]
            self._signature = inspect.Signature([_read_parameter(p) for p in parameters])
            self._renamed = {p["keyword"]: p["name"] for p in parameters if "keyword" in p}
            self._positional = name_positional(self._signature)
            self._result = description["result"]
            self._defaults = {
                p["name"]: build(p["default"], ()) for p in parameters if "default" in p
            }
            leaves = [leaf for tree in self._values.values() for leaf in find_tensor_nodes(tree)]
            if sorted(leaf["tensor"] for leaf in leaves) != list(range(input_count)):
                raise ValueError(f"it does not cover the {input_count} inputs")
            self.scalar_inputs = {leaf["tensor"] for leaf in leaves if "scalar" in leaf}
            self.scalar_outputs = [
                leaf["tensor"] for leaf in find_tensor_nodes(self._result) if "scalar" in leaf
            ]
            if unknown := {leaf.get("scalar", "int") for leaf in leaves} - _SCALARS.keys():
                raise ValueError(f"it has scalars of the unknown kinds {unknown}")
            if state := description.get("state"):
                tied = [list(map(str, names)) for names in state["tied"]]
                self.state = StateNames(list(map(str, state["scalars"])), tied)
            if "demands" in description:
                self._demands = _read_demands(description["demands"], input_count)
            self.build_result(list(np.zeros(output_count)))
            self._keywords = self._find_keywords(self._signature)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise Error(f"its metadata is malformed: {error!r}") from None

    def _find_keywords(self, signature: inspect.Signature) -> list[str | None] | None:
        trees: list[Tree | None] = []
        keywords: list[str | None] = []
        named = set()
        keyword_of = {name: keyword for keyword, name in self._renamed.items()}
        for name, parameter in signature.parameters.items():
            if len(trees) >= self._input_count or parameter.kind > Parameter.VAR_POSITIONAL:
                break
            tree = self._values.get(name)
            is_variadic = parameter.kind == Parameter.VAR_POSITIONAL
            items = (sequence_items(tree or {}) or []) if is_variadic else [tree]
            trees += items
            has_keyword = parameter.kind == Parameter.POSITIONAL_OR_KEYWORD
            keywords += [keyword_of.get(name, name) if has_keyword else None] * len(items)
            named.add(name)
        are_inputs = trees == [{"tensor": index} for index in range(self._input_count)]
        is_enough = named.issuperset(self._required) and not self._defaults
        return keywords if are_inputs and is_enough else None

    def bind_tensors(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> tuple[Any, ...]:
        """What `bind` gives if all of these are tensors, but quickly. Empty if only it can tell."""
        if self._keywords is None or len(args) + len(kwargs) != self._input_count:
            return ()
        inputs = (*args, *map(kwargs.get, self._keywords[len(args) :])) if kwargs else args
        if self._demands:
            try:
                self._check_demands(self._demands, inputs)
            except (Error, AttributeError, TypeError):
                return ()
        return inputs

    def bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        """What the call gives for each input. Refuses arguments unlike those compiled for."""
        if self._signature is None:
            if kwargs:
                raise Error(f"got the keyword {next(iter(kwargs))!r}; pass the inputs by position")
            return list(args)
        for keyword, name in self._renamed.items():
            if name in kwargs:
                raise Error(f"got the keyword {name!r}, but the input's name is {keyword!r}")
        if self._renamed:
            kwargs = {self._renamed.get(keyword, keyword): v for keyword, v in kwargs.items()}
        try:
            # Binding takes a tenth of a small model's call.
            if kwargs or len(args) > len(self._positional):
                given: dict[str, Any] = self._signature.bind_partial(*args, **kwargs).arguments
            else:
                given = dict(zip(self._positional, args, strict=False))
        except TypeError as error:
            raise Error(f"{error}; the parameters are {self._signature}") from None
        for name in self._required:
            if name not in given:
                raise Error(f"argument '{name}' is missing; the model was compiled with it")
        inputs: list[Any] = [None] * self._input_count
        ordered = self._demands.ordered if self._demands else ()
        for name, value in (self._defaults | given).items():
            if name not in self._values:
                raise Error(f"the model was compiled without argument '{name}'; {_RECOMPILE}")
            _match(self._values[name], value, name, inputs, ordered)
        if self._demands:
            self._check_demands(self._demands, inputs)
        return inputs

    def _check_demands(self, demands: Demands, inputs: Sequence[Any]) -> None:
        for index in (i for i in demands.contiguous if not _is_contiguous(inputs[i])):
            raise Error(
                f"argument '{self._name_input(index)}' is not contiguous, and what the module does "
                "depends on its strides; pass a contiguous copy"
            )
        for index in (i for i in demands.unshifted if getattr(inputs[i], "storage_offset", int)()):
            raise Error(
                f"argument '{self._name_input(index)}' starts in the middle of its memory, and "
                "what the module does depends on that; pass a .clone() of it"
            )
        for group in demands.distinct:
            seen: dict[int, int] = {}
            for index in group:
                if (first := seen.setdefault(id(inputs[index]), index)) != index:
                    raise Error(
                        f"arguments '{self._name_input(first)}' and '{self._name_input(index)}' "
                        "are the same object, which the module tests for; it was compiled for two "
                        "tensors, so pass a copy, or compile a method that takes the tensor once"
                    )

    def _name_input(self, index: int) -> str:
        marks = [np.zeros(()) for _ in range(self._input_count)]
        values = {name: build(tree, marks) for name, tree in self._values.items()}
        return next((n for n, leaf in flatten(values, "") if leaf is marks[index]), str(index))

    def build_result(self, outputs: Sequence[Any]) -> Any:
        return build(self._result, outputs)


def _read_parameter(description: Tree) -> Parameter:
    return Parameter(description["name"], getattr(Parameter, description["kind"].upper()))


def _read_demands(description: Tree, input_count: int) -> Demands:
    demands = Demands(*(list(description[field.name]) for field in dataclasses.fields(Demands)))
    for indices in (demands.contiguous, demands.unshifted, *demands.distinct):
        if not all(type(index) is int and 0 <= index < input_count for index in indices):
            raise ValueError(f"it has demands on {indices}, which are not all inputs")
    return demands


def _is_contiguous(tensor: Any) -> bool:
    if hasattr(tensor, "flags"):
        return bool(tensor.flags.c_contiguous)
    # The runtime takes no sparse tensor, and says so.
    is_strided = str(getattr(tensor, "layout", None)) == "torch.strided"
    return not is_strided or bool(tensor.is_contiguous())


def _match(tree: Tree, value: Any, name: str, inputs: list[Any], ordered: Sequence[str]) -> None:
    """Puts the tensors of `value` into `inputs`, if all else in it is as `tree` says."""
    if kind := tree.get("scalar"):
        inputs[tree["tensor"]] = convert_scalar(value, kind)
        if inputs[tree["tensor"]] is None:
            raise _mismatch(name, "an int of 64 bits" if kind == "int" else f"a {kind}", value)
    elif "tensor" in tree:
        if not (is_tensor(value) or isinstance(value, np.generic) or is_cuda_array(value)):
            raise _mismatch(name, "a tensor", value)
        inputs[tree["tensor"]] = value
    elif (items := sequence_items(tree)) is not None:
        if not isinstance(value, tuple | list) or len(value) != len(items):
            raise _mismatch(name, f"a sequence of length {len(items)}", value)
        fields = tree.get("fields")
        if fields and field_names(value) not in (None, fields):
            raise _mismatch(name, f"a tuple with the fields {fields}", value)
        for key, item, child in zip(fields or range(len(items)), items, value, strict=True):
            _match(item, child, child_name(name, key), inputs, ordered)
    elif "dict" in tree:
        entries = {build(key, ()): item for key, item in tree["dict"]}
        if not isinstance(value, Mapping) or value.keys() != entries.keys():
            raise _mismatch(name, f"a dict with the keys {list(entries)}", value)
        if name in ordered and list(value) != list(entries):
            raise Error(
                f"argument '{name}' has its keys in the order {list(value)}, but the module "
                f"iterates over it, and was compiled for the order {list(entries)}"
            )
        for key, item in entries.items():
            _match(item, value[key], child_name(name, key), inputs, ordered)
    elif describe_constant(value) != tree:
        raise _mismatch(name, repr(build(tree, ())), value)


def _mismatch(name: str, expected: str, value: Any) -> Error:
    if is_tensor(value):
        came = "a tensor"
    elif isinstance(value, Mapping):
        came = f"a dict with the keys {list(value)}"
    elif isinstance(value, tuple | list):
        fields = field_names(value)
        came = f"a {type(value).__name__} "
        came += f"with the fields {fields}" if fields else f"of length {len(value)}"
    else:
        came = repr(value) if describe_constant(value) else f"a {type(value).__name__}"
    return Error(
        f"argument '{name}' is {came}, but the model was compiled for {expected}; {_RECOMPILE}"
    )

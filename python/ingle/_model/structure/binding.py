"""Binds the arguments of a call to a method's inputs, as its metadata says."""

import dataclasses
import inspect
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ingle._errors import Error
from ingle._model.structure.matching import RECOMPILE, SCALARS, Inputs
from ingle._model.structure.metadata import (
    VERSIONS,
    Allowances,
    Demands,
    StateNames,
    name_positional,
)
from ingle._model.structure.omissions import make_stand_in, widen
from ingle._model.structure.trees import (
    Tree,
    build,
    find_classes,
    find_nodes,
    find_tensor_nodes,
    read_children,
    sequence_items,
)
from ingle._model.structure.updates import Update

Parameter = inspect.Parameter


class CallStructure:
    """Binds the calls of one method as its metadata says."""

    def __init__(self, metadata: str, input_count: int, output_count: int) -> None:
        self._input_count = input_count
        self._signature: inspect.Signature | None = None
        self.scalar_inputs: set[int] = set()
        self.scalar_outputs: list[int] = []
        self.state = StateNames()
        self._demands: Demands | None = None
        self._allowances = Allowances()
        # Those of the results that this process has.
        self._classes: dict[str, type] = {}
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
            # The name of `**kwargs`, and all the keywords that the example gave.
            self._extras = next((p["name"] for p in parameters if p["kind"] == "var_keyword"), "")
            self._examples = {*self._required, *read_children(self._values.get(self._extras, {}))}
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
            nodes = [node for tree in self._values.values() for _, node in find_nodes(tree)]
            updates = (part for node in nodes for part in node.get("update", {}).values())
            results = {"tuple": [self._result, *updates]}
            self.scalar_outputs = [
                leaf["tensor"] for leaf in find_tensor_nodes(results) if "scalar" in leaf
            ]
            if unknown := {leaf.get("scalar", "int") for leaf in leaves} - SCALARS.keys():
                raise ValueError(f"it has scalars of the unknown kinds {unknown}")
            if state := description.get("state"):
                tied = [list(map(str, names)) for names in state["tied"]]
                self.state = StateNames(list(map(str, state["scalars"])), tied)
            if "demands" in description:
                self._demands = _read_demands(description["demands"], input_count)
            if "allowances" in description:
                self._allowances = _read_allowances(description["allowances"], input_count)
            build(results, list(np.zeros(output_count)))
            self._classes = find_classes(results)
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
        for flag in self._allowances.flags:
            if kwargs.get(flag, True) is True:
                kwargs = {keyword: v for keyword, v in kwargs.items() if keyword != flag}
                kwargs |= {flag: True} if flag in self._examples else {}
        try:
            # Binding takes a tenth of a small model's call.
            if kwargs or len(args) > len(self._positional):
                given: dict[str, Any] = self._signature.bind_partial(*args, **kwargs).arguments
            else:
                given = dict(zip(self._positional, args, strict=False))
        except TypeError as error:
            raise Error(f"{error}; the parameters are {self._signature}") from None
        stand_ins = self._stand_in(given) if self._allowances.omissions else ()
        for name in self._required:
            if name not in given:
                raise Error(
                    f"argument '{name}' is missing; the model was compiled with it, so pass it, "
                    "or compile the model without it"
                )
        ordered = self._demands.ordered if self._demands else ()
        inputs = Inputs(self._input_count, ordered, self._allowances.added_keys)
        for name, value in (self._defaults | given).items():
            if name not in self._values:
                raise Error(f"the model was compiled without argument '{name}'; {RECOMPILE}")
            inputs.match(self._values[name], value, name)
        for stand_in in stand_ins:
            inputs[stand_in["input"]] = make_stand_in(stand_in, inputs)
        if self._demands:
            self._check_demands(self._demands, inputs)
        for index in self._allowances.int32:
            inputs[index] = widen(inputs[index])
        return inputs

    def _stand_in(self, given: dict[str, Any]) -> list[Tree]:
        """Holds the places of the tensors that a call may and does leave out."""

        def find_scope(keyword: str) -> dict[str, Any]:
            return given if keyword in self._values else given.setdefault(self._extras, {})

        optional = {s["keyword"] for group in self._allowances.omissions for s in group}
        missing = {keyword for keyword in optional if find_scope(keyword).get(keyword) is None}
        for group in self._allowances.omissions:
            if {stand_in["keyword"] for stand_in in group} == missing:
                for keyword in missing:
                    find_scope(keyword)[keyword] = np.zeros(())
                return group
        return []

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
        nodes = (node for name, tree in self._values.items() for node in find_nodes(tree, name))
        return next(name for name, node in nodes if node.get("tensor") == index)

    def build_result(self, outputs: Sequence[Any], inputs: Sequence[Any] = ()) -> Any:
        """Also changes the dicts that `bind` took these inputs from, as the method would."""
        for target, tree in inputs.updated if isinstance(inputs, Inputs) else ():
            parts = (build(tree[key], outputs, self._classes) for key in ("removed", "assigned"))
            Update(0, *parts).apply(target)
        return build(self._result, outputs, self._classes)


def _read_parameter(description: Tree) -> Parameter:
    return Parameter(description["name"], getattr(Parameter, description["kind"].upper()))


def _read_demands(description: Tree, input_count: int) -> Demands:
    demands = Demands(*(list(description[field.name]) for field in dataclasses.fields(Demands)))
    for indices in (demands.contiguous, demands.unshifted, *demands.distinct):
        if not all(type(index) is int and 0 <= index < input_count for index in indices):
            raise ValueError(f"it has demands on {indices}, which are not all inputs")
    return demands


def _read_allowances(description: Tree, input_count: int) -> Allowances:
    int32, flags, omissions = (list(description[key]) for key in ("int32", "flags", "omissions"))
    allowances = Allowances(int32, flags, omissions, bool(description["added_keys"]))
    stand_ins = [stand_in for group in allowances.omissions for stand_in in group]
    for index in (*allowances.int32, *(stand_in["input"] for stand_in in stand_ins)):
        if not (type(index) is int and 0 <= index < input_count):
            raise ValueError(f"it has an allowance for {index}, which is no input")
    return allowances


def _is_contiguous(tensor: Any) -> bool:
    if hasattr(tensor, "flags"):
        return bool(tensor.flags.c_contiguous)
    # The runtime takes no sparse tensor, and says so.
    is_strided = str(getattr(tensor, "layout", None)) == "torch.strided"
    return not is_strided or bool(tensor.is_contiguous())

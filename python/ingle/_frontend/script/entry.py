"""Writes a public method, which takes and returns flat tensors and numbers, for an example call."""

import collections
import copy
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch

from ingle._errors import Error
from ingle._frontend.compat.script import class_of, get_method, try_infer_type
from ingle._frontend.dynamic.spec import read_shapes
from ingle._frontend.locations import Location
from ingle._frontend.method import Method
from ingle._frontend.mlir import text
from ingle._frontend.mlir.size_bindings import bind_shapes, declared_extents
from ingle._frontend.mlir.text import Value
from ingle._frontend.module.checks import list_names, stand_in
from ingle._frontend.names import Names
from ingle._frontend.script.dispatch import Dispatcher
from ingle._frontend.script.examples import EXAMPLE_FAILURES, run_example
from ingle._frontend.script.graph import GraphWriter, Methods
from ingle._frontend.script.inlining import load_graph
from ingle._frontend.script.objects import item_types, member_type, spell_container, spell_type
from ingle._frontend.script.operands import Constant, Operand, borrow
from ingle._frontend.script.specializing import Assumptions, Number
from ingle._model import structure
from ingle._model.structure import Demands, Scalar, StateNames

_SCALARS: dict[str, type[int] | type[float] | type[bool]] = {
    "IntType": int,
    "FloatType": float,
    "BoolType": bool,
}
# How the names of the ops on dicts end.
_KEYS = {"StringType": "Dict_str", "IntType": "Dict_int"}


def _read_signature(parameters: Mapping[str, Any]) -> inspect.Signature:
    Parameter = inspect.Parameter
    return inspect.Signature(
        [
            Parameter(
                name,
                Parameter.KEYWORD_ONLY if p.kwarg_only else Parameter.POSITIONAL_OR_KEYWORD,
                default=p.default_value if p.has_default_value() else Parameter.empty,
            )
            for name, p in parameters.items()
        ]
    )


def _starts_memory(example: Any) -> bool:
    if isinstance(example, np.ndarray):
        return example.flags.c_contiguous
    return bool(example.is_contiguous()) and not example.storage_offset()


class Entry:
    def __init__(self, methods: Methods, name: str, call: Method, assumed: Assumptions) -> None:
        root = methods.objects.root
        self._module, self._name, self._example = root.module, name, call
        self._methods, self._constants = methods, assumed.constants
        # Whether the numbers in the argument that is being taken become constants.
        self._takes_constants = False
        self._symbol = methods.objects.symbols.take(text.identifier(f"{root.symbol}.{name}"))
        root.methods.append(f"torch.method {text.quote(name)}, @{self._symbol}")
        self._writer = GraphWriter(methods, root, Location())
        # Each input, with the type bound of a tensor.
        self._inputs: list[tuple[Value, str]] = []
        # The tensors among them, with the types that their shapes are bound to.
        self._tensors: list[Value] = []
        # The names of those whose examples do not lie in memory as the model assumes.
        self._views: list[str] = []
        self._results: list[Value] = []

        graph = load_graph(root, name)
        dispatcher = Dispatcher(self._writer, name, assumed.state.late)
        with self._writer.reporting():
            inputs = [self._writer.this, *self._take_arguments()]
            cases = assumed.state.list_cases(name, assumed.constants)
            self._results = dispatcher.write(cases, lambda: self._write_body(graph, inputs))

    def list_numbers(self) -> list[Number]:
        """The parameters that have a number which the model takes at run time."""
        return [
            (self._name, name)
            for name, value in self._given.items()
            if any(isinstance(leaf, Scalar) for _, leaf in structure.flatten(value, name))
        ]

    def write(self, state: StateNames) -> str:
        """Call it once all the private methods are written."""
        writer = self._writer
        writer.add([], f"return {text.typed(self._results)}".rstrip())
        unique = Names()
        names = [
            leaf
            for name, value in self._given.items()
            for leaf, _ in structure.flatten(value, unique.take(name))
        ]
        inputs = [f"{writer.this.value.name}: {writer.this.value.type}"] + [
            f"{value.name}: {value.type} {{ingle.name = {text.quote(name)}{bound}}}"
            for name, (value, bound) in zip(names, self._inputs, strict=True)
        ]
        prefix = "" if isinstance(self._result, Mapping) else "result"
        leaves = structure.flatten(self._result, prefix)
        results = [
            f"{value.type} {{ingle.name = {text.quote(name)}}}"
            for (name, _), value in zip(leaves, self._results, strict=True)
        ]
        given, count = list(self._given.items()), len(self._example.args)
        args, kwargs = [value for _, value in given[:count]], dict(given[count:])
        demands = self._find_demands()
        metadata = structure.describe_call(
            self._signature, args, kwargs, self._result, state=state, demands=demands
        )
        start = (
            f"func.func private @{self._symbol}({', '.join(inputs)}) -> ({', '.join(results)})"
            f" attributes {{ingle.metadata = {text.quote(metadata)}}}"
        )
        return text.region(start, writer.body.lines, f" {text.loc(writer.first_location)}")

    def _find_demands(self) -> Demands:
        demands = Demands()
        if self._methods.reads_strides:
            if self._views:
                raise Error(
                    "cannot compile aten.as_strided: it depends on how these arguments lie in "
                    f"memory: {list_names(self._views)}; pass a contiguous .clone() of them"
                )
            tensors = [index for index, (_, bound) in enumerate(self._inputs) if bound]
            demands.contiguous = demands.unshifted = tensors
        if self._methods.iterates_dicts:
            demands.ordered = list(_name_dicts(self._given, ""))
        return demands

    def _write_body(self, graph: Any, inputs: list[Operand]) -> list[Value]:
        self._results = []
        self._writer.write_graph(graph, inputs)
        (output,) = graph.outputs()
        self._result = self._give_output(output, lambda: self._example_result)
        return self._results

    def _take_arguments(self) -> list[Operand]:
        """A parameter that the example leaves out has its default, as a constant."""
        args, kwargs = self._example.args, self._example.kwargs
        # A trace names its inputs after local variables, and so may repeat a name.
        unique, schema = Names(), get_method(self._module, self._name).schema
        parameters = {unique.take(p.name): p for p in schema.arguments[1:]}
        self._signature = _read_signature(parameters)
        method = f"{class_of(self._module).name()}.{self._name}"
        structure.check_example_fits(self._signature, args, kwargs, method)

        operands: dict[str, Operand] = {}
        self._given: dict[str, Any] = {}
        examples = [*zip(parameters, args, strict=False), *kwargs.items()]
        for name, example in examples:
            structure.flatten(example, name)  # It refuses what is too deep, or of an odd type.
        self._shapes = read_shapes(self._signature, self._example).without_numbers()
        for name, example in examples:
            self._takes_constants = (self._name, name) in self._constants
            operands[name], self._given[name] = self._take(example, parameters[name].type, name)
        bind_shapes(self._writer.body, self._shapes, self._tensors, self._writer.location)
        return [operands.get(n) or Constant(p.default_value, p.type) for n, p in parameters.items()]

    def _take(self, example: Any, declared: Any, name: str) -> tuple[Operand, Any]:
        """Returns an argument's operand, and the example with a Scalar for each number."""
        type = member_type(declared, example)
        if type.kind() in ("NumberType", "AnyType"):
            inferred = try_infer_type(example)
            type = inferred.type() if inferred.success() else type
        kind = type.kind()
        if kind == "TensorType" and structure.is_tensor(example):
            argument = self._add_tensor(name, type, stand_in(name, example))
            if not _starts_memory(example):
                self._views.append(name)
            return argument, example
        if kind in _SCALARS:
            number = structure.convert_scalar(example, _SCALARS[kind].__name__)
            if number is not None and self._takes_constants:
                return Constant(number.item(), type), example
            if number is not None:
                return self._add_input(name, type, ""), Scalar(_SCALARS[kind])
        elif kind == "NoneType":
            if example is None and type.isSubtypeOf(declared):
                return Constant(None, type), None
        elif kind == "StringType" and isinstance(example, str):
            return Constant(example, type), example
        elif kind == "DictType" and isinstance(example, Mapping):
            return self._take_container(example, list(example), type, name)
        elif isinstance(example, list | tuple) and (
            kind == "ListType" or (kind == "TupleType" and len(example) == len(type.elements()))
        ):
            return self._take_container(example, list(range(len(example))), type, name)
        came = "a tensor" if structure.is_tensor(example) else f"{example!r:.60}"
        raise Error(
            f"argument '{name}' is {came}, but '{self._name}' declares it as "
            f"{declared.annotation_str}; pass that, or change the annotation"
        )

    def _add_tensor(self, name: str, type: Any, example: torch.Tensor) -> Value:
        body, location = self._writer.body, self._writer.location
        extents = declared_extents(self._shapes.tensors[len(self._tensors)])
        bound = text.tensor_type("vtensor", example, extents)
        argument = value = self._add_input(name, type, f", torch.type_bound = {bound}")
        # Only a value tensor can be bound.
        if None in extents:
            sized = body.cast(argument, text.tensor_type("tensor", example, extents), location)
            value = body.define(
                name, bound, f"torch.copy.to_vtensor {sized.name} : {bound}", location
            )
        self._tensors.append(value)
        return argument

    def _add_input(self, name: str, type: Any, bound: str) -> Value:
        value = self._writer.body.new_value(name, spell_type(type))
        self._inputs.append((value, bound))
        return value

    def _take_container(
        self, example: Any, keys: list[Any], type: Any, name: str
    ) -> tuple[Operand, Any]:
        writer, items, parts = self._writer, [], []
        for key, item_type in zip(keys, item_types(type, len(keys)), strict=True):
            if isinstance(example, Mapping):
                items.append(writer.materialize(Constant(key, type.getKeyType())))
            item, part = self._take(example[key], item_type, f"{name}.{key}")
            items.append(writer.materialize(item))
            parts.append(part)
        operand = borrow(writer.define(name, spell_type(type), spell_container(type, items)))
        if isinstance(example, Mapping):
            return operand, dict(zip(keys, parts, strict=True))
        return operand, getattr(example, "_make", example.__class__)(parts)

    def _give_output(self, output: Any, example: Callable[[], Any]) -> Any:
        """Adds the results for a value of the graph, and returns their structure."""
        operand, node, type = self._writer.find(output), output.node(), output.type()
        if isinstance(operand, Constant) and isinstance(operand.value, str | None):
            return operand.value
        # No other op can have changed a list or dict that is built only to be returned.
        kind = node.kind() if len(output.uses()) == 1 else ""
        inputs = list(node.inputs())
        if kind in ("prim::TupleConstruct", "prim::ListConstruct"):
            items = [self._give_output(v, _item_of(example, i)) for i, v in enumerate(inputs)]
            return _make_sequence(type, items)
        if kind == "prim::DictConstruct":
            found = [self._writer.find(key) for key in inputs[::2]]
            keys = [key.value for key in found if isinstance(key, Constant)]
            if len(set(keys)) == len(found):
                pairs = zip(keys, inputs[1::2], strict=True)
                return {key: self._give_output(v, _item_of(example, key)) for key, v in pairs}
        return self._give(self._writer.materialize(operand), type, example)

    def _give(self, value: Value, type: Any, example: Callable[[], Any]) -> Any:
        writer, kind = self._writer, type.kind()
        if kind == "NoneType" or value.type == "!torch.none":
            return None
        if kind == "TensorType" or kind in _SCALARS:
            self._results.append(value)
            return Scalar(_SCALARS[kind]) if kind in _SCALARS else np.empty(0)
        if kind in ("TupleType", "ListType"):
            is_tuple = kind == "TupleType"
            types = item_types(type, 0 if is_tuple else len(example()))
            items = [writer.body.new_value("item", spell_type(item)) for item in types]
            writer.add_schema_op(f"prim.{'Tuple' if is_tuple else 'List'}Unpack", [value], items)
            parts = enumerate(zip(items, types, strict=True))
            return _make_sequence(type, [self._give(*p, _item_of(example, i)) for i, p in parts])
        if kind == "DictType" and type.getKeyType().kind() in _KEYS:
            return self._give_dict(value, type, example)
        if kind == "OptionalType":
            return self._give_optional(value, type.getElementType(), example)
        raise text.Unspellable(
            f"a result of type {type.annotation_str}; return tensors, ints, floats and bools, "
            "in tuples, lists, and dicts whose keys are strings or ints"
        )

    def _give_dict(self, value: Value, type: Any, example: Callable[[], Any]) -> dict[Any, Any]:
        """Every call must give the example's keys."""
        writer, overload = self._writer, _KEYS[type.getKeyType().kind()]
        sizes = [
            writer.apply(f"aten.len.{overload}", [value], "!torch.int"),
            writer.body.constant(len(example()), writer.location),
        ]
        writer.require(
            writer.apply("aten.eq.int", sizes, "!torch.bool"),
            "a dict that is returned must have the keys that it has for the example",
        )
        items, item_type = {}, type.getValueType()
        for key in example():
            operands = [value, writer.body.constant(key, writer.location)]
            item = writer.apply(f"aten.__getitem__.{overload}", operands, spell_type(item_type))
            items[key] = self._give(item, item_type, _item_of(example, key))
        return items

    def _give_optional(self, value: Value, type: Any, example: Callable[[], Any]) -> Any:
        """Every call must agree with the example on whether the result is None."""
        writer, is_none = self._writer, example() is None
        operands = [value, writer.body.constant(None, writer.location)]
        writer.require(
            writer.apply("aten.__is__" if is_none else "aten.__isnot__", operands, "!torch.bool"),
            "a result must be None in every call or in none, as it is for the example",
        )
        if is_none:
            return None
        present = writer.apply("prim.unchecked_cast", [value], spell_type(type))
        return self._give(present, type, example)

    @functools.cached_property
    def _example_result(self) -> Any:
        """Types do not tell a list's length, a dict's keys, or whether an Optional is None."""
        try:
            return run_example(copy.deepcopy(self._module), self._name, self._example)
        except EXAMPLE_FAILURES as error:
            cause = str(error).strip().rpartition("\n")[2]
            raise Error(
                f"'{self._name}' fails on the example arguments, which must show the length of "
                f"each list and dict that it returns: {cause}"
            ) from error


def _name_dicts(items: Mapping[Any, Any], prefix: str) -> Iterator[str]:
    """The names of the dicts among these items, at any depth."""
    for key, item in items.items():
        leaves = structure.flatten(
            item, f"{prefix}{key}", lambda v: not isinstance(v, list | tuple)
        )
        for name, leaf in leaves:
            if isinstance(leaf, Mapping):
                yield name
                yield from _name_dicts(leaf, f"{name}.")


def _item_of(example: Callable[[], Any], key: object) -> Callable[[], Any]:
    return lambda: example()[key]


def _make_sequence(type: Any, items: list[Any]) -> Any:
    if type.kind() == "ListType":
        return items
    # The tuple of an op such as topk has fields, but no class that TorchScript would return.
    if not type.str().startswith("NamedTuple") or type.annotation_str.startswith("Tuple["):
        return tuple(items)
    name = type.annotation_str.rpartition(".")[2]
    return collections.namedtuple(name, _field_names(type), rename=True)(*items)


def _field_names(type: Any) -> list[str]:
    """Python sees them only in the type's text: `NamedTuple(a : Tensor, b : int)`."""
    rest, names = type.str().removeprefix("NamedTuple("), []
    for element in type.elements():
        name, _, rest = rest.partition(" : ")
        names.append(name)
        rest = rest.removeprefix(element.str()).removeprefix(", ")
    return names

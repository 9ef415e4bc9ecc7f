"""Writes the nodes of an FX graph as ops of the `torch` dialect."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import sympy
import torch
from torch.fx import Graph, Node

from ingle._errors import Error
from ingle._frontend.compat import internal_ops
from ingle._frontend.compat.ops import HigherOrderOperator, OpOverload, schema_of
from ingle._frontend.decompositions.table import find_origin, name_of
from ingle._frontend.export.stand_ins import original_of
from ingle._frontend.export.trace import TracedGraph
from ingle._frontend.locations import Location, location_of
from ingle._frontend.mlir import text
from ingle._frontend.mlir.external_calls import Bindings, CallWriter
from ingle._frontend.mlir.numbers import INT, NumberWriter, is_number_op
from ingle._frontend.mlir.object_graph import SlotAccess
from ingle._frontend.mlir.text import Block, Value

# It repeats what the static types say.
_DROPPED = internal_ops.assert_tensor_metadata.default

# A loop that only its condition ends.
_NO_TRIP_LIMIT = 2**63 - 1

# PyTorch's formula for them is used, since the compiler has no strides.
_LAYOUT_QUERIES = (torch.ops.aten.sym_stride.int, torch.ops.aten.sym_storage_offset.default)

# Writes a formula in the trace's symbolic sizes.
Evaluate = Callable[[NumberWriter, Any], Value]

_ELEMENT_TYPES = {
    "IntType": "int",
    "SymIntType": "int",
    "FloatType": "float",
    "BoolType": "bool",
    "StringType": "str",
    "NumberType": "number",
    "TensorType": "vtensor",
}


class TraceWriter:
    def __init__(
        self,
        trace: TracedGraph,
        block: Block,
        inputs: list[Value],
        slots: SlotAccess,
        evaluate: Evaluate,
        bindings: Bindings,
    ) -> None:
        self._trace = trace
        self._block = block
        self._slots = slots
        self._evaluate = evaluate
        self._bindings = bindings
        self._values: dict[Node, list[Value]] = {
            node: [value] for node, value in zip(trace.inputs, inputs, strict=True)
        }
        self._locations: dict[Node, Location] = {}
        self._location = trace.location

    @property
    def _numbers(self) -> NumberWriter:
        return NumberWriter(self._block, self._location)

    def write(self) -> list[Value]:
        """Adds the trace's ops to the block. Returns its results, then the inputs that it wrote."""
        trace = self._trace
        try:
            self._write_nodes(trace.graph)
            results = [self._operand(n) for n in (*trace.results, *trace.new_inputs.values())]
            # Every read comes before the first write: two attributes may swap their values.
            new_state = [(a, self._operand(n), n) for a, n in trace.new_state.items()]
            for attribute, value, node in new_state:
                self._slots.write(
                    attribute.tensor, value, self._locations.get(node, trace.location)
                )
            return results
        except text.Unspellable as error:
            raise Error(self._location.error(f"cannot compile {error}")) from None

    def _write_nodes(self, graph: Graph) -> None:
        outer = self._location
        for node in graph.nodes:
            if node.op == "call_function" and node.target is not _DROPPED:
                self._location = self._locations[node] = self._find_location(node, outer)
                self._values[node] = self._write_call(node)
        self._location = outer

    def _inline(self, function: Node, arguments: list[Value]) -> list[Value]:
        """Writes the ops of a branch, or of a loop's body or condition."""
        graph = operator.attrgetter(str(function.target))(function.graph.owning_module).graph
        parameters = graph.find_nodes(op="placeholder")
        self._values.update((n, [v]) for n, v in zip(parameters, arguments, strict=True))
        self._write_nodes(graph)
        (results,) = graph.output_node().args
        return [self._operand(r) for r in (results if isinstance(results, Sequence) else [results])]

    def _truth(self, value: Value) -> Value:
        if value.type == "!torch.bool":
            return value
        op = f"torch.aten.Bool.Tensor {value.name} : {value.type} -> !torch.bool"
        return self._block.define("condition", "!torch.bool", op, self._location)

    def _write_cond(self, node: Node) -> list[Value]:
        arguments: Any = node.args
        predicate, if_true, if_false, operands = arguments
        condition = self._truth(self._operand(predicate))
        values = [self._operand(operand) for operand in operands]
        results = [self._block.new_value(node.name, _type_of(item)) for item in node.meta["val"]]
        branches = []
        for branch in (if_true, if_false):
            with self._block.nested() as lines:
                pairs = zip(self._inline(branch, values), results, strict=True)
                yielded = [self._block.cast(v, result.type, self._location) for v, result in pairs]
                self._block.add([], f"torch.prim.If.yield {text.typed(yielded)}", self._location)
            branches.append(lines)
        self._block.add(results, text.conditional(condition, results, *branches), self._location)
        return results

    def _write_while_loop(self, node: Node) -> list[Value]:
        arguments: Any = node.args
        test, body, carried, captured = arguments
        first, fixed = ([self._operand(item) for item in items] for items in (carried, captured))
        limit = self._operand(_NO_TRIP_LIMIT)
        enter = self._truth(self._inline(test, first + fixed)[0])
        trip = self._block.new_value("trip", "!torch.int")
        current = [self._block.new_value("carried", value.type) for value in first]
        with self._block.nested() as lines:
            following = self._inline(body, current + fixed)
            again = self._truth(self._inline(test, following + fixed)[0])
            op = f"torch.prim.Loop.condition {again.name}, iter({text.typed(following)})"
            self._block.add([], op, self._location)
        results = [self._block.new_value(node.name, value.type) for value in first]
        op = text.loop([limit, enter, *first], results, [trip, *current], lines)
        self._block.add(results, op, self._location)
        return results

    def _write_number_op(self, node: Node) -> list[Value]:
        operands = [self._operand(item) for item in node.args if item is not None]
        result = self._numbers.call(node.target, operands)
        return [self._numbers.convert(result, _type_of(node.meta["val"]))]

    def _write_sum(self, node: Node) -> list[Value]:
        terms: Any = node.args[0]
        total = self._operand(0)
        for term in terms:
            total = self._numbers.call(operator.add, [total, self._operand(term)])
        return [total]

    def _find_location(self, node: Node, outer: Location) -> Location:
        # A view that functionalization made again has no place, but its base has.
        inherited = (self._locations[n] for n in node.all_input_nodes if n in self._locations)
        location, near = location_of(node), next(inherited, outer)
        location = (
            location if location and location.file else replace(near, path=(location or near).path)
        )
        return replace(location, origin=find_origin(node))

    def _write_call(self, node: Node) -> list[Value]:
        if node.target is operator.getitem:
            source, index = node.args
            assert isinstance(source, Node) and isinstance(index, int)
            return [self._values[source][index]]
        if node.target is torch.ops.higher_order.cond:
            return self._write_cond(node)
        if node.target is torch.ops.higher_order.while_loop:
            return self._write_while_loop(node)
        if node.target is internal_ops.assert_async.msg:
            condition, message = (self._operand(argument) for argument in node.args)
            check = f"torch.aten._assert_scalar {text.typed([self._truth(condition), message])}"
            self._block.add([], check, self._location)
            return []
        if node.target is torch.sym_sum:
            return self._write_sum(node)
        if is_number_op(node.target, node.args):
            return self._write_number_op(node)
        # The trace has an empty tensor for an argument that is an int.
        if node.target is torch.ops.aten.sym_size.int and self._operand(node.args[0]).type == INT:
            return [self._operand(node.args[0])]
        if node.target in _LAYOUT_QUERIES:
            return [self._evaluate(self._numbers, sympy.sympify(node.meta["val"]))]
        if not isinstance(node.target, OpOverload):
            return self._write_opaque_call(node)

        arguments = _bind_arguments(node)
        if node.target in self._bindings.externals:
            writer = CallWriter(self._block, self._location, self._operand, self._evaluate)
            return writer.write(node, self._bindings.use(node.target), arguments)
        overload = _scalar_overload(node.target, arguments) or original_of(node.target)
        operands = [
            self._argument(arguments, parameter.name, parameter.type)
            for parameter in schema_of(overload).arguments
        ]
        name = "torch." + name_of(overload).replace(".sym_numel", ".numel")
        returns = [result.type for result in schema_of(overload).returns]
        example = node.meta.get("val")
        examples = [example] if len(returns) == 1 else example or [None] * len(returns)
        results = [self._block.new_value(node.name, _type_of(item)) for item in examples]
        if overload.namespace in ("aten", "quantized_decomposed") and operands:
            arrow = f" -> {text.types(results)}" if results else ""
            spelling = f"{name} {text.names(operands)} : {text.types(operands)}{arrow}"
            self._block.add(results, spelling, self._location)
        else:
            self._block.add(results, text.operator(name, operands, results), self._location)

        if len(returns) == 1 and isinstance(example, list | tuple):
            return self._unpack(results[0], node.name, example)
        return results

    def _write_opaque_call(self, node: Node) -> list[Value]:
        """Writes a higher-order op or a Python function, which the compiler will report."""
        namespace = "higher_order" if isinstance(node.target, HigherOrderOperator) else "python"
        operands = [self._operand(n) for n in node.all_input_nodes if n.op != "get_attr"]
        example = node.meta.get("val")
        examples = example if isinstance(example, list | tuple) else [example]
        results = [self._block.new_value(node.name, _type_of(item)) for item in examples]
        name = getattr(node.target, "__name__", str(node.target))
        op = text.operator(f"torch.{namespace}.{name}", operands, results)
        self._block.add(results, op, self._location)
        return results

    def _unpack(self, source: Value, hint: str, examples: Sequence[object]) -> list[Value]:
        items = [self._block.new_value(hint, _type_of(item)) for item in examples]
        if items:
            op = f"torch.prim.ListUnpack {source.name} : {source.type} -> {text.types(items)}"
            self._block.add(items, op, self._location)
        return items

    def _argument(self, arguments: dict[str, Any], name: str, type: Any) -> Value:
        if _is_number_for_tensor(arguments[name], type):
            return self._wrap_number(arguments, name)
        return self._operand(arguments[name], type)

    def _wrap_number(self, arguments: dict[str, Any], name: str) -> Value:
        """Makes a 0-d tensor that gives the op the dtype that the number gives it in eager."""
        number = _example(arguments[name])
        others = (_example(value) for value in arguments.values())
        tensors = [v for v in others if isinstance(v, torch.Tensor)]
        dtype = torch.result_type(tensors[-1] if tensors else number, number)
        operands = [self._operand(arguments[name], torch.NumberType.get())]
        operands += [self._operand(value) for value in (dtype, None, None, None)]
        type = text.tensor_type("vtensor", torch.empty((), dtype=dtype))
        op = f"torch.aten.scalar_tensor {text.names(operands)} : {text.types(operands)} -> {type}"
        return self._block.define("scalar", type, op, self._location)

    def _operand(self, value: Any, type: Any = None) -> Value:
        """`type` is the schema's, where there is one."""
        type = _without_optional(type)
        if isinstance(value, Node):
            if value not in self._values:
                if value not in self._trace.weights:
                    raise text.Unspellable(
                        "a tensor literal inside a branch or a loop; make it outside"
                    )
                tensor = self._trace.weights[value]
                self._values[value] = [self._slots.read(tensor, self._location)]
            found = self._values[value][0]
            if found.type == "!torch.bool" and isinstance(type, torch.NumberType):
                op = f"torch.aten.Int.bool {found.name} : {found.type} -> !torch.int"
                return self._block.define("int", "!torch.int", op, self._location)
            return found
        if isinstance(value, list | tuple):
            return self._list(value, type.getElementType())
        if isinstance(value, int) and isinstance(type, torch.FloatType):
            value = float(value)
        elif isinstance(value, int) and isinstance(type, torch.BoolType):
            value = bool(value)
        elif isinstance(value, bool) and isinstance(type, torch.IntType | torch.NumberType):
            # A bool is no `!torch.number`. The result's type still shows eager's promotion.
            value = int(value)
        return self._block.constant(value, self._location)

    def _list(self, values: Sequence[object], element: Any) -> Value:
        items = [self._operand(value, element) for value in values]
        name = _ELEMENT_TYPES.get(_without_optional(element).kind(), "any")
        if isinstance(element, torch.OptionalType):
            name = f"optional<{name}>"
        type = f"!torch.list<{name}>"
        return self._block.define("list", type, text.list_of(items, type), self._location)


def _bind_arguments(node: Node) -> dict[str, Any]:
    """Every argument of an op by its name in the schema, defaults included."""
    assert isinstance(node.target, OpOverload)
    arguments = {}
    for index, parameter in enumerate(schema_of(node.target).arguments):
        value: Any = node.kwargs.get(parameter.name, parameter.default_value)
        if index < len(node.args):
            value = node.args[index]
        length = parameter.N
        if length and isinstance(value, int):  # An `int[2]` may be given as one int.
            value = [value] * length
        arguments[parameter.name] = value
    return arguments


def _scalar_overload(op: OpOverload, arguments: dict[str, Any]) -> OpOverload | None:
    """Where `op` has a number in a tensor's place, finds its overload that takes one there."""
    numbers = {
        parameter.name
        for parameter in schema_of(op).arguments
        if _is_number_for_tensor(arguments[parameter.name], parameter.type)
    }
    if not numbers:
        return None
    wanted = [(name, "number" if name in numbers else type) for name, type in _signature(op)]
    overloads = (getattr(op.overloadpacket, name) for name in op.overloadpacket.overloads())
    return next((other for other in overloads if _signature(other) == wanted), None)


def _signature(op: OpOverload) -> list[tuple[str, str]]:
    return [
        (item.name, str(item.type)) for item in (*schema_of(op).arguments, *schema_of(op).returns)
    ]


def _without_optional(type: Any) -> Any:
    return type.getElementType() if isinstance(type, torch.OptionalType) else type


def _example(value: object) -> Any:
    return value.meta.get("val") if isinstance(value, Node) else value


def _is_number_for_tensor(value: object, type: Any) -> bool:
    return isinstance(_without_optional(type), torch.TensorType) and isinstance(
        _example(value), int | float | complex | torch.SymInt | torch.SymFloat | torch.SymBool
    )


def _type_of(example: object) -> str:
    match example:
        case torch.Tensor():
            return text.tensor_type("vtensor", example)
        case None:
            return "!torch.none"
        case bool() | torch.SymBool():
            return "!torch.bool"
        case int() | torch.SymInt():
            return "!torch.int"
        case float() | torch.SymFloat():
            return "!torch.float"
        case list() | tuple() if all(isinstance(item, torch.Tensor) for item in example):
            return "!torch.list<vtensor>"
    return "!torch.any"

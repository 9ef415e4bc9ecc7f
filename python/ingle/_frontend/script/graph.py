"""Writes TorchScript graphs as functions of the `torch` dialect."""

import collections
import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from ingle._errors import Error
from ingle._frontend.compat.quantization import PACKED_CHILD
from ingle._frontend.compat.script import parse_schema
from ingle._frontend.locations import TORCH_FOLDER, Location
from ingle._frontend.mlir import text
from ingle._frontend.mlir.text import Block, Value
from ingle._frontend.module.state import repeats_elements
from ingle._frontend.script.inlining import CALL_SITE, is_no_grad, load_graph, source_of
from ingle._frontend.script.max_norm import is_left_of_max_norm
from ingle._frontend.script.objects import (
    Instance,
    Objects,
    is_exact,
    is_storable,
    item_types,
    member_type,
    spell_container,
    spell_type,
)
from ingle._frontend.script.operands import (
    PARTS,
    Borrowed,
    Constant,
    Module,
    Operand,
    borrow,
    read_constant,
)
from ingle._frontend.script.wrapped_numbers import (
    find_scalar_overload,
    is_plain_number,
    is_wrapped_number,
)

_SIZE_ARITHMETIC = {f"aten.{op}" for op in ("add", "sub", "mul", "div", "floor_divide")}


class Methods:
    """Writes the private methods that the public ones call, each once for its instance."""

    def __init__(self, objects: Objects) -> None:
        self.objects = objects
        self.changes_tensors = False
        # Whether a result may depend on how an input lies in memory.
        self.reads_strides = False
        # Or on the order of a dict's keys.
        self.iterates_dicts = False
        # The tensor constants that were written as numbers, by address. None may change.
        self.numbers: dict[int, torch.Tensor] = {}
        self._names: dict[object, str] = {}
        self._pending: collections.deque[tuple[Any, ...]] = collections.deque()

    def request(self, method: str, operands: Sequence[Operand], caller: Location) -> str:
        """Returns the name in its class of the method for this receiver and these arguments."""
        known = tuple(
            item.instance if isinstance(item, Module) else isinstance(item, Borrowed)
            for item in operands
        )
        if (method, known) not in self._names:
            instance = known[0]
            assert isinstance(instance, Instance)
            name = self._names[method, known] = instance.member_names.take(method)
            symbol = self.objects.symbols.take(text.identifier(f"{instance.symbol}.{name}"))
            instance.methods.append(f"torch.method private {text.quote(name)}, @{symbol}")
            self._pending.append((symbol, method, known, caller))
        return self._names[method, known]

    def write(self) -> Iterator[str]:
        while self._pending:
            yield self._write_method(*self._pending.popleft())

    def _write_method(
        self, symbol: str, method: str, known: Sequence[Any], caller: Location
    ) -> str:
        graph = load_graph(known[0], method)
        writer = GraphWriter(self, known[0], caller)
        parameters = [writer.this.value]
        operands: list[Operand] = [writer.this]
        for input, fact in zip(list(graph.inputs())[1:], known[1:], strict=True):
            is_module = isinstance(fact, Instance)
            value = writer.new_value(input, fact.type if is_module else None)
            parameters.append(value)
            operands.append(
                Module(value, fact) if is_module else Borrowed(value) if fact else value
            )
        (output,) = graph.outputs()
        with writer.reporting():
            writer.write_graph(graph, operands)
            result = writer.widen(writer.use(output), spell_type(output.type()))
        writer.add([], f"return {text.typed([result])}")
        start = f"func.func private @{symbol}({text.parameters(parameters)}) -> {result.type}"
        return text.region(start, writer.body.lines, f" {text.loc(writer.first_location)}")


class GraphWriter:
    """Writes the body of one method of one instance."""

    def __init__(self, methods: Methods, instance: Instance, caller: Location) -> None:
        self._methods = methods
        self.body = Block()
        self.this = Module(self.body.new_value("self", instance.type), instance)
        self.location = self.first_location = Location(instance.path, caller.file, caller.line)
        self._operands: dict[int, Operand] = {}
        # The tensors in which a trace computes with sizes.
        self._sizes: set[Value] = set()

    @contextlib.contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except text.Unspellable as error:
            raise Error(self.location.error(f"cannot compile {error}")) from None

    def write_graph(self, graph: Any, inputs: Sequence[Operand]) -> None:
        self._bind(graph.inputs(), inputs)
        self._write_nodes(graph)

    def new_value(self, value: Any, type: str | None = None) -> Value:
        hint = value.debugName().partition(".")[0]
        return self.body.new_value(
            "v" if hint.isdigit() else hint, type or spell_type(value.type())
        )

    def add(self, results: list[Value], op: str) -> None:
        self.body.add(results, op, self.location)

    def define(self, hint: str, type: str, op: str) -> Value:
        result = self.body.new_value(hint, type)
        self.add([result], op)
        return result

    def add_schema_op(self, name: str, operands: list[Value], results: list[Value]) -> None:
        separator = " -> " if operands else ": "
        arrow = separator + text.types(results) if results else ""
        self.add(results, f"torch.{name} {text.typed(operands)}{arrow}")

    def apply(self, name: str, operands: list[Value], type: str) -> Value:
        """Adds an op that has one result."""
        result = self.body.new_value("v", type)
        self.add_schema_op(name, operands, [result])
        return result

    def require(self, condition: Value, message: str) -> None:
        self.add([], f"torch.runtime.assert {condition.name}, {text.quote(message)}")

    def widen(self, value: Value, type: str) -> Value:
        if value.type == type:
            return value
        return self.define("wide", type, f"torch.derefine {value.name} : {value.type} to {type}")

    def find(self, value: Any) -> Operand:
        return self._operands[value.unique()]

    def use(self, value: Any) -> Value:
        return self.materialize(self.find(value))

    def materialize(self, operand: Operand) -> Value:
        if isinstance(operand, Constant):
            return self._write_constant(operand.value, operand.type)
        return operand if isinstance(operand, Value) else operand.value

    def _write_constant(self, value: Any, type: Any) -> Value:
        type = member_type(type, value)
        if isinstance(value, torch.Tensor):
            text.tensor_type("tensor", value)
            name = self._methods.objects.add_constant(self.this.instance, value)
            return self.materialize(self.read_slot(self.this, name))
        if type.kind() == "TensorType":
            raise text.Unspellable(f"this use of the number {value!r} in a trace; make it a tensor")
        if not isinstance(value, list | tuple | dict):
            return self.body.constant(value, self.location)
        items = []
        for item, item_type in zip(value, item_types(type, len(value)), strict=True):
            if isinstance(value, dict):
                items.append(self._write_constant(item, type.getKeyType()))
                item = value[item]
            items.append(self._write_constant(item, item_type))
        return self.define("items", spell_type(type), spell_container(type, items))

    def _bind(self, values: Any, operands: Sequence[Operand]) -> None:
        for value, operand in zip(values, operands, strict=True):
            self._operands[value.unique()] = operand

    def _write_nodes(self, block: Any) -> None:
        for node in block.nodes():
            if node.kind() == "prim::Constant":
                self._bind(node.outputs(), [read_constant(node.output())])
                continue
            self._move_to(node)
            # Nothing has gradients here, so `with torch.no_grad()` does nothing.
            if node.kind() != CALL_SITE and not any(
                map(is_no_grad, (*node.inputs(), *node.outputs()))
            ):
                self._bind(node.outputs(), self._write_node(node))

    def _move_to(self, node: Any) -> None:
        """Lines inside PyTorch count only until one of the user's is known."""
        source = source_of(node)
        if not source and not self.location.file:
            # An attribute's read or assignment has no line of its own.
            source = next(filter(None, map(source_of, node.owningBlock().nodes())), None)
        in_user_code = self.location.file and not self.location.file.startswith(TORCH_FOLDER)
        if source and not (in_user_code and source[0].startswith(TORCH_FOLDER)):
            self.location = Location(self.location.path, *source)
            if not self.first_location.file:
                self.first_location = self.location

    def _write_node(self, node: Any) -> Sequence[Operand]:
        inputs = [self.find(value) for value in node.inputs()]
        match node.kind(), inputs:
            case "prim::GetAttr", [Module() as module]:
                return [self.read_slot(module, node.s("name"))]
            case "prim::SetAttr", [Module() as module, value]:
                self.write_slot(module, node.s("name"), self.materialize(value))
                return []
            case "prim::CallMethod", [Module(), *_]:
                return [self._write_call(node, inputs)]
            case "prim::unchecked_cast", [Module()]:
                return inputs
            case "prim::isinstance", _ if is_exact(type := node.input().type()):
                # Inlining has given a function's Union the type of its argument.
                return [
                    Constant(any(map(type.isSubtypeOf, node.tys("types"))), torch.BoolType.get())
                ]
            case "prim::If", [Constant(condition)]:
                # Training's branches go here, before their writes can look like state.
                branch = list(node.blocks())[0 if condition else 1]
                self._write_nodes(branch)
                return [self.find(value) for value in branch.outputs()]
            case "prim::If", _:
                return self._write_if(node)
            case "prim::Loop", _:
                return self._write_loop(node)
            case ("prim::ListConstruct" | "prim::TupleConstruct" | "prim::DictConstruct", _) | (
                "aten::dict",
                [],
            ):
                result = self.new_value(node.output())
                items = [self.materialize(item) for item in inputs]
                self.add([result], spell_container(node.output().type(), items))
                return [result]
        results = self._write_op(node, inputs)
        if any(isinstance(item, Borrowed) for item in inputs) and node.kind() in PARTS:
            return [borrow(result) for result in results]
        return results

    def read_slot(self, module: Module, name: str) -> Operand:
        slot = module.instance.slots[name]
        if _is_fixed(name, slot.value):
            return Constant(slot.value, slot.script_type)
        _check_storable(name, slot.value)
        slot.is_read = True
        op = f"torch.prim.GetAttr {module.value.name}[{text.quote(name)}]"
        value = self.define(name, slot.type, f"{op} : {module.value.type} -> {slot.type}")
        if slot.type == "!torch.tensor" and repeats_elements(slot.value):
            # It is stored dense, so a write must be refused as it is to any expanded tensor.
            dense, value = value, self.body.new_value(name, slot.type)
            self.add_schema_op("aten.expand_as", [dense, dense], [value])
        return Module(value, slot.value) if isinstance(slot.value, Instance) else value

    def write_slot(self, module: Module, name: str, value: Value) -> None:
        slot = module.instance.slots[name]
        if _is_fixed(name, slot.value) or isinstance(slot.value, Instance):
            raise text.Unspellable(f"an assignment to '{name}'; set it before compiling")
        _check_storable(name, slot.value)
        slot.is_assigned = True
        value = self.widen(value, slot.type)
        op = f"torch.prim.SetAttr {module.value.name}[{text.quote(name)}] = {value.name}"
        self.add([], f"{op} : {module.value.type}, {value.type}")

    def _write_call(self, node: Any, inputs: list[Operand]) -> Value:
        name = self._methods.request(node.s("name"), inputs, self.location)
        receiver, *arguments = map(self.materialize, inputs)
        result = self.new_value(node.output())
        op = f"torch.prim.CallMethod {receiver.name}[{text.quote(name)}] ({text.names(arguments)})"
        self.add([result], f"{op} : {receiver.type}, ({text.types(arguments)}) -> {result.type}")
        return result

    @contextlib.contextmanager
    def _nested(self) -> Iterator[list[str]]:
        location = self.location
        with self.body.nested() as lines:
            yield lines
        self.location = location

    def branch(
        self, condition: Value, *sides: Callable[[], list[Value]], types: Sequence[str] = ()
    ) -> list[Value]:
        """Each side writes its ops and gives its values, whose `types` may be wider."""
        regions = []
        for write_side in sides:
            with self._nested() as lines:
                values = write_side()
                self.add([], f"torch.prim.If.yield {text.typed(values)}".rstrip())
            regions.append(lines)
        results = [self.body.new_value("v", type) for type in types or [v.type for v in values]]
        self.add(results, text.conditional(condition, results, *regions))
        return results

    def _write_if(self, node: Any) -> list[Value]:
        def write_side(block: Any) -> list[Value]:
            self._write_nodes(block)
            return [self.use(value) for value in block.outputs()]

        sides = (functools.partial(write_side, block) for block in node.blocks())
        types = [spell_type(value.type()) for value in node.outputs()]
        return self.branch(self.use(node.input()), *sides, types=types)

    def _write_loop(self, node: Any) -> list[Value]:
        operands = [self.use(value) for value in node.inputs()]
        (body,) = node.blocks()
        parameters = [self.new_value(value) for value in body.inputs()]
        with self._nested() as lines:
            self.write_graph(body, parameters)
            go_on, *carried = (self.use(value) for value in body.outputs())
            self.add([], f"torch.prim.Loop.condition {go_on.name}, iter({text.typed(carried)})")
        results = [self.new_value(value) for value in node.outputs()]
        self.add(results, text.loop(operands, results, parameters, lines))
        return results

    def _write_op(self, node: Any, inputs: list[Operand]) -> list[Value]:
        name = node.kind().replace("::", ".")
        self._methods.reads_strides |= name.startswith("aten.as_strided")
        self._methods.iterates_dicts |= name in ("aten.keys", "aten.values", "aten.items")
        is_size = name == "prim.NumToTensor"
        if name in _SIZE_ARITHMETIC and all(map(self._is_size_or_number, inputs)):
            is_size = any(isinstance(item, Value) for item in inputs)
            inputs = [self._restore_number(item) if is_size else item for item in inputs]
        if node.kind() == "prim::PythonOp":
            # The compiler would report the use of `self`, and not the op.
            name = f"python.{node.pyname()}"
            inputs = [item for item in inputs if not isinstance(item, Module)]
        elif is_left_of_max_norm(node):
            name = "python.embedding_max_norm"
        elif schema := _parse_schema(node.schema()):
            self._note_writes(schema, inputs)
            # If no overload takes every constant as a number, those that are tensors stay so.
            for is_number in (is_wrapped_number, is_plain_number):
                if overload := find_scalar_overload(schema, list(map(is_number, inputs))):
                    schema = overload
                    inputs = [self._unwrap_number(i) if is_number(i) else i for i in inputs]
                    break
            name = f"{name}.{schema.overload_name}".rstrip(".")
        operands = [self.materialize(item) for item in inputs]
        results = [self.new_value(value) for value in node.outputs()]
        if is_size:
            self._sizes.update(results)
        # The syntax of a schema has no room for a node's attributes or blocks.
        has_record = name.startswith(("aten.", "prim.", "quantized_decomposed.", "torchvision."))
        if has_record and not (node.hasAttributes() or [*node.blocks()]):
            self.add_schema_op(name, operands, results)
        else:
            self.add(results, text.operator(f"torch.{name}", operands, results))
        return results

    def _is_size_or_number(self, operand: Operand) -> bool:
        if not isinstance(operand, Constant):
            return operand in self._sizes
        value = operand.value
        return not isinstance(value, torch.Tensor) or (
            not value.dim() and value.dtype == torch.int64
        )

    def _restore_number(self, operand: Operand) -> Operand:
        """Saving a trace turns the 2 of `size // 2` into a tensor, which would be a weight."""
        if not (isinstance(operand, Constant) and isinstance(operand.value, torch.Tensor)):
            return operand
        number = self.materialize(self._unwrap_number(operand))
        return self.apply("prim.NumToTensor.Scalar", [number], "!torch.tensor")

    def _unwrap_number(self, operand: Operand) -> Operand:
        if not (isinstance(operand, Constant) and is_wrapped_number(operand)):
            return operand
        value = operand.value
        if isinstance(value, torch.Tensor):
            self._methods.numbers[value.data_ptr()] = value
            value = value.item()
        return Constant(value, torch.NumberType.get())

    def _note_writes(self, schema: Any, inputs: list[Operand]) -> None:
        for parameter, operand in zip(schema.arguments, inputs, strict=False):
            if not (parameter.alias_info and parameter.alias_info.is_write):
                continue
            if isinstance(operand, Borrowed):
                raise text.Unspellable(
                    "a change to a list or dict that is an argument; change a copy, and return it"
                )
            self._methods.changes_tensors |= parameter.type.kind() == "TensorType"


def _is_fixed(name: str, value: object) -> bool:
    return name == "training" or isinstance(value, torch.device)


def _check_storable(name: str, value: object) -> None:
    if isinstance(value, torch.ScriptObject) and name == PACKED_CHILD:
        raise text.Unspellable(
            "the packed weights of a quantized layer in TorchScript; compile the module that the "
            "script was made from"
        )
    if not is_storable(value):
        raise text.Unspellable(
            f"the attribute '{name}', a {type(value).__name__}; keep dense tensors, numbers and "
            "strings in attributes, alone or in lists, tuples and dicts"
        )


@functools.cache
def _parse_schema(schema: str) -> Any:
    return None if schema == "(no schema)" else parse_schema(schema)

"""Walks the nodes of a graph, and goes into its functions and branches."""

import collections
import dataclasses
import re
from collections.abc import Iterable, Iterator, Mapping, MutableMapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from ingle._errors import Error
from ingle._foreign.onnx import attention, corrections, quantized, recurrent, resizing, windows  # noqa: F401
from ingle._foreign.onnx.audited import CONVERTED, OPSET
from ingle._foreign.onnx.graph import (
    RULES,
    Graph,
    Inputs,
    Type,
    find_defaults,
    find_schema,
    make_node,
    read_attribute,
    show,
)
from ingle._foreign.onnx.opsets import OLDEST_OPSET, flattens_input, upgrade
from ingle._foreign.onnx.shapes import reshape
from ingle._foreign.onnx.text import Array, Unsupported, names, types
from ingle._foreign.onnx.values import Tensor, constant, product

_MAX_DEPTH = 64
_MAX_ERRORS = 10
_CONSTANT_DTYPES = {"float": np.float32, "floats": np.float32, "int": np.int64, "ints": np.int64}


class _Spoilt(Exception):
    """The node reads the result of one that has been reported."""


@dataclasses.dataclass
class Scope:
    # The result of a node that has failed is None.
    values: MutableMapping[str, Tensor | None]
    opset: int
    # In a function, those of the node that calls it.
    attributes: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    # In a function that defines a standard op, errors name the node that uses the op.
    is_definition: bool = False
    depth: int = 0
    # The function's inputs that its caller leaves out. So do the nodes that read them.
    absent: frozenset[str] = frozenset()

    def find_input(self, name: str) -> Tensor | None:
        is_absent = not name or (name in self.absent and name not in self.values)
        return None if is_absent else self.find(name)

    def find(self, name: str) -> Tensor:
        if name not in self.values:
            raise Unsupported(f"it reads {name!r}, which nothing before it gives")
        if (value := self.values[name]) is None:
            raise _Spoilt
        return value


def find_opset(imports: Iterable[onnx.OperatorSetIdProto], otherwise: int = OPSET) -> int:
    """The version of the standard ops. A graph that has none of those need not state it."""
    opset = next((i.version for i in imports if i.domain in ("", "ai.onnx")), otherwise)
    if not OLDEST_OPSET <= opset <= OPSET:
        raise Unsupported(
            f"it has opset {opset}, but Ingle reads those from {OLDEST_OPSET} to {OPSET}; export "
            "it for one of those, or convert it with onnx.version_converter"
        )
    return opset


def _list_read_names(nodes: Iterable[onnx.NodeProto]) -> Iterator[str]:
    for node in nodes:
        yield from node.input
        for attribute in node.attribute:
            yield from _list_read_names(attribute.g.node)
            yield from (output.name for output in attribute.g.output)


class Walker:
    def __init__(self, g: Graph, path: Path, functions: Iterable[onnx.FunctionProto]) -> None:
        self._g = g
        self._path = path
        self._functions = {(f.domain, f.name, f.overload): f for f in functions}
        # For each cause, the nodes that it stops.
        self._faults: dict[str, list[str]] = collections.defaultdict(list)

    def run_main(self, graph: onnx.GraphProto, scope: Scope) -> list[Tensor]:
        """The graph's outputs. One error reports every node that cannot be compiled."""
        try:
            outputs = self._run_graph(graph, scope)
        except _Spoilt:
            outputs = []
        if not self._faults:
            return outputs
        lines = [
            f"{self._path}: cannot compile {first}{f' and {len(rest)} more' if rest else ''}: {why}"
            for why, (first, *rest) in self._faults.items()
        ]
        raise Error("\n".join(lines[:_MAX_ERRORS]))

    def _read_tensor(self, tensor: onnx.TensorProto) -> Array:
        try:
            array = numpy_helper.to_array(tensor, str(self._path.parent))
        except (onnx.checker.ValidationError, OSError, KeyError, TypeError, ValueError) as error:
            why = _explain_unreadable(tensor, error)
            raise Error(f"{self._path}: cannot read the tensor {tensor.name!r}: {why}") from None
        # An array of objects would pass for one of sizes.
        return array.astype(str) if array.dtype == object else array

    def _run_graph(self, graph: onnx.GraphProto, scope: Scope) -> list[Tensor]:
        if graph.sparse_initializer:
            raise Unsupported("it has sparse initializers; store them as dense ones")
        for tensor in graph.initializer:
            array = self._read_tensor(tensor)
            scope.values[tensor.name] = constant(array, array.dtype, tensor.name)
        return self._run(graph.node, [output.name for output in graph.output], scope)

    def _run(
        self, nodes: Sequence[onnx.NodeProto], outputs: Sequence[str], scope: Scope
    ) -> list[Tensor]:
        if scope.depth > _MAX_DEPTH:
            raise Error(
                f"{self._path}: its functions and branches nest more than {_MAX_DEPTH} deep"
            )
        read = {*_list_read_names(nodes), *outputs} - {""}
        for node in nodes:
            if scope.is_definition:
                self._run_node(node, scope, read)
                continue
            name = node.name or next(filter(None, node.output), "")
            description = f"the {node.op_type} node {'' if node.name else 'that gives '}{name!r}"
            self._g.body.begin_node(node.op_type, name, description)
            try:
                self._run_node(node, scope, read)
                continue
            except Unsupported as fault:
                self._faults[str(fault)].append(description)
            except _Spoilt:
                pass
            scope.values.update(dict.fromkeys(node.output))
        return [scope.find(name) for name in outputs]

    def _run_node(self, node: onnx.NodeProto, scope: Scope, read: set[str]) -> None:
        function = self._functions.get((node.domain, node.op_type, node.overload))
        op = node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"
        if not function:
            _check_supported(op, scope)
        inputs = [scope.find_input(name) for name in node.input]
        while inputs and not inputs[-1]:
            inputs.pop()
        attributes = self._read_attributes(node.attribute, scope)
        if function:
            results = self._call(function, inputs, attributes, scope, is_definition=False)
        elif op == "Constant":
            results = [_make_constant(attributes, node.output[0] if node.output else "")]
        elif op == "If":
            results = self._branch(inputs, attributes, scope)
        else:
            needed = max((i + 1 for i, name in enumerate(node.output) if name in read), default=1)
            results = self._apply(op, inputs, attributes, len(node.output), needed, scope)
        scope.values.update(zip(node.output, results, strict=False))
        for name in read.intersection(node.output[len(results) :]):
            raise Unsupported(f"its output {name!r} is not supported, only those before it")

    def _read_attributes(
        self, attributes: Iterable[onnx.AttributeProto], scope: Scope
    ) -> dict[str, Any]:
        values = {}
        for attribute in attributes:
            if attribute.ref_attr_name:
                value = scope.attributes.get(attribute.ref_attr_name)
            elif attribute.type == attribute.TENSOR:
                value = self._read_tensor(attribute.t)
            else:
                value = read_attribute(attribute)
            if value is not None:
                values[attribute.name] = value
        return values

    def _apply(
        self,
        op: str,
        inputs: list[Tensor | None],
        attributes: dict[str, Any],
        count: int,
        needed: int,
        scope: Scope,
    ) -> list[Tensor]:
        """The node has `count` outputs, and those after the first `needed` are never read."""
        g = self._g
        expected: list[Type] = []
        attributes = find_defaults(op, scope.opset) | attributes
        if op == "Dropout" and scope.opset < 10 and needed > 1:
            raise Unsupported("its opset leaves open what the mask holds; export with opset 10 on")
        try:
            if find_schema(op, scope.opset):
                _verify(make_node(op, inputs, attributes, count), scope.opset)
            if flattens_input(op, scope.opset):
                return [self._apply_flattened(op, inputs, attributes["axis"])]
            op = upgrade(g, op, scope.opset, inputs, attributes, count)
            if op in RULES and find_schema(op):
                expected = g.infer(make_node(op, inputs, attributes, count), inputs)
            results = g.apply(op, inputs, attributes, needed if op in RULES else count)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            # ONNX's own checks leave much to the runtime, such as the lengths of lists.
            raise Unsupported(
                f"its inputs and attributes do not fit each other ({error})"
            ) from error
        if results is None and op == "Attention":
            return attention.widen(
                g, inputs, lambda x: self._expand(op, x, attributes, count, scope)
            )
        if results is None:
            return self._expand(op, inputs, attributes, count, scope)
        for result, type in zip(results, expected, strict=False):
            _check_agreement(result, type)
        return results

    def _apply_flattened(self, op: str, inputs: Inputs, axis: int) -> Tensor:
        [x] = filter(None, inputs)
        axis = x.wrap_axis(axis)
        rows = reshape(self._g, x, [*x.shape[:axis], product(x.shape[axis:])])
        return reshape(self._g, self._g.op(op, rows, axis=-1), x.shape)

    def _expand(
        self, op: str, inputs: Inputs, attributes: dict[str, Any], count: int, scope: Scope
    ) -> list[Tensor]:
        """Runs the function by which ONNX defines an op."""
        # A newer function may mean something else, as HammingWindow's does.
        opset = next(v for v in range(scope.opset, OPSET + 1) if _find_function_version(op, v))
        schema: Any = find_schema(op, opset)
        version = _find_function_version(op, opset)
        attributes = find_defaults(op, opset) | attributes
        node = make_node(op, inputs, attributes, count)
        self._g.infer(node, inputs)
        if version in schema.context_dependent_function_opset_versions:
            given = [self._g.describe(x) if x else onnx.TypeProto() for x in inputs]
            serialized = schema.get_context_dependent_function_with_opset_version(
                version, node.SerializeToString(), [type.SerializeToString() for type in given]
            )
        else:
            serialized = schema.get_function_with_opset_version(version)
        if not serialized:
            raise Unsupported(f"{op} is not supported with these inputs and attributes")
        function = onnx.FunctionProto.FromString(serialized)
        del function.output[count:]
        return self._call(function, inputs, attributes, scope, is_definition=True)

    def _call(
        self,
        function: onnx.FunctionProto,
        inputs: Inputs,
        attributes: dict[str, Any],
        caller: Scope,
        *,
        is_definition: bool,
    ) -> list[Tensor]:
        values = {name: x for name, x in zip(function.input, inputs, strict=False) if x}
        scope = Scope(
            dict(values),
            find_opset(function.opset_import, caller.opset),
            self._read_attributes(function.attribute_proto, caller) | attributes,
            is_definition or caller.is_definition,
            caller.depth + 1,
            frozenset(function.input).difference(values),
        )
        return self._run(function.node, function.output, scope)

    def _branch(self, inputs: Inputs, attributes: dict[str, Any], scope: Scope) -> list[Tensor]:
        g = self._g
        graphs = {name for name, value in attributes.items() if isinstance(value, onnx.GraphProto)}
        if len(inputs) != 1 or not inputs[0] or graphs != {"then_branch", "else_branch"}:
            raise Unsupported("it must have one input and two branches")
        if inputs[0].dtype != bool:
            raise Unsupported(f"its condition is {show(inputs[0])}, but must be bool")

        def run(branch: str) -> list[Tensor]:
            values = collections.ChainMap({}, scope.values)
            inner = dataclasses.replace(scope, values=values, depth=scope.depth + 1)
            return self._run_graph(attributes[branch], inner)

        condition = reshape(g, inputs[0], [])
        if condition.constant is not None:
            return run("then_branch" if condition.constant else "else_branch")
        regions, sides = [], []
        for branch in "else_branch", "then_branch":
            with g.body.region() as lines:
                sides.append(run(branch))
                refs = [g.refer(x) for x in sides[-1]]
                g.body.add(f"torch.operator_terminator {names(refs)} : {types(refs)}")
            regions.append(lines)
        if len(sides[0]) != len(sides[1]):
            raise Unsupported("its branches give different numbers of outputs")
        merged = [_merge_types(*pair) for pair in zip(*sides, strict=True)]
        return g.write("If", [g.cast(condition, np.int64)], {}, merged, regions)


def _explain_unreadable(tensor: onnx.TensorProto, error: Exception) -> str:
    if not (found := re.search(r"but it (is a symbolic link|has multiple hard links)", str(error))):
        return str(error)
    location = {entry.key: entry.value for entry in tensor.external_data}["location"]
    return (
        f"its data file {location!r} {found[1]}, which the onnx package refuses, since a link can "
        "lead out of the model's folder. If you trust the model, copy it and its data into one "
        "folder with cp -L. The cache of the Hugging Face hub has such links, so download from "
        "there with local_dir="
    )


def _find_function_version(op: str, opset: int) -> int:
    """That of the function which defines the op in this opset, or 0 if there is none."""
    if not (schema := find_schema(op, opset)):
        return 0
    kinds = "function_opset_versions", "context_dependent_function_opset_versions"
    return max((v for kind in kinds for v in getattr(schema, kind) if v <= opset), default=0)


def _check_supported(op: str, scope: Scope) -> None:
    is_known = op in RULES or op in CONVERTED or op in ("Constant", "If", "Scatter", "Upsample")
    if not (is_known or _find_function_version(op, OPSET)):
        if scope.is_definition:
            raise Unsupported(f"ONNX defines it by way of {op}, which is not supported")
        is_fused = op.startswith("com.microsoft.")
        advice = "; take the file from before ONNX Runtime optimized it" if is_fused else ""
        raise Unsupported(f"the op {op} is not supported{advice}")
    if find_schema(op) and not find_schema(op, scope.opset):
        raise Unsupported(f"opset {scope.opset} has no op {op}")


def _verify(node: onnx.NodeProto, opset: int) -> None:
    """Checks the number of inputs, and the names and types of the attributes."""
    if node.op_type in ("Scatter", "Upsample", "GroupNormalization"):
        return  # ONNX's checker refuses an op that is deprecated.
    context = onnx.checker.C.CheckerContext()
    context.ir_version, context.opset_imports = onnx.IR_VERSION, {"": opset}
    try:
        onnx.checker.check_node(node, context)
    except onnx.checker.ValidationError as error:
        raise Unsupported(f"it is not valid: {str(error).splitlines()[0]}") from None


def _make_constant(attributes: dict[str, Any], name: str) -> Tensor:
    for key, value in attributes.items():
        if key == "value" and isinstance(value, np.ndarray):
            return constant(value, value.dtype, name)
        dtype = _CONSTANT_DTYPES.get(key.removeprefix("value_"))
        if dtype and np.asarray(value).dtype.kind in "if":
            return constant(value, dtype, name)
    raise Unsupported("it must hold numbers, or a dense tensor of them")


def _merge_types(a: Tensor, b: Tensor) -> Type:
    if (a.dtype, a.rank) != (b.dtype, b.rank):
        raise Unsupported(
            f"its branches give {show(b)} and {show(a)}, and only the run can tell which; if a "
            "size decides, fix the named axes with sizes="
        )
    return a.dtype, [x if x == y else None for x, y in zip(a.shape, b.shape, strict=True)]


def _check_agreement(result: Tensor, expected: Type) -> None:
    """Holds a rule to the type that ONNX itself works out."""
    dtype, shape = expected
    pairs = zip(result.shape, shape or (), strict=False)
    if (
        dtype not in (result.dtype, object)
        or (shape is not None and len(shape) != result.rank)
        or any(isinstance(x, int) and isinstance(y, int) and x != y for x, y in pairs)
    ):
        sizes = [size if isinstance(size, int) else "?" for size in shape or ()]
        raise Unsupported(f"its result would be {show(result)}, but ONNX defines {dtype}{sizes}")

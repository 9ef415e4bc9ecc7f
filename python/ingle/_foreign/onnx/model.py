"""Reads an ONNX file, and writes the function around its graph."""

import numbers
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError

from ingle._errors import Error
from ingle._foreign.converter import ConversionFailure, convert
from ingle._foreign.onnx.audited import OPSET
from ingle._foreign.onnx.graph import Graph, to_dtype
from ingle._foreign.onnx.nodes import Scope, Walker, find_opset
from ingle._foreign.onnx.text import INT, Array, Ref, Unsupported, names, tensor_type, types
from ingle._foreign.onnx.values import MAX_FOLDED, Extent, Size, Tensor
from ingle._frontend.names import quote
from ingle._model.structure import describe_named_tensors

# Some exporters write these for a size that has no name.
_NO_NAMES = ("", "?", "None", "-1")
_MAX_SIZE = 2**40


def import_model(
    path: Path, sizes: Mapping[str, int] | None, example_sizes: Mapping[str, int] | None
) -> tuple[str, dict[str, Array]]:
    """The text of the `torch` dialect, and the weights that it names."""
    model = _read_model(path)
    # In old files every initializer is an input too. It counts as a constant.
    initialized = {tensor.name for tensor in model.graph.initializer}
    inputs = [input for input in model.graph.input if input.name not in initialized]
    axes = {d.dim_param for i in inputs for d in i.type.tensor_type.shape.dim} - {*_NO_NAMES}
    g = Graph(str(path))
    arguments = _Arguments(
        g, _check_sizes(sizes, "sizes", axes), _check_sizes(example_sizes, "example_sizes", axes)
    )
    try:
        scope = Scope({}, find_opset(model.opset_import))
        for input in inputs:
            if not input.name or input.name in scope.values:
                raise Unsupported(f"its inputs need distinct names, but one is {input.name!r}")
            scope.values[input.name] = arguments.add(input)
        outputs = Walker(g, path, model.functions).run_main(model.graph, scope)
        results = {}
        for output, x in zip(model.graph.output, outputs, strict=True):
            # A dict has each name once, so the later outputs would change places.
            if output.name in results:
                raise Unsupported(f"it lists the output {output.name!r} twice; remove one of them")
            results[output.name] = g.refer(x)
    except Unsupported as fault:
        raise Error(f"{path}: cannot compile the graph: {fault}") from None
    try:
        text = _write_module(g, arguments.refs, results)
        text = convert(text.encode(), ["--convert-torch-onnx-to-torch", "--canonicalize"], "ONNX")
    except ConversionFailure as failure:
        raise Error(_explain_failure(path, str(failure), g.body.nodes)) from None
    return text, {name: array for name, (_, array) in g.weights.items()}


def _read_model(path: Path) -> onnx.ModelProto:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise Error(f"cannot read '{path}': {error.strerror}") from None
    if content.startswith(b"version https://git-lfs"):
        raise Error(f"'{path}' is only a pointer of Git LFS; fetch the file with git lfs pull")
    model = onnx.ModelProto()
    try:
        model.ParseFromString(content)
    except DecodeError:
        model.Clear()
    # Protobuf takes any file that ends between two fields.
    domains = {"" if i.domain == "ai.onnx" else i.domain for i in model.opset_import}
    has_opset = "" in domains or all(node.domain in domains for node in model.graph.node)
    if not (model.graph.output and has_opset and _has_text_for_names(model)):
        raise Error(f"'{path}' is not an ONNX model, or is damaged or cut short")
    return model


def _has_text_for_names(model: onnx.ModelProto) -> bool:
    """Protobuf gives bytes for a string that is not UTF-8."""
    nodes = [node for function in model.functions for node in function.node]
    return all(isinstance(name, str) for name in _list_names(model.graph, nodes))


def _list_names(graph: onnx.GraphProto, nodes: Sequence[onnx.NodeProto] = ()) -> Iterator[object]:
    yield from (x.name for x in (*graph.input, *graph.output, *graph.initializer))
    yield from (d.dim_param for input in graph.input for d in input.type.tensor_type.shape.dim)
    for node in (*graph.node, *nodes):
        yield from (node.name, node.op_type, node.domain, *node.input, *node.output)
        for attribute in node.attribute:
            yield attribute.name
            yield from _list_names(attribute.g) if attribute.HasField("g") else ()


def _check_sizes(sizes: Any, parameter: str, axes: set[str]) -> dict[str, int]:
    if sizes is None:
        return {}
    if not isinstance(sizes, Mapping):
        raise Error(f'{parameter} is {sizes!r}; give a dict such as {{"batch": 1}}')
    for name, size in sizes.items():
        if name not in axes:
            raise Error(
                f"{parameter} names {name!r}, but the inputs' named axes are {sorted(axes)}"
            )
        if not isinstance(size, numbers.Integral) or not 0 <= int(size) <= _MAX_SIZE:
            raise Error(f"{parameter} gives {size!r} for {name!r}; give an integer from 0 to 2**40")
    return {name: int(size) for name, size in sizes.items()}


class _Arguments:
    """Declares the inputs, so that the compiled code checks that equal names have equal sizes."""

    def __init__(self, g: Graph, fixed: dict[str, int], examples: dict[str, int]) -> None:
        self.refs: dict[str, Ref] = {}
        self._g = g
        self._fixed = fixed
        self._examples = examples
        self._symbols: dict[str, tuple[Ref, Size]] = {}

    def add(self, input: onnx.ValueInfoProto) -> Tensor:
        declared = input.type.tensor_type
        if not declared.elem_type or not declared.HasField("shape"):
            raise Unsupported(f"the input {input.name!r} must be a tensor whose rank is stated")
        axes: list[int | str] = []
        for axis, size in enumerate(declared.shape.dim):
            if size.HasField("dim_value") and size.dim_value >= 0:
                axes.append(size.dim_value)
            elif size.dim_param in _NO_NAMES:
                axes.append(f"{input.name}.shape[{axis}]")
            else:
                axes.append(self._fixed.get(size.dim_param, size.dim_param))
        try:
            dtype = to_dtype(declared.elem_type)
            self.refs[input.name] = ref = self._g.body.new_ref(tensor_type(dtype, axes))
        except Unsupported as fault:
            raise Unsupported(f"for the input {input.name!r}, {fault}") from None
        shape = tuple(self._find_extent(size, ref, axis) for axis, size in enumerate(axes))
        self._bind(ref, axes)
        return Tensor(dtype, shape, ref)

    def _find_extent(self, size: int | str, ref: Ref, axis: int) -> Extent:
        if isinstance(size, int):
            return size
        if size not in self._symbols:
            op = f"torch.symbolic_int {quote(size)} {{min_val = 0, max_val = {_MAX_SIZE}}}"
            if size in self._examples:
                op += f" {{ingle.example_size = {self._examples[size]}}}"
            self._symbols[size] = (
                self._g.body.define(f"{op} : {INT}", INT),
                self._g.measure(ref, axis),
            )
        return self._symbols[size][1]

    def _bind(self, ref: Ref, axes: list[int | str]) -> None:
        if used := list(dict.fromkeys(size for size in axes if isinstance(size, str))):
            symbols = names([self._symbols[name][0] for name in used])
            parameters = ", ".join(f"s{index}" for index in range(len(used)))
            sizes = ", ".join(f"s{used.index(s)}" if isinstance(s, str) else str(s) for s in axes)
            operands = f"{ref.name}, [{symbols}], affine_map<()[{parameters}] -> ({sizes})>"
            self._g.body.add(f"torch.bind_symbolic_shape {operands} : {ref.type}")


def _write_module(g: Graph, inputs: dict[str, Ref], results: dict[str, Ref]) -> str:
    def named(name: str) -> str:
        return f"{{ingle.name = {quote(name)}}}"

    arguments = [*inputs.items(), *((name, ref) for name, (ref, _) in g.weights.items())]
    parameters = ", ".join(f"{ref.name}: {ref.type} {named(name)}" for name, ref in arguments)
    outputs = ", ".join(f"{ref.type} {named(name)}" for name, ref in results.items())
    metadata = quote(describe_named_tensors(list(inputs), list(results)))
    # Other constants may have been worked out from a small one, so no checkpoint replaces it.
    is_small = {quote(name): array.size <= MAX_FOLDED for name, (_, array) in g.weights.items()}
    constants = ", ".join(f"{name} = []" for name in is_small if is_small[name])
    replaceable = ", ".join(name for name in is_small if not is_small[name])
    refs = list(results.values())
    return "\n".join(
        [
            f"module attributes {{ingle.checkpoint_names = {{{constants}}},",
            f"    ingle.state_dict = {{names = [{replaceable}]}}}} {{",
            f"func.func @forward({parameters}) -> ({outputs}) attributes {{",
            f"    ingle.num_inputs = {len(inputs)}, ingle.metadata = {metadata},",
            f"    torch.onnx_meta.opset_version = {OPSET} : si64}} {{",
            *g.body.lines,
            f"return {names(refs)} : {types(refs)}",
            "}}",
        ]
    )


def _explain_failure(path: Path, message: str, nodes: Sequence[str]) -> str:
    if found := re.search(r"failed to legalize.*onnx\.node = (\d+)", message):
        return (
            f"{path}: cannot compile {nodes[int(found[1])]}: torch-mlir's converter does not take "
            "it with these attributes and types"
        )
    return f"{path}: cannot convert the graph: {message}"

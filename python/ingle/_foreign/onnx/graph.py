"""Gives each op its types, and writes it for the converter."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ingle._foreign.onnx.audited import CONVERTED, OPSET
from ingle._foreign.onnx.folding import can_fold, fold
from ingle._foreign.onnx.text import DTYPES, INT, Array, Body, Ref, Unsupported, tensor_type
from ingle._foreign.onnx.values import MAX_FOLDED, Extent, Maker, Size, Tensor, constant
from ingle._frontend.names import Names

# A size that is None is one that nothing is known of.
Shape = Sequence[Extent | None]
Type = tuple[np.dtype[Any], Shape | None]
Inputs = Sequence[Tensor | None]
_Rule = TypeVar("_Rule", bound=Callable[..., Any])

# A rule takes the graph, the op's inputs, and by keyword the attributes that it heeds. One with the
# parameter `outputs` is told how many are read. NotImplemented leaves the op to its function.
RULES: dict[str, Callable[..., Any]] = {}


def rule(*ops: str) -> Callable[[_Rule], _Rule]:
    """Registers what stands for some ops. With several, it gets the op's name first."""

    def register(function: _Rule) -> _Rule:
        for op in ops:
            RULES[op] = functools.partial(function, op) if len(ops) > 1 else function
        return function

    return register


@functools.cache
def find_schema(op: str, opset: int = OPSET) -> onnx.defs.OpSchema | None:
    try:
        return onnx.defs.get_schema(op, opset, "")
    except onnx.defs.SchemaError:
        return None


def read_attribute(attribute: onnx.AttributeProto) -> Any:
    value = helper.get_attribute_value(attribute)
    if attribute.type == attribute.STRINGS:
        return [item.decode(errors="replace") for item in value]
    return value.decode(errors="replace") if isinstance(value, bytes) else value


@functools.cache
def find_defaults(op: str, opset: int = OPSET) -> dict[str, Any]:
    schema = find_schema(op, opset)
    values = {name: a.default_value for name, a in schema.attributes.items()} if schema else {}
    return {name: read_attribute(value) for name, value in values.items() if value.type}


def to_code(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def to_dtype(code: int) -> np.dtype[Any]:
    try:
        return np.dtype(helper.tensor_dtype_to_np_dtype(code))
    except KeyError:
        raise Unsupported(f"{code} is not the number of an element type") from None


def make_node(op: str, inputs: Inputs, attributes: Mapping[str, Any], count: int) -> onnx.NodeProto:
    names = [f"input{index}" if x else "" for index, x in enumerate(inputs)]
    node = helper.make_node(op, names, [f"output{index}" for index in range(count)])
    for name, value in attributes.items():
        if isinstance(value, np.ndarray):
            value = numpy_helper.from_array(value)
        kind = onnx.AttributeProto.INTS if isinstance(value, list) and not value else None
        node.attribute.append(helper.make_attribute(name, value, attr_type=kind))
    return node


def _keep_heeded(op: str, attributes: Mapping[str, Any], heeded: frozenset[str]) -> dict[str, Any]:
    defaults = find_defaults(op)
    for name, value in attributes.items():
        if name not in heeded and value != defaults.get(name):
            raise Unsupported(f"{op} is not supported with {name}={value!r}")
    return {name: value for name, value in (defaults | dict(attributes)).items() if name in heeded}


@functools.cache
def _find_keywords(op: str) -> frozenset[str]:
    parameters = inspect.signature(RULES[op]).parameters.values()
    return frozenset(p.name for p in parameters if p.kind == p.KEYWORD_ONLY)


def _is_splat(array: Array) -> bool:
    # A matrix stays a weight, so that `precision` treats it like any other.
    if array.ndim > 1 and array.size > MAX_FOLDED and any(array.strides):
        return False
    bits = array.view(f"u{array.itemsize}")
    return not array.size or not any(array.strides) or bool((bits == bits.flat[0]).all())


class Graph:
    """The function that is being written. Its ops mean what they do in the newest opset."""

    def __init__(self, file: str) -> None:
        self.body = Body(file)
        # The constants that become arguments, by their names.
        self.weights: dict[str, tuple[Ref, Array]] = {}
        self._weight_refs: dict[Tensor, Ref] = {}
        self._weight_names = Names(["", "__metadata__"])
        self._sizes: dict[str, Size] = {}

    def apply(
        self, op: str, inputs: Inputs, attributes: Mapping[str, Any], count: int = 1
    ) -> list[Tensor] | None:
        """The op's first results, or None if it has neither a rule nor the converter's trust."""
        if op not in RULES:
            return self.convert(op, inputs, attributes, count) if op in CONVERTED else None
        keywords = _keep_heeded(op, attributes, _find_keywords(op))
        if "outputs" in _find_keywords(op):
            keywords["outputs"] = count
        try:
            inspect.signature(RULES[op]).bind(self, *inputs, **keywords)
        except TypeError as error:
            raise Unsupported(f"its inputs and attributes do not fit the op: {error}") from None
        results = RULES[op](self, *inputs, **keywords)
        if results is NotImplemented:
            return None
        return [results] if isinstance(results, Tensor) else list(results)

    def op(self, op: str, *inputs: Any, **attributes: Any) -> Tensor:
        """A number or a list among the inputs gets the first dtype there that is not bool."""
        dtypes = [x.dtype for x in inputs if isinstance(x, Tensor) and x.dtype != bool]
        tensors = [
            x if x is None or isinstance(x, Tensor) else constant(x, dtypes[0]) for x in inputs
        ]
        results = self.apply(op, tensors, attributes)
        assert results, op
        return results[0]

    def cast(self, x: Tensor, dtype: Any) -> Tensor:
        return self.op("Cast", x, to=to_code(dtype))

    def widen(self, x: Tensor) -> Tensor:
        """Floats of 16 bits become float32, for a formula of several steps."""
        return self.cast(x, np.float32) if x.is_float and x.dtype.itemsize < 4 else x

    def convert(
        self, op: str, inputs: Inputs, attributes: Mapping[str, Any], count: int = 1
    ) -> list[Tensor]:
        """Folds an op, or hands it to the converter as it is."""
        attributes = _keep_heeded(op, attributes, CONVERTED[op])
        if known := self.fold(op, inputs, attributes):
            return [known]
        types = self.infer(make_node(op, inputs, attributes, count), inputs)
        return self.write(op, inputs, attributes, types)

    def fold(self, op: str, inputs: Inputs, attributes: Mapping[str, Any]) -> Tensor | None:
        if not can_fold(op, inputs):
            return None
        node = make_node(op, inputs, attributes, 1)
        [(dtype, shape)] = self.infer(node, inputs)
        return fold(node, inputs, attributes, dtype, _require_rank(shape))

    def describe(self, x: Tensor) -> onnx.TypeProto:
        shape: list[int | str] = []
        for size in x.shape:
            if isinstance(size, Size):
                self._sizes[repr(size)] = size
            shape.append(size if isinstance(size, int) else repr(size))
        return helper.make_tensor_type_proto(to_code(x.dtype), shape)

    def infer(self, node: onnx.NodeProto, inputs: Inputs) -> list[Type]:
        """The types of a node's results, by ONNX's own rules. Those also check its inputs."""
        given = {name: x for name, x in zip(node.input, inputs, strict=True) if x}
        data = {
            name: numpy_helper.from_array(x.constant)
            for name, x in given.items()
            if x.is_folded and x.constant is not None
        }
        schema = find_schema(node.op_type)
        assert schema
        try:
            found = onnx.shape_inference.infer_node_outputs(
                schema,
                node,
                {name: self.describe(x) for name, x in given.items()},
                data,
                opset_imports=[helper.make_opsetid("", OPSET)],
            )
        except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
            shown = ", ".join(map(show, given.values()))
            raise Unsupported(f"it is not valid for the inputs {shown}: {error}") from None
        return [self._read_type(found.get(name, onnx.TypeProto())) for name in node.output]

    def _read_type(self, type: onnx.TypeProto) -> Type:
        tensor = type.tensor_type
        shape = [
            size.dim_value if size.HasField("dim_value") else self._sizes.get(size.dim_param)
            for size in tensor.shape.dim
        ]
        if any(isinstance(size, int) and size < 0 for size in shape):
            raise Unsupported("its result would have a negative size")
        dtype = to_dtype(tensor.elem_type) if tensor.elem_type else np.dtype(object)
        return dtype, shape if tensor.HasField("shape") else None

    def infer_op(self, op: str, inputs: Inputs, attributes: Mapping[str, Any]) -> Shape:
        """The shape of an op's first result."""
        return _require_rank(self.infer(make_node(op, inputs, attributes, 1), inputs)[0][1])

    def write(
        self,
        op: str,
        inputs: Inputs,
        attributes: Mapping[str, Any],
        types: Sequence[Type],
        regions: Sequence[Sequence[str]] = (),
    ) -> list[Tensor]:
        """Writes an op for the converter, with no check."""
        known = [(dtype, _require_rank(shape)) for dtype, shape in types]
        operands = [self.refer(x) for x in inputs]
        spelt = [tensor_type(*type) for type in known]
        refs = self.body.onnx_op(op, operands, attributes, spelt, regions)
        results = [self.wrap(ref, *type) for ref, type in zip(refs, known, strict=True)]
        results[0].maker = Maker(op, inputs, attributes)
        return results

    def aten(self, op: str, operands: Sequence[Any], dtype: np.dtype[Any], shape: Shape) -> Tensor:
        """Writes one of PyTorch's ops, past the converter."""
        refs = [self.refer(operand) for operand in operands]
        [ref] = self.body.torch_results(f"aten.{op}", refs, [tensor_type(dtype, shape)])
        return self.wrap(ref, dtype, shape)

    def wrap(self, ref: Ref, dtype: np.dtype[Any], shape: Shape) -> Tensor:
        sizes = (self.measure(ref, i) if size is None else size for i, size in enumerate(shape))
        # The op fails if a size is negative, so from here on none is.
        known = (replace(s, is_natural=True) if isinstance(s, Size) else s for s in sizes)
        return Tensor(dtype, tuple(known), ref)

    def measure(self, ref: Ref, axis: int) -> Size:
        size = self.body.torch_op("aten.size.int", [ref, self.body.constant(axis)], INT)
        return Size(self.body, (size.name,), is_natural=True)

    def read_extents(self, x: Tensor) -> list[Extent]:
        """The elements of a number or a vector of integers."""
        if x.data is not None:
            return list(x.data.ravel().tolist())
        if x.rank > 1 or (x.rank == 1 and not isinstance(x.shape[0], int)):
            raise Unsupported(f"it needs a fixed number of sizes, but gets {show(x)}")
        count = x.require_static(0) if x.rank else 1
        items = [
            self.aten("select.int", [x, 0, i], x.dtype, []) if x.rank else x for i in range(count)
        ]
        refs = [self.body.torch_op("aten.item", [self.refer(item)], INT) for item in items]
        return [Size(self.body, (ref.name,)) for ref in refs]

    def refer(self, value: Any) -> Ref:
        """The SSA value of a tensor, a size, a list of either, a dtype or a Python constant."""
        if isinstance(value, Tensor):
            return value.ref or self._write_data(value)
        if isinstance(value, Size):
            return value.write()
        if isinstance(value, list | tuple):
            return self.body.list_of([self.refer(item) for item in value])
        if isinstance(value, np.dtype):
            tensor_type(value, [])
            return self.body.constant(DTYPES[value.name][1])
        return self.body.constant(value)

    def _write_data(self, x: Tensor) -> Ref:
        assert x.data is not None
        type = tensor_type(x.dtype, x.shape)
        if x.constant is None:
            items = x.data.ravel().tolist()
            flat = self.aten("tensor", [items, x.dtype, None, False], x.dtype, [len(items)])
            return self.refer(self.aten("reshape", [flat, x.shape], x.dtype, x.shape))
        if _is_splat(x.data):
            return self.body.splat(x.data)
        if x.dtype.name == "bfloat16":
            # The binding takes no NumPy array of it. This conversion is made ahead of time.
            wide = self._add_weight(x, x.data.astype(np.float32))
            operands = [wide, *map(self.refer, [x.dtype, False, False, None])]
            return self.body.torch_op("aten.to.dtype", operands, type)
        return self._add_weight(x, x.data)

    def _add_weight(self, x: Tensor, array: Array) -> Ref:
        if x not in self._weight_refs:
            self._weight_refs[x] = ref = self.body.new_ref(tensor_type(array.dtype, array.shape))
            self.weights[self._weight_names.take(x.name)] = ref, array
        return self._weight_refs[x]


def _require_rank(shape: Shape | None) -> Shape:
    if shape is None:
        raise Unsupported("the rank of its result is known only at run time")
    return shape


def show(x: Tensor) -> str:
    sizes = (str(size) if isinstance(size, int) else "?" for size in x.shape)
    return f"{x.dtype.name}[{', '.join(sizes)}]"

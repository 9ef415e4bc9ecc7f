"""The quantized ops, as the arithmetic that defines them.

The converter gives them PyTorch's quantized tensors, and loses the scales of some biases. In the
form `(level - zero) * scale`, the compiler finds the products that it can make of integers.
"""

from typing import Any

import numpy as np

from ingle._foreign.onnx.graph import Graph, rule, to_dtype
from ingle._foreign.onnx.shapes import along, expand, reshape, slice_axis
from ingle._foreign.onnx.text import Unsupported
from ingle._foreign.onnx.values import Tensor, constant, find_limits, product
from ingle._foreign.onnx.windows import Ints, convolve


def _align(g: Graph, parameter: Tensor, x: Tensor, axis: int, block_size: int = 0) -> Tensor:
    """Shapes a scale or a zero point so that it broadcasts to `x`."""
    if product(parameter.shape) == 1:
        return reshape(g, parameter, [])
    axis = x.wrap_axis(axis)
    if not block_size:
        return along(g, parameter, axis, x.rank) if parameter.rank == 1 else parameter
    before, after = parameter.shape[: axis + 1], parameter.shape[axis + 1 :]
    blocks = expand(g, reshape(g, parameter, [*before, 1, *after]), [*before, block_size, *after])
    whole = reshape(g, blocks, [*before[:-1], before[-1] * block_size, *after])
    return slice_axis(g, whole, axis, 0, x.shape[axis])


def _widen_constant(x: Tensor) -> Tensor:
    """Levels of 4 or 2 bits become bytes, and those of 16 unsigned bits become int32."""
    wider = {"int4": np.int8, "int2": np.int8, "uint4": np.uint8, "uint2": np.uint8}
    dtype = (wider | {"uint16": np.int32}).get(x.dtype.name)
    return constant(x.constant, dtype, x.name) if dtype and x.constant is not None else x


def _count_steps(
    g: Graph, x: Tensor, zero: Tensor | None, dtype: Any, axis: int, block_size: int = 0
) -> Tensor:
    steps = g.cast(_widen_constant(x), dtype)
    if zero is None or (zero.constant is not None and not zero.constant.any()):
        return steps
    # Through its own dtype, the compiler sees the range of a zero point.
    return g.op("Sub", steps, g.cast(_align(g, _widen_constant(zero), x, axis, block_size), dtype))


@rule("DequantizeLinear")
def _dequantize(
    g: Graph,
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Tensor:
    steps = _count_steps(g, x, zero, np.float32, axis, block_size)
    y = g.op("Mul", steps, _align(g, g.cast(scale, np.float32), x, axis, block_size))
    return g.cast(y, to_dtype(output_dtype) if output_dtype else scale.dtype)


@rule("QuantizeLinear")
def _quantize(
    g: Graph,
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Tensor:
    """`saturate` concerns only floats of 8 bits."""
    dtype = zero.dtype if zero else to_dtype(output_dtype) if output_dtype else np.dtype(np.uint8)
    if dtype.name not in ("uint8", "int8", "int16"):
        raise Unsupported(f"levels of {dtype.name} are not supported, only of uint8, int8, int16")
    working = to_dtype(precision) if precision else scale.dtype
    step = _align(g, g.cast(scale, working), x, axis, block_size)
    levels = g.op("Round", g.cast(g.op("Div", g.cast(x, working), step), np.float32))
    if zero:
        levels = g.op("Add", levels, g.cast(_align(g, zero, x, axis, block_size), np.float32))
    return g.cast(g.op("Clip", levels, *find_limits(dtype)), dtype)


@rule("MatMulInteger")
def _multiply_levels(
    g: Graph, a: Tensor, b: Tensor, a_zero: Tensor | None = None, b_zero: Tensor | None = None
) -> Tensor:
    rows = _count_steps(g, a, a_zero, np.int32, -2)
    return g.op("MatMul", rows, _count_steps(g, b, b_zero, np.int32, -1))


@rule("ConvInteger")
def _convolve_levels(
    g: Graph,
    x: Tensor,
    weight: Tensor,
    x_zero: Tensor | None = None,
    weight_zero: Tensor | None = None,
    *,
    auto_pad: str,
    group: int,
    dilations: Ints = None,
    kernel_shape: Ints = None,
    pads: Ints = None,
    strides: Ints = None,
) -> Tensor:
    return convolve(
        g,
        _count_steps(g, x, x_zero, np.int32, 1),
        _count_steps(g, weight, weight_zero, np.int32, 0),
        auto_pad=auto_pad,
        group=group,
        dilations=dilations,
        kernel_shape=kernel_shape,
        pads=pads,
        strides=strides,
    )


def _read(g: Graph, x: Tensor, scale: Tensor, zero: Tensor | None = None, axis: int = 1) -> Tensor:
    return _dequantize(g, x, g.cast(scale, np.float32), zero, axis=axis)


def _store(
    g: Graph, y: Tensor, like: Tensor, scale: Tensor, zero: Tensor | None = None, axis: int = 1
) -> Tensor:
    return _quantize(g, y, g.cast(scale, np.float32), zero or constant(0, like.dtype), axis=axis)


def _read_bias(g: Graph, bias: Tensor, x_scale: Tensor, weight_scale: Tensor) -> Tensor:
    return g.op("Mul", g.cast(bias, np.float32), g.op("Mul", x_scale, weight_scale))


# In the ops below, each tensor is followed by its scale and its zero point.


@rule("QLinearMatMul")
def _multiply(g: Graph, *inputs: Any) -> Tensor:
    a, b, result = inputs[:3], inputs[3:6], inputs[6:]
    y = g.op("MatMul", _read(g, a[0], a[1], a[2], -2), _read(g, b[0], b[1], b[2], -1))
    return _store(g, y, a[0], result[0], result[1], -2)


@rule("QLinearConv")
def _convolve(
    g: Graph,
    *inputs: Any,
    auto_pad: str,
    group: int,
    dilations: Ints = None,
    kernel_shape: Ints = None,
    pads: Ints = None,
    strides: Ints = None,
) -> Tensor:
    x, w, result, bias = inputs[:3], inputs[3:6], inputs[6:8], inputs[8:]
    y = convolve(
        g,
        _read(g, *x),
        _read(g, w[0], w[1], w[2], 0),
        _read_bias(g, bias[0], x[1], w[1]) if bias else None,
        auto_pad=auto_pad,
        group=group,
        dilations=dilations,
        kernel_shape=kernel_shape,
        pads=pads,
        strides=strides,
    )
    return _store(g, y, x[0], *result)


# ONNX Runtime's quantizer writes these beside the standard ops.


@rule("com.microsoft.QLinearAdd", "com.microsoft.QLinearMul")
def _combine(op: str, g: Graph, *inputs: Any) -> Tensor:
    y = g.op(op.rpartition("QLinear")[2], _read(g, *inputs[:3]), _read(g, *inputs[3:6]))
    return _store(g, y, inputs[0], *inputs[6:])


@rule("com.microsoft.QLinearSigmoid", "com.microsoft.QLinearGlobalAveragePool")
def _map(op: str, g: Graph, *inputs: Any, channels_last: int = 0) -> Tensor:
    if channels_last:
        raise Unsupported(f"{op} is not supported with channels_last=1")
    y = g.op(op.rpartition("QLinear")[2], _read(g, *inputs[:3]))
    return _store(g, y, inputs[0], *inputs[3:])


@rule("com.microsoft.QLinearConcat")
def _join(g: Graph, scale: Tensor, zero: Tensor, *inputs: Any, axis: int) -> Tensor:
    parts = [_read(g, *inputs[i : i + 3]) for i in range(0, len(inputs), 3)]
    return _store(g, g.op("Concat", *parts, axis=axis), inputs[0], scale, zero)


@rule("com.microsoft.QGemm")
def _gemm(g: Graph, *inputs: Any, alpha: float = 1.0, transA: int = 0, transB: int = 0) -> Tensor:
    a, b, bias, result = inputs[:3], inputs[3:6], inputs[6:7], inputs[7:]
    factors = _read(g, *a), _read(g, b[0], b[1], b[2], 0 if transB else 1)
    addend = _read_bias(g, bias[0], a[1], b[1]) if any(bias) else None
    y = g.op("Gemm", *factors, addend, alpha=alpha, beta=alpha, transA=transA, transB=transB)
    return _store(g, y, a[0], *result) if result else y

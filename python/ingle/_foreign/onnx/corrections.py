"""The ops that the converter gets wrong, or writes with types that PyTorch would not give.

Each docstring says what the converter does.
"""

import functools
from typing import Any

import numpy as np

from ingle._foreign.onnx.graph import Graph, rule, to_dtype
from ingle._foreign.onnx.shapes import along, arange, expand, pad, reshape, slice_axis
from ingle._foreign.onnx.text import Unsupported
from ingle._foreign.onnx.values import Tensor, constant, find_limits, product


@rule("Identity")
def _identity(g: Graph, x: Tensor) -> Tensor:
    """It hides a constant."""
    return x


@rule("Dropout")
def _dropout(
    g: Graph, x: Tensor, ratio: Any = None, training: Tensor | None = None, *, seed: int = 0
) -> list[Tensor]:
    """It gives a mask of ones in training too."""
    if training and training.require_constant("training_mode").any():
        raise Unsupported("in training it draws random numbers; export the model in eval mode")
    return [x, expand(g, constant(True, bool), x.shape)]


@rule("Cast")
def _cast(g: Graph, x: Tensor, *, to: int, saturate: int, round_mode: str) -> Tensor:
    """It lacks int16. The other attributes concern only floats of 8 bits, which are refused."""
    dtype = to_dtype(to)
    if dtype == x.dtype:
        return x
    if dtype == np.int16:
        return g.aten("to.dtype", [x, dtype, False, False, None], dtype, x.shape)
    return g.convert("Cast", [x], {"to": to})[0]


# Arithmetic


@rule("Div")
def _divide(g: Graph, a: Tensor, b: Tensor) -> Tensor:
    """For integers it writes PyTorch's true division."""
    if a.is_float:
        return g.convert("Div", [a, b], {})[0]
    return g.fold("Div", [a, b], {}) or g.aten(
        "div.Tensor_mode", [a, b, "trunc"], a.dtype, g.infer_op("Div", [a, b], {})
    )


@rule("Pow")
def _power(g: Graph, x: Tensor, exponent: Tensor) -> Tensor:
    """It mixes dtypes, and a constant exponent stays a tensor, so that a square is slow."""
    shape = g.infer_op("Pow", [x, exponent], {})
    if x.is_float and exponent.constant is not None and exponent.constant.size == 1:
        power = g.aten("pow.Tensor_Scalar", [x, float(exponent.constant.item())], x.dtype, x.shape)
        return reshape(g, power, [*[1] * (len(shape) - x.rank), *x.shape])
    dtype = x.dtype
    if exponent.dtype != dtype:
        dtype = np.dtype(np.float64 if x.is_float or exponent.is_float else np.int64)
    power = g.aten("pow.Tensor_Tensor", [g.cast(x, dtype), g.cast(exponent, dtype)], dtype, shape)
    return g.cast(power, x.dtype)


@rule("Max", "Min", "Sum", "Mean")
def _combine(op: str, g: Graph, *inputs: Tensor) -> Tensor:
    """It gives each partial result the shape of the last."""
    step = op if op in ("Max", "Min") else "Add"
    total = functools.reduce(lambda a, b: g.convert(step, [a, b], {})[0], inputs)
    return g.op("Div", total, len(inputs)) if op == "Mean" else total


@rule("Softplus", "Log1p", "Expm1")
def _stable_function(op: str, g: Graph, x: Tensor) -> Tensor:
    """Its Softplus overflows from 89 on, and it lacks the others."""
    # Beyond this threshold, softplus(x) rounds to x even in float64.
    return g.aten(op.lower(), [x, *([1, 40] if op == "Softplus" else [])], x.dtype, x.shape)


@rule("Sign")
def _sign(g: Graph, x: Tensor) -> Tensor:
    """It gives 0 for NaN."""
    y = g.aten("sign", [x], x.dtype, x.shape)
    return g.op("Where", g.op("IsNaN", x), x, y) if x.is_float else y


@rule("Gemm")
def _gemm(
    g: Graph,
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float,
    beta: float,
    transA: int,
    transB: int,
) -> Tensor:
    """Without a third input, it ignores alpha."""
    if not a.is_float and (alpha, beta) != (1, 1):
        raise Unsupported("on integers, its alpha and beta must be 1")
    if transA and a.rank > 1:
        a = g.op("Transpose", a, perm=[*range(a.rank - 2), a.rank - 1, a.rank - 2])
    y = g.op("MatMul", a, g.op("Transpose", b) if transB else b)
    y = y if alpha == 1 else g.op("Mul", y, alpha)
    return g.op("Add", y, c if beta == 1 else g.op("Mul", c, beta)) if c and beta else y


@rule("EyeLike")
def _eye_like(g: Graph, x: Tensor, *, k: int, dtype: int = 0) -> Tensor:
    """Its default is float32, not the input's dtype, and it fails if `k` lies outside."""
    rows, columns = (arange(g, size) for size in x.shape)
    is_one = g.op("Equal", g.op("Sub", columns, along(g, rows, 0, 2)), k)
    return g.cast(is_one, to_dtype(dtype) if dtype else x.dtype)


@rule("Shrink")
def _shrink(g: Graph, x: Tensor, *, bias: float, lambd: float) -> Any:
    """It takes no integers, and on those ONNX's function drops the attributes' fractions."""
    if not x.is_float and (bias % 1 or lambd < 0):
        raise Unsupported("on integers, its bias must be whole, and its lambd not negative")
    return NotImplemented


# Reductions


@rule("ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum", "ReduceLogSumExp")
def _reduce(
    op: str,
    g: Graph,
    x: Tensor,
    axes: Tensor | None = None,
    *,
    keepdims: int,
    noop_with_empty_axes: int,
) -> Tensor:
    """It guesses the axes from the shapes, unless they are an attribute."""
    given = axes.require_ints("axes") if axes and axes.shape != (0,) else []
    reduced = sorted({*map(x.wrap_axis, given)} if given or noop_with_empty_axes else range(x.rank))
    if not reduced:
        return x
    if op == "ReduceProd" and x.is_folded and x.rank == 1 and x.dtype == np.int64:
        return constant([product(g.read_extents(x))] if keepdims else product(g.read_extents(x)))
    kept = [1 if axis in reduced else size for axis, size in enumerate(x.shape)]
    shape = kept if keepdims else [size for i, size in enumerate(kept) if i not in reduced]
    if op in ("ReduceMax", "ReduceMin") and 0 in x.shape:
        # It takes the sizes of such a result from the wrong axes.
        return expand(g, constant(find_limits(x.dtype)[op == "ReduceMin"], x.dtype), shape)
    if op == "ReduceLogSumExp":
        # Its exponentials overflow.
        return g.aten("logsumexp", [x, reduced, bool(keepdims)], x.dtype, shape)
    # PyTorch's sums and products of integers are int64.
    y = x if x.is_float or op in ("ReduceMax", "ReduceMin") else g.cast(x, np.int64)
    if op == "ReduceMean" and not x.is_float:
        # PyTorch has no mean of integers.
        total = g.op("ReduceSum", y, constant(reduced), keepdims=keepdims)
        return g.cast(g.op("Div", total, product(x.shape[axis] for axis in reduced)), x.dtype)
    if op == "ReduceProd":
        # It needs fixed sizes.
        for axis in reduced:
            y = g.aten("prod.dim_int", [y, axis, True, None], y.dtype, y.with_extent(axis, 1))
        return g.cast(reshape(g, y, shape), x.dtype)
    [y] = g.write(op, [y], {"axes": reduced, "keepdims": keepdims}, [(y.dtype, shape)])
    return g.cast(y, x.dtype)


@rule("ReduceL2")
def _reduce_to_norm(
    g: Graph, x: Tensor, axes: Tensor | None = None, *, keepdims: int, noop_with_empty_axes: int
) -> Tensor:
    """It and ONNX's function take the root in float32. Squares of 16 bits overflow from 256 on."""
    wide = g.widen(x) if x.is_float else g.cast(x, np.float64)
    options = {"keepdims": keepdims, "noop_with_empty_axes": noop_with_empty_axes}
    total = g.op("ReduceSum", g.op("Mul", wide, wide), axes, **options)
    return g.cast(g.op("Sqrt", total), x.dtype)


@rule("ArgMax", "ArgMin")
def _find_extreme(
    op: str, g: Graph, x: Tensor, *, axis: int, keepdims: int, select_last_index: int
) -> Tensor:
    """For the last index, it takes a size that varies for -1."""
    axis = x.wrap_axis(axis)
    searched = g.aten("flip", [x, [axis]], x.dtype, x.shape) if select_last_index else x
    [index] = g.convert(op, [searched], {"axis": axis, "keepdims": keepdims})
    return g.op("Sub", x.shape[axis] - 1, index) if select_last_index else index


@rule("CumSum")
def _sum_cumulatively(g: Graph, x: Tensor, axis: Tensor, *, exclusive: int, reverse: int) -> Tensor:
    """For an exclusive sum it subtracts each element, so that a huge one swallows the others."""
    [summed] = map(x.wrap_axis, axis.require_ints("axis"))
    y = x if x.is_float else g.cast(x, np.int64)
    if exclusive:
        widths = [0] * (2 * x.rank)
        widths[summed + (x.rank if reverse else 0)] = 1
        start = 1 if reverse else 0
        y = slice_axis(g, pad(g, y, widths), summed, start, x.shape[summed] + start)
    [y] = g.convert("CumSum", [y, constant(summed)], {"reverse": reverse})
    return g.cast(y, x.dtype)


@rule("LogSoftmax")
def _log_softmax(g: Graph, x: Tensor, *, axis: int) -> Tensor:
    """PyTorch's op rounds the logarithm of a probability near 1 to 0, which ONNX's tests forbid."""
    wide, axes = g.widen(x), constant([axis])
    shifted = g.op("Sub", wide, g.op("ReduceMax", wide, axes))
    is_peak = g.op("Equal", shifted, 0)
    others = g.op("ReduceSum", g.op("Where", is_peak, 0, g.op("Exp", shifted)), axes)
    ties = g.op("Sub", g.op("ReduceSum", g.cast(is_peak, wide.dtype), axes), 1)
    return g.cast(g.op("Sub", shifted, g.op("Log1p", g.op("Add", others, ties))), x.dtype)


@rule("LayerNormalization")
def _normalize_layer(
    g: Graph,
    x: Tensor,
    scale: Tensor,
    bias: Tensor | None = None,
    *,
    axis: int,
    epsilon: float,
    stash_type: int,
    outputs: int,
) -> Any:
    """It takes a size that varies for -1, and widens the input without the scale."""
    if outputs > 1:
        return NotImplemented
    sizes = x.shape[x.wrap_axis(axis) :]
    if all(tensor.shape == sizes for tensor in (scale, bias) if tensor):
        return g.aten("layer_norm", [x, sizes, scale, bias, epsilon, False], x.dtype, x.shape)
    y = g.aten("layer_norm", [x, sizes, None, None, epsilon, False], x.dtype, x.shape)
    return g.op("Sum", g.op("Mul", y, scale), *filter(None, [bias]))


@rule("LpNormalization")
def _normalize(g: Graph, x: Tensor, *, axis: int, p: int) -> Tensor:
    """It divides by a norm of 0."""
    if p not in (1, 2):
        raise Unsupported(f"p is {p}, but ONNX defines only 1 and 2")
    wide = g.widen(x)
    terms = g.op("Abs", wide) if p == 1 else g.op("Mul", wide, wide)
    total = g.op("ReduceSum", terms, constant([axis]))
    quotient = g.op("Div", wide, total if p == 1 else g.op("Sqrt", total))
    return g.cast(g.op("Where", g.op("Equal", total, 0), 0, quotient), x.dtype)


# Indexing


@rule("Gather")
def _gather(g: Graph, x: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    """One known index becomes a table, where a view would do."""
    axis = x.wrap_axis(axis)
    if known := g.fold("Gather", [x, indices], {"axis": axis}):
        return known
    if indices.rank == 0:
        shape = x.shape[:axis] + x.shape[axis + 1 :]
        return g.aten("select.int", [x, axis, *g.read_extents(indices)], x.dtype, shape)
    return g.convert("Gather", [x, indices], {"axis": axis})[0]


def _merge_indexed_axes(g: Graph, x: Tensor, indices: Tensor, first: int) -> list[Tensor]:
    """The same elements with one index each. An index that is out of range fails the call."""
    indices = g.cast(indices, np.int64)
    end = first + indices.require_static(-1)
    if end == first + 1:
        return [x, indices]
    merged = constant(0)
    for column, size in enumerate(x.shape[first:end]):
        index = slice_axis(g, indices, indices.rank - 1, column, column + 1)
        merged = g.op("Add", g.op("Mul", merged, size), g.op("Gather", arange(g, size), index))
    return [reshape(g, x, [*x.shape[:first], product(x.shape[first:end]), *x.shape[end:]]), merged]


@rule("GatherND")
def _gather_nd(g: Graph, x: Tensor, indices: Tensor, *, batch_dims: int) -> Tensor:
    """It lets an index that is out of range spill into the next axis."""
    inputs = _merge_indexed_axes(g, x, indices, batch_dims)
    return g.convert("GatherND", inputs, {"batch_dims": batch_dims})[0]


@rule("ScatterND")
def _scatter_nd(g: Graph, x: Tensor, indices: Tensor, updates: Tensor, *, reduction: str) -> Tensor:
    """It has the fault of GatherND, restores too many axes, and takes no update of rank 0."""
    if updates.rank == 0:
        indices, updates = reshape(g, indices, [1, *indices.shape]), reshape(g, updates, [1])
    inputs = [*_merge_indexed_axes(g, x, indices, 0), updates]
    return reshape(g, g.convert("ScatterND", inputs, {"reduction": reduction})[0], x.shape)


@rule("OneHot")
def _one_hot(g: Graph, indices: Tensor, depth: Tensor, values: Tensor, *, axis: int) -> Tensor:
    """It fails on an index that is out of range, for which ONNX gives no hot element."""
    axis = indices.wrap_axis(axis, 1)
    [count] = g.read_extents(g.cast(depth, np.int64))
    index = g.op("Unsqueeze", g.cast(indices, np.int64), [axis])
    index = g.op("Where", g.op("Less", index, 0), g.op("Add", index, count), index)
    is_hot = g.op("Equal", index, along(g, arange(g, count), axis, index.rank))
    return g.op("Where", is_hot, *(g.op("Gather", values, constant(i)) for i in (1, 0)))


@rule("Hardmax")
def _hardmax(g: Graph, x: Tensor, *, axis: int) -> Tensor:
    """It gives integers the type of floats."""
    axis = x.wrap_axis(axis)
    places = along(g, arange(g, x.shape[axis]), axis, x.rank)
    return g.cast(g.op("Equal", g.op("ArgMax", x, axis=axis), places), x.dtype)

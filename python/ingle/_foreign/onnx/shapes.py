"""The ops that give or take sizes. Here those stay numbers, and do not pass through tensors."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ingle._foreign.onnx.graph import Graph, rule, show
from ingle._foreign.onnx.text import Array, Unsupported
from ingle._foreign.onnx.values import (
    MAX_FOLDED,
    Extent,
    Size,
    Tensor,
    are_natural,
    constant,
    divide_exactly,
    maximum,
    minimum,
    product,
)

# No tensor has an axis this long, and sums of such bounds do not overflow.
_BEYOND = 2**48


def _if_static(extents: Sequence[Extent | None]) -> list[int] | None:
    sizes = [size for size in extents if isinstance(size, int)]
    return sizes if len(sizes) == len(extents) else None


@rule("Shape")
def _shape(g: Graph, x: Tensor, *, start: int, end: int | None = None) -> Tensor:
    return constant(x.shape[start:end])


@rule("Size")
def _size(g: Graph, x: Tensor) -> Tensor:
    return constant(product(x.shape))


@rule("Concat")
def _concat(g: Graph, *parts: Tensor, axis: int) -> Tensor:
    if all(x.shape[axis] == 0 for x in parts):
        return parts[0]  # The converter would drop them all.
    # A shape keeps the sizes that are known, even if others come from data.
    are_sizes = all(x.dtype == np.int64 and x.rank == 1 and x.shape[0] in range(9) for x in parts)
    if are_sizes and any(x.is_folded for x in parts):
        parts = tuple(constant(g.read_extents(x)) for x in parts)
    return g.convert("Concat", parts, {"axis": axis})[0]


def reshape(g: Graph, x: Tensor, sizes: Sequence[Extent]) -> Tensor:
    """One size may be -1."""
    shape: list[Extent | None] = list(sizes)
    if sizes.count(-1) > 1 or any(isinstance(size, int) and size < -1 for size in sizes):
        raise Unsupported(f"{show(x)} cannot take a shape with these negative sizes")
    if -1 in sizes:
        others = product(size for size in sizes if size != -1)
        shape[sizes.index(-1)] = divide_exactly(product(x.shape), others)
    if tuple(shape) == x.shape:
        return x
    fixed = _if_static(shape)
    if x.data is not None and fixed is not None and math.prod(fixed) == x.data.size:
        return constant(x.data.reshape(fixed), x.dtype, x.name)
    given = [-1 if size is None else size for size in shape]
    return g.aten("reshape", [x, given], x.dtype, shape)


@rule("Reshape")
def _reshape(g: Graph, x: Tensor, shape: Tensor, *, allowzero: int) -> Tensor:
    sizes = g.read_extents(shape)
    for axis, size in enumerate(sizes[: x.rank]):
        if size == 0 and not allowzero:
            sizes[axis] = x.shape[axis]
    # A size from data may turn out to be the 0 that copies, or the -1 that takes the rest.
    unsure = [i for i, size in enumerate(sizes) if isinstance(size, Size) and not size.is_natural]
    for axis in unsure:
        if axis < x.rank and not allowzero:
            is_zero = 1 - minimum(maximum(sizes[axis], -sizes[axis]), 1)
            sizes[axis] += is_zero * x.shape[axis]
    if unsure and -1 not in sizes:
        rest = product(x.shape) // maximum(-product(sizes), 1)
        for axis in unsure:
            is_open = 1 - minimum(maximum(sizes[axis] + 1, -1 - sizes[axis]), 1)
            sizes[axis] += is_open * (rest + 1)
    return reshape(g, x, sizes)


@rule("Flatten")
def _flatten(g: Graph, x: Tensor, *, axis: int) -> Tensor:
    if axis != x.rank:
        axis = x.wrap_axis(axis)
    return reshape(g, x, [product(x.shape[:axis]), product(x.shape[axis:])])


@rule("Squeeze")
def _squeeze(g: Graph, x: Tensor, axes: Tensor | None = None) -> Tensor:
    if axes and axes.shape == (0,) and any(size == 1 or isinstance(size, Size) for size in x.shape):
        raise Unsupported("ONNX and ONNX Runtime disagree on squeezing an empty list of axes")
    if axes:
        dropped = [x.wrap_axis(axis) for axis in axes.require_ints("axes")]
    else:
        dropped = [axis for axis in range(x.rank) if x.require_static(axis) == 1]
    return reshape(g, x, [size for axis, size in enumerate(x.shape) if axis not in dropped])


@rule("Unsqueeze")
def _unsqueeze(g: Graph, x: Tensor, axes: Tensor) -> Tensor:
    given, sizes = axes.require_ints("axes"), list(x.shape)
    for axis in sorted(x.wrap_axis(axis, len(given)) for axis in given):
        sizes.insert(axis, 1)
    return reshape(g, x, sizes)


def along(g: Graph, vector: Tensor, axis: int, rank: int) -> Tensor:
    """A vector, shaped so that it broadcasts along one axis."""
    return reshape(g, vector, [*vector.shape, *[1] * (rank - axis - 1)])


def expand(g: Graph, x: Tensor, sizes: Sequence[Extent]) -> Tensor:
    own = [1] * (len(sizes) - x.rank) + list(x.shape)
    sizes = [1] * (x.rank - len(sizes)) + list(sizes)
    shape: list[Extent] = []
    for have, want in zip(own, sizes, strict=True):
        if have != 1 and not are_natural(want):
            # A size from data may turn out to be the 1 that keeps the axis.
            want += (1 - minimum(maximum(want - 1, 1 - want), 1)) * (have - 1)
        shape.append(have if want == 1 else want)
    if tuple(shape) == x.shape:
        return x
    if any(isinstance(size, int) and size < 0 for size in shape):
        raise Unsupported("its shape has a negative size")
    fixed = _if_static(shape)
    fits = all(have in (1, size) for have, size in zip(own, shape, strict=True))
    is_small = fixed is not None and math.prod(fixed) <= MAX_FOLDED
    if x.data is not None and fixed is not None and fits and (is_small or _is_one_number(x)):
        return constant(np.broadcast_to(x.data, fixed), x.dtype, x.name)
    return g.aten("broadcast_to", [x, shape], x.dtype, shape)


def _is_one_number(x: Tensor) -> bool:
    return x.constant is not None and x.constant.size == 1


@rule("Expand")
def _expand(g: Graph, x: Tensor, shape: Tensor) -> Tensor:
    return expand(g, x, g.read_extents(shape))


@rule("ConstantOfShape")
def _constant_of_shape(g: Graph, shape: Tensor, *, value: Array | None = None) -> Tensor:
    value = np.zeros((), np.float32) if value is None else value
    return expand(g, constant(value.reshape(()), value.dtype), g.read_extents(shape))


@rule("Tile")
def _tile(g: Graph, x: Tensor, repeats: Tensor) -> Tensor:
    counts = g.read_extents(repeats)
    shape = [size * count for size, count in zip(x.shape, counts, strict=True)]
    return g.aten("repeat", [x, counts], x.dtype, shape)


def arange(g: Graph, count: Extent) -> Tensor:
    if isinstance(count, int) and count <= MAX_FOLDED:
        return constant(np.arange(count))
    return g.aten("arange", [count, None, None, None, None], np.dtype(np.int64), [count])


@rule("Range")
def _range(g: Graph, start: Tensor, limit: Tensor, delta: Tensor) -> Tensor:
    dtype = start.dtype
    wide = np.int64 if not start.is_float else np.float32 if dtype.itemsize < 4 else dtype
    start, limit, delta = (g.cast(reshape(g, x, []), wide) for x in (start, limit, delta))
    if start.is_float:
        steps = g.op("Ceil", g.op("Div", g.op("Sub", limit, start), delta))
        [count] = g.read_extents(g.cast(steps, np.int64))
    else:
        [first], [last], [step] = map(g.read_extents, (start, limit, delta))
        if step == 0:
            raise Unsupported("its step is 0")
        count = -((first - last) // step) if step != 1 else last - first
    values = g.cast(arange(g, maximum(count, 0)), wide)
    for op, operand, neutral in ("Mul", delta, 1), ("Add", start, 0):
        if operand.constant is None or operand.constant != neutral:
            values = g.op(op, values, operand)
    return g.cast(values, dtype)


def slice_axis(g: Graph, x: Tensor, axis: int, start: Extent, end: Extent, step: int = 1) -> Tensor:
    size = x.shape[axis]
    start, end = (min(max(b, -_BEYOND), _BEYOND) if isinstance(b, int) else b for b in (start, end))
    if step == 0:
        raise Unsupported("its step is 0")
    if step < 0 and not are_natural(start):
        # Unlike Python, ONNX then starts at the first element if `start` lies before it.
        start = maximum(start, -size)
    if step == 1 and start == 0 and end in (size, _BEYOND):
        return x
    length = None
    if fixed := _if_static([start, end, size]):
        part = slice(fixed[0], fixed[1], step)
        if x.data is not None and x.is_folded:
            return constant(x.data[(slice(None),) * axis + (part,)], x.dtype, x.name)
        length = len(range(fixed[2])[part])
    if step < 0:
        x = g.aten("flip", [x, [axis]], x.dtype, x.shape)
        # An end from data may be the least int64, which has no negative.
        end = end if are_natural(end) else maximum(end, -_BEYOND)
        start, end, step = -1 - start, -1 - end, -max(step, -_BEYOND)
    return g.aten("slice.Tensor", [x, axis, start, end, step], x.dtype, x.with_extent(axis, length))


@rule("Slice")
def _slice(
    g: Graph,
    x: Tensor,
    starts: Tensor,
    ends: Tensor,
    axes: Tensor | None = None,
    steps: Tensor | None = None,
) -> Tensor:
    firsts, lasts = g.read_extents(starts), g.read_extents(ends)
    sliced = axes.require_ints("axes") if axes else range(len(firsts))
    strides = steps.require_ints("steps") if steps else [1] * len(firsts)
    for axis, start, end, step in zip(sliced, firsts, lasts, strides, strict=True):
        if step < 0 and end in (2**31 - 1, 2**63 - 1):
            raise Unsupported("ONNX and ONNX Runtime disagree on slicing backwards to INT_MAX")
        x = slice_axis(g, x, x.wrap_axis(axis), start, end, step)
    return x


@rule("Split")
def _split(
    g: Graph, x: Tensor, split: Tensor | None = None, *, axis: int, num_outputs: int = 0
) -> list[Tensor]:
    axis = x.wrap_axis(axis)
    total = x.shape[axis]
    if split:
        sizes = g.read_extents(split)
    else:
        each = divide_exactly(total, num_outputs) or (total + (num_outputs - 1)) // num_outputs
        last = each if each * num_outputs == total else total - each * (num_outputs - 1)
        sizes = [*[each] * (num_outputs - 1), last]
    # This fails unless the sizes add up.
    ends: list[Extent] = [0]
    for size in sizes:
        ends.append(ends[-1] + size)
    x = reshape(g, x, [*x.shape[:axis], ends[-1], *x.shape[axis + 1 :]])
    if x.is_folded and _if_static(sizes):
        return [slice_axis(g, x, axis, ends[i], ends[i + 1]) for i in range(len(sizes))]
    return [
        g.aten("narrow", [x, axis, start, size], x.dtype, x.with_extent(axis, size))
        for start, size in zip(ends, sizes, strict=False)
    ]


def pad(g: Graph, x: Tensor, pads: Sequence[Extent], value: Any = 0) -> Tensor:
    """`pads` has the widths before the last axes, and then those after. A negative one cuts."""
    count = len(pads) // 2
    pairs = list(zip(pads[:count], pads[count:], strict=True))
    if all(width == 0 for width in pads):
        return x
    shape = list(x.shape)
    for axis, (before, after) in enumerate(pairs, x.rank - count):
        shape[axis] += before + after
    widths = [width for pair in reversed(pairs) for width in pair]
    return g.aten("constant_pad_nd", [x, widths, value], x.dtype, shape)


@rule("Pad")
def _pad(
    g: Graph,
    x: Tensor,
    pads: Tensor,
    value: Tensor | None = None,
    axes: Tensor | None = None,
    *,
    mode: str,
) -> Tensor:
    padded = [x.wrap_axis(axis) for axis in axes.require_ints("axes")] if axes else range(x.rank)
    widths: list[Extent] = [0] * (2 * x.rank)
    places = [*padded, *(axis + x.rank for axis in padded)]
    for place, width in zip(places, g.read_extents(pads), strict=True):
        widths[place] = width
    if mode != "constant":
        for axis in padded:
            x = _pad_with_elements(g, x, axis, widths[axis], widths[axis + x.rank], mode)
        return x
    if value is None or value.constant is not None:
        return pad(g, x, widths, value.require_constant("value").item() if value else 0)
    is_inside = pad(g, expand(g, constant(True, bool), x.shape), widths)
    return g.op("Where", is_inside, pad(g, x, widths), reshape(g, value, []))


def _pad_with_elements(
    g: Graph, x: Tensor, axis: int, before: Extent, after: Extent, mode: str
) -> Tensor:
    if before == after == 0:
        return x
    if not are_natural(before, after):
        x = slice_axis(g, x, axis, maximum(-before, 0), x.shape[axis] - maximum(-after, 0))
        before, after = maximum(before, 0), maximum(after, 0)
    size = x.shape[axis]
    places = g.op("Sub", arange(g, size + (before + after)), before)
    if mode == "edge":
        places = g.op("Clip", places, 0, size - 1)
    elif mode == "wrap":
        places = g.op("Mod", places, size)
    elif mode == "reflect":
        period = maximum((size - 1) * 2, 1)
        places = g.op("Mod", places, period)
        places = g.op("Min", places, g.op("Sub", period, places))
    else:
        raise Unsupported(f"Pad is not supported with mode={mode!r}")
    return g.op("Gather", x, places, axis=axis)

"""Convolutions and pools. PyTorch's ops pad both ends alike, and its pools by half a window."""

import dataclasses
from typing import Any

import numpy as np

from ingle._foreign.onnx.graph import Graph, Shape, rule
from ingle._foreign.onnx.shapes import expand, pad, reshape, slice_axis
from ingle._foreign.onnx.text import Unsupported
from ingle._foreign.onnx.values import Extent, Tensor, constant, find_limits, maximum, product

Ints = list[int] | None


@dataclasses.dataclass
class _Window:
    kernel: list[int]
    strides: list[int]
    dilations: list[int]
    # Before each axis, and then after each.
    pads: list[Extent]

    @staticmethod
    def read(kernel: list[int], strides: Ints, dilations: Ints, pads: Ints) -> "_Window":
        ones = [1] * len(kernel)
        return _Window(kernel, strides or ones, dilations or ones, [*(pads or [0, 0] * len(ones))])

    @property
    def spans(self) -> list[int]:
        return [(k - 1) * d + 1 for k, d in zip(self.kernel, self.dilations, strict=True)]

    def split_padding(self, totals: list[Extent], auto_pad: str) -> None:
        less = [total // 2 for total in totals]
        more = [total - half for total, half in zip(totals, less, strict=True)]
        self.pads = less + more if auto_pad == "SAME_UPPER" else more + less

    def pad_automatically(self, x: Tensor, auto_pad: str) -> None:
        if auto_pad in ("SAME_UPPER", "SAME_LOWER"):
            totals = [
                span - 1 if stride == 1 else maximum(span - 1 - (size - 1) % stride, 0)
                for size, stride, span in zip(x.shape[2:], self.strides, self.spans, strict=True)
            ]
            self.split_padding(totals, auto_pad)
        elif auto_pad == "VALID":
            self.pads = [0] * len(self.pads)
        elif auto_pad != "NOTSET":
            raise Unsupported(f"auto_pad is {auto_pad!r}, which ONNX does not define")

    def is_even(self) -> bool:
        count = len(self.kernel)
        is_static = all(isinstance(width, int) for width in self.pads)
        return is_static and self.pads[:count] == self.pads[count:]

    def suits_a_pool(self) -> bool:
        pairs = zip(self.pads, self.kernel, strict=False)
        return self.is_even() and all(width in range(size // 2 + 1) for width, size in pairs)

    def pad_first(self, g: Graph, x: Tensor, value: float) -> Tensor:
        """Moves the padding out of the window, and into the input."""
        x, self.pads = pad(g, x, self.pads, value), [0] * len(self.pads)
        return x

    def to_attributes(self) -> dict[str, Any]:
        lists = {"strides": self.strides, "dilations": self.dilations, "pads": self.pads}
        return {"kernel_shape": self.kernel, **lists}


def _read_kernel(weight: Tensor, kernel_shape: Ints) -> list[int]:
    kernel = [weight.require_static(axis) for axis in range(2, weight.rank)]
    if kernel_shape not in (None, kernel):
        raise Unsupported(f"its kernel_shape is {kernel_shape}, but its weight has {kernel}")
    return kernel


@rule("Conv")
def convolve(
    g: Graph,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: str = "NOTSET",
    group: int = 1,
    dilations: Ints = None,
    kernel_shape: Ints = None,
    pads: Ints = None,
    strides: Ints = None,
) -> Tensor:
    """It also takes int32, which ONNX's Conv does not."""
    window = _Window.read(_read_kernel(weight, kernel_shape), strides, dilations, pads)
    window.pad_automatically(x, auto_pad)
    if not window.is_even():
        x = window.pad_first(g, x, 0)
    attributes = window.to_attributes() | {"group": group}
    floats = [Tensor(np.dtype(np.float32), tensor.shape) for tensor in (x, weight)]
    shape = g.infer_op("Conv", floats, attributes)
    return g.write("Conv", [x, weight, *filter(None, [bias])], attributes, [(x.dtype, shape)])[0]


@rule("ConvTranspose")
def _convolve_transposed(
    g: Graph,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: str,
    group: int,
    dilations: Ints = None,
    kernel_shape: Ints = None,
    output_padding: Ints = None,
    output_shape: Ints = None,
    pads: Ints = None,
    strides: Ints = None,
) -> Tensor:
    window = _Window.read(_read_kernel(weight, kernel_shape), strides, dilations, pads)
    count = len(window.kernel)
    extra = output_padding or [0] * count
    # What the result has beyond `size * stride`, before any padding is cut off.
    excess = [s - t + e for s, t, e in zip(window.spans, window.strides, extra, strict=True)]
    if output_shape:
        totals = [
            x.require_static(axis + 2) * window.strides[axis] + excess[axis] - size
            for axis, size in enumerate(output_shape[-count:])
        ]
        window.split_padding([max(total, 0) for total in totals], auto_pad)
        extra = [more - min(total, 0) for more, total in zip(extra, totals, strict=True)]
    elif auto_pad.startswith("SAME"):
        if min(excess) < 0:
            raise Unsupported(f"auto_pad={auto_pad!r} needs a window as wide as the stride")
        window.split_padding([*excess], auto_pad)
    else:
        window.pad_automatically(x, auto_pad)
    cuts = [0] * len(window.pads) if window.is_even() else window.pads
    window.pads = [width - cut for width, cut in zip(window.pads, cuts, strict=True)]
    attributes = window.to_attributes() | {"group": group, "output_padding": extra}
    [y] = g.convert("ConvTranspose", [x, weight, *filter(None, [bias])], attributes)
    return pad(g, y, [-cut for cut in cuts])


def _trim(g: Graph, y: Tensor, shape: Shape, ceil_mode: int) -> Tensor:
    """Drops the windows of `ceil_mode` that start in what was padding."""
    for axis in range(2, y.rank) if ceil_mode else ():
        y.require_static(axis)
        y = slice_axis(g, y, axis, 0, shape[axis] or 0)
    return y


def _read_pool(
    g: Graph, x: Tensor, window: _Window, auto_pad: str, ceil_mode: int
) -> tuple[int, Shape]:
    """Its `ceil_mode`, which has no effect on automatic padding, and the shape of its result."""
    if ceil_mode and auto_pad == "VALID" and max(window.strides) > 1:
        raise Unsupported("ONNX's text and its code disagree on ceil_mode with auto_pad='VALID'")
    ceil_mode = ceil_mode if auto_pad == "NOTSET" else 0
    window.pad_automatically(x, auto_pad)
    if not all(isinstance(width, int) for width in window.pads):
        return ceil_mode, [*x.shape[:2], *[None] * len(window.kernel)]
    return ceil_mode, g.infer_op("MaxPool", [x], window.to_attributes() | {"ceil_mode": ceil_mode})


@rule("MaxPool")
def _max_pool(
    g: Graph,
    x: Tensor,
    *,
    auto_pad: str,
    ceil_mode: int,
    kernel_shape: list[int],
    dilations: Ints = None,
    pads: Ints = None,
    strides: Ints = None,
) -> Tensor:
    """It leaves out the indices, which the converter counts within each channel."""
    window = _Window.read(kernel_shape, strides, dilations, pads)
    ceil_mode, shape = _read_pool(g, x, window, auto_pad, ceil_mode)
    is_direct = window.suits_a_pool()
    if not is_direct:
        x = window.pad_first(g, x, find_limits(x.dtype)[0])
    [y] = g.convert("MaxPool", [x], window.to_attributes() | {"ceil_mode": ceil_mode})
    return y if is_direct else _trim(g, y, shape, ceil_mode)


@rule("AveragePool")
def _average_pool(
    g: Graph,
    x: Tensor,
    *,
    auto_pad: str,
    ceil_mode: int,
    count_include_pad: int,
    kernel_shape: list[int],
    dilations: Ints = None,
    pads: Ints = None,
    strides: Ints = None,
) -> Tensor:
    """The converter puts the dilations among the strides, where only its own back end looks."""
    window = _Window.read(kernel_shape, strides, dilations, pads)
    count = len(kernel_shape)
    if window.spans != kernel_shape or count > 3:
        raise Unsupported("AveragePool is supported on up to 3 axes, with no dilations")
    ceil_mode, shape = _read_pool(g, x, window, auto_pad, ceil_mode)

    def pool(x: Tensor, pads: list[Extent]) -> Tensor:
        attributes = window.to_attributes() | {"pads": pads, "ceil_mode": ceil_mode}
        flags = [bool(ceil_mode), bool(count_include_pad), *([None] if count > 1 else [])]
        operands = [x, window.kernel, window.strides, pads[:count], *flags]
        return g.aten(
            f"avg_pool{count}d", operands, x.dtype, g.infer_op("MaxPool", [x], attributes)
        )

    if window.suits_a_pool():
        return pool(x, window.pads)
    y = pool(pad(g, x, window.pads), [0, 0] * count)
    if not count_include_pad:
        ones = expand(g, constant(1, x.dtype), [1, 1, *x.shape[2:]])
        y = g.op("Div", y, pool(pad(g, ones, window.pads), [0, 0] * count))
    return _trim(g, y, shape, ceil_mode)


@rule("GlobalAveragePool", "GlobalMaxPool")
def _pool_globally(op: str, g: Graph, x: Tensor) -> Tensor:
    """As a pool, its window could not vary."""
    reduction = "ReduceMax" if op == "GlobalMaxPool" else "ReduceMean"
    return g.op(reduction, x, constant(range(2, x.rank)), noop_with_empty_axes=1)


@rule("LRN")
def _normalize_locally(
    g: Graph, x: Tensor, *, alpha: float, beta: float, bias: float, size: int
) -> Tensor:
    """The converter centres an even window on the wrong side, and needs fixed sizes."""
    dtype, x = x.dtype, g.widen(x)
    batch, channels, *rest = x.shape
    squares = reshape(g, g.op("Mul", x, x), [batch, 1, channels, product(rest)])
    pads = [(size - 1) // 2, 0, size // 2, 0]
    means = g.op("AveragePool", squares, kernel_shape=[size, 1], pads=pads, count_include_pad=1)
    base = g.op("Add", g.op("Mul", reshape(g, means, x.shape), alpha), bias)
    return g.cast(g.op("Div", x, g.op("Pow", base, beta)), dtype)

"""Resize and GridSample. The converter gives Resize modes that only its own back end knows."""

import dataclasses

import numpy as np

from ingle._foreign.onnx.graph import Graph, rule
from ingle._foreign.onnx.shapes import along, arange, expand, reshape
from ingle._foreign.onnx.text import Unsupported
from ingle._foreign.onnx.values import Extent, Tensor, constant, divide_exactly, maximum

# The ways of placing and rounding under which a whole scale only repeats each element.
_REPEATING = {
    ("asymmetric", "floor"),
    *(
        (mode, rounding)
        for mode in ("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel")
        for rounding in ("round_prefer_floor", "round_prefer_ceil")
    ),
}


@dataclasses.dataclass
class _Change:
    """What happens to one axis."""

    axis: int
    old: Extent
    new: Extent
    # As the node gives it, which need not be new / old.
    scale: float | None = None

    def count_repeats(self) -> int | None:
        if self.scale is not None:
            return int(self.scale) if self.scale.is_integer() else None
        repeats = divide_exactly(self.new, self.old)
        return repeats if isinstance(repeats, int) else None


def _to_float(g: Graph, size: Extent) -> Tensor:
    return g.cast(constant(size), np.float32)


def _scale_axis(g: Graph, x: Tensor, axis: int, scale: float) -> _Change:
    old = x.shape[axis]
    if not 0 < scale < 2**31:
        raise Unsupported(f"it has the scale {scale}, which must be positive")
    if scale.is_integer():
        return _Change(axis, old, old * int(scale), scale)
    [new] = g.read_extents(g.cast(g.op("Mul", _to_float(g, old), scale), np.int64))
    return _Change(axis, old, new, scale)


def _locate(g: Graph, change: _Change, mode: str) -> Tensor:
    """Where each output lies among the inputs."""
    outputs = g.cast(arange(g, change.new), np.float32)
    old, new = _to_float(g, change.old), _to_float(g, change.new)
    scale = constant(change.scale, np.float32) if change.scale else g.op("Div", new, old)
    if mode == "asymmetric":
        return g.op("Div", outputs, scale)
    if mode == "align_corners":
        if change.scale and not change.scale.is_integer():
            # ONNX's definition counts the fraction of an output, and ONNX Runtime does not.
            raise Unsupported("align_corners is supported with sizes, or with whole scales")
        spread = g.op("Mul", outputs, _to_float(g, change.old - 1))
        return g.op("Div", spread, _to_float(g, maximum(change.new - 1, 1)))
    centres = g.op("Div", g.op("Add", outputs, 0.5), scale)
    if mode == "half_pixel":
        return g.op("Sub", centres, 0.5)
    if mode == "pytorch_half_pixel":
        return g.op("Where", g.op("Greater", new, 1), g.op("Sub", centres, 0.5), 0)
    if mode == "half_pixel_symmetric":
        kept = g.op("Div", new, g.op("Mul", scale, old))
        offset = g.op("Mul", g.op("Mul", old, 0.5), g.op("Sub", 1, kept))
        return g.op("Sub", g.op("Add", offset, centres), 0.5)
    raise Unsupported(f"Resize is not supported with coordinate_transformation_mode={mode!r}")


def _pick(g: Graph, x: Tensor, change: _Change, places: Tensor) -> Tensor:
    inside = g.op("Clip", g.cast(places, np.int64), 0, change.old - 1)
    return g.op("Gather", x, inside, axis=change.axis)


def _round(g: Graph, places: Tensor, mode: str) -> Tensor:
    steps = {
        "floor": ("Floor", 0.0),
        "ceil": ("Ceil", 0.0),
        "round_prefer_floor": ("Ceil", -0.5),
        "round_prefer_ceil": ("Floor", 0.5),
    }
    if mode not in steps:
        raise Unsupported(f"nearest_mode is {mode!r}, which ONNX does not define")
    return g.op(steps[mode][0], g.op("Add", places, steps[mode][1]))


def _weigh(g: Graph, distance: Tensor, tap: int, slope: float | None) -> Tensor:
    """The triangle, or Keys's cubic with this slope."""
    if slope is None:
        return g.op("Sub", 1, distance)
    inner, outer = [slope + 2, -slope - 3, 0, 1], [slope, -5 * slope, 8 * slope, -4 * slope]
    first, *rest = inner if tap in (0, 1) else outer
    weight = constant(first, distance.dtype)
    for coefficient in rest:
        weight = g.op("Add", g.op("Mul", weight, distance), coefficient)
    return weight


def _blend(g: Graph, x: Tensor, change: _Change, places: Tensor, slope: float | None) -> Tensor:
    before = g.op("Floor", places)
    terms = []
    for tap in (0, 1) if slope is None else (-1, 0, 1, 2):
        input = g.op("Add", before, tap)
        weights = _weigh(g, g.op("Abs", g.op("Sub", places, input)), tap, slope)
        weights = along(g, g.cast(weights, x.dtype), change.axis, x.rank)
        terms.append(g.op("Mul", _pick(g, x, change, input), weights))
    return g.op("Sum", *terms)


def _repeat(g: Graph, x: Tensor, axis: int, repeats: int) -> Tensor:
    before, size, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    x = expand(g, reshape(g, x, [*before, size, 1, *after]), [*before, size, repeats, *after])
    return reshape(g, x, [*before, size * repeats, *after])


@rule("Resize")
def _resize(
    g: Graph,
    x: Tensor,
    roi: Tensor | None = None,
    scales: Tensor | None = None,
    sizes: Tensor | None = None,
    *,
    mode: str,
    coordinate_transformation_mode: str,
    nearest_mode: str,
    cubic_coeff_a: float,
    extrapolation_value: float,
    axes: list[int] | None = None,
) -> Tensor:
    """Only tf_crop_and_resize, which is refused, reads `roi` and `extrapolation_value`."""
    placing = coordinate_transformation_mode
    resized = range(x.rank) if axes is None else [x.wrap_axis(axis) for axis in axes]
    if sizes and sizes.shape != (0,):
        pairs = zip(resized, g.read_extents(sizes), strict=True)
        changes = [_Change(axis, x.shape[axis], size) for axis, size in pairs]
    elif scales:
        factors = zip(resized, scales.require_constant("scales").tolist(), strict=True)
        changes = [_scale_axis(g, x, axis, scale) for axis, scale in factors]
    else:
        raise Unsupported("it has neither scales nor sizes")
    if mode not in ("nearest", "linear", "cubic") or not (mode == "nearest" or x.is_float):
        raise Unsupported(f"Resize is not supported with mode={mode!r} on {x.dtype}")
    if placing.startswith("tf_"):
        raise Unsupported(
            f"Resize is not supported with coordinate_transformation_mode={placing!r}"
        )

    dtype = x.dtype
    x = x if mode == "nearest" else g.widen(x)
    for change in reversed(changes):
        repeats = change.count_repeats()
        if repeats == 1:
            continue
        if mode != "nearest":
            slope = cubic_coeff_a if mode == "cubic" else None
            x = _blend(g, x, change, _locate(g, change, placing), slope)
        elif repeats and (placing, nearest_mode) in _REPEATING:
            x = _repeat(g, x, change.axis, repeats)
        else:
            x = _pick(g, x, change, _round(g, _locate(g, change, placing), nearest_mode))
    return g.cast(x, dtype)


@rule("GridSample")
def _sample(
    g: Graph, x: Tensor, grid: Tensor, *, align_corners: int, mode: str, padding_mode: str
) -> Tensor:
    """The converter refuses most of the modes that PyTorch's op has."""
    blending = ["linear", "nearest", "cubic"].index(mode)
    padding = ["zeros", "border", "reflection"].index(padding_mode)
    operands = [x, grid, blending, padding, bool(align_corners)]
    return g.aten("grid_sampler", operands, x.dtype, [*x.shape[:2], *grid.shape[1:-1]])

"""The shapes of a method's tensors, in terms of the sizes that each call decides."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import sympy

UNBOUNDED = 2**63 - 1

# A value for each size.
Point = dict[sympy.Symbol, int]


class Range(NamedTuple):
    """Both ends belong to it."""

    least: int
    most: int


Box = dict[sympy.Symbol, Range]


@dataclass(frozen=True)
class Size:
    range: Range
    example: int
    # A named Dim, Dim.DYNAMIC or Dim.AUTO.
    kind: Literal["named", "dynamic", "auto"]


class Extent(NamedTuple):
    """The length of an axis: `scale * symbol + offset`."""

    symbol: sympy.Symbol
    scale: int = 1
    offset: int = 0

    def at(self, size: int) -> int:
        return self.scale * size + self.offset

    def least_size_for(self, extent: int) -> int:
        return -((self.offset - extent) // self.scale)

    def narrow(self, sizes: Range, extents: Range) -> Range:
        """Those of `sizes` that give one of `extents`."""
        most = sizes.most
        if extents.most < UNBOUNDED:
            most = min(most, (extents.most - self.offset) // self.scale)
        return Range(max(sizes.least, self.least_size_for(extents.least)), most)

    @property
    def expression(self) -> sympy.Expr:
        return self.scale * self.symbol + self.offset


Shape = tuple[int | Extent, ...]


@dataclass
class Shapes:
    # In the order of the method's inputs.
    tensors: list[Shape] = field(default_factory=list)
    sizes: dict[sympy.Symbol, Size] = field(default_factory=dict)
    # The inputs that are Python ints, and the place of each among all the leaves of the arguments.
    # The shape of one is its value, and then 0.
    numbers: dict[int, int] = field(default_factory=dict)

    @property
    def box(self) -> Box:
        return {symbol: size.range for symbol, size in self.sizes.items()}

    @property
    def example(self) -> Point:
        return {symbol: size.example for symbol, size in self.sizes.items()}

    def at(self, point: Point) -> list[tuple[int, ...]]:
        return [
            tuple(e if isinstance(e, int) else e.at(point[e.symbol]) for e in shape)
            for shape in self.tensors
        ]

    def varying_axes(self) -> Iterator[tuple[int, int, Extent]]:
        """The index of a tensor, one of its axes, and the extent there."""
        for index, shape in enumerate(self.tensors):
            yield from ((index, axis, e) for axis, e in enumerate(shape) if isinstance(e, Extent))

    def least_size_for(self, symbol: sympy.Symbol, extent: int) -> int:
        """From which value on all the axes of a size are at least this long."""
        axes = (e for _, _, e in self.varying_axes() if e.symbol == symbol)
        return max(self.sizes[symbol].range.least, *(e.least_size_for(extent) for e in axes))

    def is_number(self, symbol: sympy.Symbol) -> bool:
        return any(self.tensors[index][0] == Extent(symbol) for index in self.numbers)

    def least_traced(self, symbol: sympy.Symbol) -> int:
        """An empty axis gets no trace of its own, since a Dim allows 0 unless it is told not to."""
        return self.least_size_for(symbol, 0 if self.is_number(symbol) else 1)

    def within(self, box: Mapping[sympy.Symbol, Range]) -> "Shapes":
        return replace(self, sizes={s: replace(v, range=box[s]) for s, v in self.sizes.items()})

    def without_numbers(self) -> "Shapes":
        tensors = [shape for index, shape in enumerate(self.tensors) if index not in self.numbers]
        return Shapes(tensors, {s: size for s, size in self.sizes.items() if not self.is_number(s)})

    def without(self, symbol: sympy.Symbol, value: int | Extent) -> "Shapes":
        """Puts a constant, or a function of another size, in the place of a size."""

        def rewrite(old: int | Extent) -> int | Extent:
            if isinstance(old, int) or old.symbol != symbol:
                return old
            if isinstance(value, int):
                return old.at(value)
            return Extent(value.symbol, old.scale * value.scale, old.at(value.offset))

        sizes = dict(self.sizes)
        gone = sizes.pop(symbol)
        if isinstance(value, Extent):
            heir = sizes[value.symbol]
            sizes[value.symbol] = replace(heir, range=value.narrow(heir.range, gone.range))
        return Shapes([tuple(map(rewrite, shape)) for shape in self.tensors], sizes, self.numbers)


def describe_range(range: Range) -> str:
    least, most = range
    if least == most:
        return str(least)
    return f"{least} or more" if most == UNBOUNDED else f"{least} to {most}"


def describe_point(point: Point) -> str:
    return ", ".join(f"{symbol} = {value}" for symbol, value in point.items())

"""Sets of sizes, as ranges and the guards that hold in them."""

import bisect
import functools
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import sympy

from ingle._frontend.compat.symbols import (
    SYMPY_INTERP,
    PythonPrinter,
    ValueRanges,
    bound_sympy,
    int_oo,
)
from ingle._frontend.dynamic.shapes import UNBOUNDED, Box, Point, Range
from ingle._frontend.locations import Location

# With more points than this, only interval arithmetic is asked what a guard comes to.
_MOST_POINTS_TRIED = 4096
# An unbounded range gets a bound only if there is one below this.
_LARGEST_BOUND = 2**40
# If interval arithmetic cannot decide a guard, a round cuts off only the points that it tries.
_MOST_ROUNDS = 8


class _CodePrinter(PythonPrinter):
    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        return f"sizes[{symbol.name!r}]"


@dataclass(frozen=True)
class Guard:
    """A condition on sizes, and the line that depends on it."""

    condition: sympy.Basic
    location: Location

    def __str__(self) -> str:
        return str(PythonPrinter().doprint(self.condition))

    @functools.cached_property
    def _function(self) -> Callable[[dict[str, int]], bool]:
        code = f"lambda sizes: {_CodePrinter().doprint(self.condition)}"
        function: Callable[[dict[str, int]], bool] = eval(code, dict(SYMPY_INTERP))
        return function

    def holds_at(self, point: Point) -> bool:
        try:
            return self._function({symbol.name: value for symbol, value in point.items()})
        except (ArithmeticError, ValueError):
            return False

    def is_always(self, truth: bool, box: Box) -> bool:
        """Whether the guard is sure to come to `truth` throughout the box."""
        box = {symbol: box[symbol] for symbol in self.condition.free_symbols}
        if math.prod(most - least + 1 for least, most in box.values()) <= _MOST_POINTS_TRIED:
            values = itertools.product(*(range(least, most + 1) for least, most in box.values()))
            return all(self.holds_at(dict(zip(box, v, strict=True))) == truth for v in values)
        ranges = {
            symbol: ValueRanges(least, int_oo if most == UNBOUNDED else most)
            for symbol, (least, most) in box.items()
        }
        try:
            outcomes = bound_sympy(self.condition, ranges)
        except (AssertionError, KeyError, NotImplementedError):
            return False  # It has no rule for one of the functions.
        return bool(outcomes.is_singleton() and bool(outcomes.lower) == truth)


@dataclass
class Region:
    """The points of a box at which all the guards hold."""

    box: Box
    guards: list[Guard]

    def __contains__(self, point: Point) -> bool:
        in_box = all(least <= point[s] <= most for s, (least, most) in self.box.items())
        return in_box and all(guard.holds_at(point) for guard in self.guards)

    def fixes(self, symbol: sympy.Symbol) -> bool:
        return self.box[symbol].least == self.box[symbol].most

    def simplified(self, inside: Point) -> "Region":
        """The same points, with the smallest box that can be found and only the guards it needs."""
        box = dict(self.box)
        for _ in range(_MOST_ROUNDS):
            before = dict(box)
            for guard in self.guards:
                for symbol in guard.condition.free_symbols:
                    box[symbol] = _narrow(box, symbol, guard, inside[symbol])
            if box == before:
                break
        return Region(box, [guard for guard in self.guards if not guard.is_always(True, box)])

    def guards_within(self, outer: Box) -> list[Guard]:
        """What must hold of a point of `outer` for it to be in the region."""
        bounds = []
        for symbol, (least, most) in self.box.items():
            if least == most and outer[symbol] != (least, most):
                bounds.append(sympy.Eq(symbol, least))
                continue
            if least > outer[symbol].least:
                bounds.append(symbol >= least)
            if most < outer[symbol].most:
                bounds.append(symbol <= most)
        return [*(Guard(bound, Location()) for bound in bounds), *self.guards]


def _narrow(box: Box, symbol: sympy.Symbol, guard: Guard, inside: int) -> Range:
    """Cuts off the ends of a range at which the guard is sure to fail."""
    least, most = box[symbol]

    def fails_within(first: int, last: int) -> bool:
        return guard.is_always(False, box | {symbol: Range(first, last)})

    if fails_within(least, least):
        ends = range(least, inside)
        least += bisect.bisect_left(ends, True, key=lambda end: not fails_within(ends.start, end))
    last = min(most, _LARGEST_BOUND)
    if fails_within(last, most):
        starts = range(inside + 1, last + 1)
        most = inside + bisect.bisect_left(starts, True, key=lambda s: fails_within(s, most))
    return Range(least, most)


def enclose(regions: Sequence[Region]) -> Box:
    return {
        symbol: Range(
            min(region.box[symbol].least for region in regions),
            max(region.box[symbol].most for region in regions),
        )
        for symbol in regions[0].box
    }


def unite(regions: Iterable[Region], outer: Box) -> Guard:
    """What must hold of a point of `outer` for it to be in one of the regions."""
    guards = [region.guards_within(outer) for region in regions]
    locations = (guard.location for group in guards for guard in group if guard.location.file)
    either = sympy.Or(*(sympy.And(*(guard.condition for guard in group)) for group in guards))
    return Guard(either, next(locations, Location()))


def covers(guard: Guard, box: Box) -> bool:
    """Most regions part at 0, 1 or 2, and interval arithmetic has to be told so."""

    def split(least: int, most: int) -> list[Range]:
        small = [Range(value, value) for value in range(least, min(most, 1) + 1)]
        return [*small, Range(max(least, 2), most)] if most >= 2 else small

    symbols = list(guard.condition.free_symbols)
    cells = itertools.product(*(split(*box[symbol]) for symbol in symbols))
    return all(guard.is_always(True, dict(zip(symbols, cell, strict=True))) for cell in cells)

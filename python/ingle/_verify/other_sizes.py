"""Picks sizes that a method serves besides its example's, and makes inputs of those sizes."""

import itertools
import math
from collections.abc import Iterable, Sequence

import sympy
import torch

from ingle._frontend.dynamic.shapes import Point
from ingle._frontend.export.size_cases import Cases
from ingle._verify.dry_run import LARGEST_COMPUTED, zeros_like
from ingle._verify.trials import Inputs, Trials, resize

# A module may run only at multiples of some stride.
_MOST_STEPS = 128
# The constants of a call grow with its sizes, and are computed.
_LONGEST, _MOST_ELEMENTS = 1024, 1 << 13


def is_served(method: Cases, point: Point) -> bool:
    return any(point in region for case in method.cases for region in case.regions)


def find_nearest(method: Cases, symbol: sympy.Symbol, values: Iterable[int]) -> Point | None:
    """The example, but with the first of these values that is served."""
    example = method.shapes.example
    points = (example | {symbol: value} for value in itertools.islice(values, _MOST_STEPS))
    return next((p for p in points if p != example and is_served(method, p)), None)


def find_large(method: Cases, symbol: sympy.Symbol) -> Point:
    """The example, but with this size as large as is served and cheap."""
    shapes, size = method.shapes, method.shapes.sizes[symbol]
    count = max(1, *map(math.prod, shapes.at(shapes.example)))
    fitting = min(_LONGEST, size.example * _MOST_ELEMENTS // count)
    most = min(size.range.most, max(fitting, 2 * size.example))
    return find_nearest(method, symbol, range(most, size.example, -1)) or shapes.example


def find_small(method: Cases, symbol: sympy.Symbol) -> Point:
    """The example, but with this size as small as is served."""
    values = range(method.shapes.least_traced(symbol), method.shapes.example[symbol])
    return find_nearest(method, symbol, values) or method.shapes.example


def find_extremes(method: Cases) -> list[Point]:
    """A few points, among which each size is large in one and small in another."""
    example, points = method.shapes.example, []
    least = {symbol: find_small(method, symbol)[symbol] for symbol in example}
    for symbol in example:
        large = find_large(method, symbol)
        corner = least | {symbol: large[symbol]}
        points.append(corner if is_served(method, corner) else large)
    for symbol in example:
        if all(point[symbol] != least[symbol] for point in points):
            points.append(find_small(method, symbol))
    return points or [example]


def find_neighbours(method: Cases) -> list[Point]:
    """Sizes that a cache might take for the example's, and some that are far from those."""
    example, points = method.shapes.example, []
    for symbol, size in method.shapes.sizes.items():
        least, most = method.shapes.least_traced(symbol), size.range.most
        larger, smaller = range(size.example + 1, most + 1), range(size.example - 1, least - 1, -1)
        points += [
            find_nearest(method, symbol, larger) or find_nearest(method, symbol, smaller),
            find_small(method, symbol),
            find_large(method, symbol),
        ]
    # These keep the product and the sum.
    for a, b in itertools.combinations(example, 2):
        for point in [example, *filter(None, points)]:
            swapped = point | {a: point[b], b: point[a]}
            if swapped != point and is_served(method, swapped):
                points += [point, swapped]
                break
    return list(filter(None, points))


def make_dry_inputs(trials: Trials, shapes: Sequence[Sequence[int]]) -> Inputs:
    """Values that eager accepts, as far as a dry run looks at them."""

    def make(values: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
        if values.is_floating_point() and math.prod(shape) > LARGEST_COMPUTED:
            return zeros_like(torch.empty(shape, dtype=values.dtype, device="meta"))
        return resize(values, shape).clone()

    return list(map(make, trials.make_inputs(**trials.options, dry=True), shapes))

"""Traces a method at as many sizes as it takes to cover their range.

The search is not exhaustive, nor need it be: a size that it misses is an error at run time.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import sympy
import torch

from ingle._errors import Error
from ingle._frontend.compat.patches.export import silencing_failed_ops
from ingle._frontend.dynamic.regions import Guard, Region, enclose
from ingle._frontend.dynamic.shapes import UNBOUNDED, Extent, Point, Shapes, describe_point
from ingle._frontend.dynamic.symbolic import NeedsTypes, SymbolicSizes
from ingle._frontend.export.equivalence import serves
from ingle._frontend.export.failures import ModuleFailure
from ingle._frontend.export.paths import Paths, Tree, find_graphs
from ingle._frontend.export.trace import Trace, TracedGraph
from ingle._frontend.locations import Location
from ingle._frontend.tensors import static_extents

# Each trace takes time, and each distinct graph is compiled.
_MOST_TRACES = 16
_MOST_GRAPHS = 8
# A module that keeps failing as one size grows or shrinks is taken to fail from there on.
_MOST_FAILURES_IN_A_ROW = 3
# A module that has taken this many values of a size one by one is taken to need its value.
_MOST_SINGLE_VALUES = 3
_MOST_ELEMENTS = 2**28


@dataclass
class Case:
    tree: Tree
    regions: list[Region]


@dataclass
class Cases:
    """The graphs of a method, the most general one first, and the sizes that they serve."""

    shapes: Shapes
    cases: list[Case]

    @property
    def traces(self) -> list[TracedGraph]:
        """Those of every path, and the probes that choose between paths."""
        return [graph for case in self.cases for graph in find_graphs(case.tree)]


def find_cases(shapes: Shapes, trace: Callable[[SymbolicSizes], Paths]) -> Cases:
    trace = functools.partial(_trace_keeping_types, trace)
    while shapes.sizes:
        try:
            return _Search(shapes, trace).run()
        except _FewerSizes as fewer:
            shapes = fewer.shapes
    return Cases(shapes, [Case(trace(SymbolicSizes(shapes, {})).tree, [Region({}, [])])])


def _trace_keeping_types(trace: Callable[[SymbolicSizes], Paths], sizes: SymbolicSizes) -> Paths:
    """Lets `max(n, 2.5)` branch on `n` only if it matters whether that gives an int."""
    try:
        return trace(sizes)
    except NeedsTypes:
        sizes.keeps_types = True
    return trace(sizes)


class _FewerSizes(Exception):
    """Sizes with no name turn out to be static, or to follow others."""

    def __init__(self, shapes: Shapes) -> None:
        self.shapes = shapes


@dataclass
class _Sample:
    paths: Paths
    point: Point
    region: Region
    # All that the trace assumed, even where the region's box says as much.
    guards: list[Guard]

    @property
    def trace(self) -> Trace:
        return self.paths.traces[0]


class _Search:
    def __init__(self, shapes: Shapes, trace: Callable[[SymbolicSizes], Paths]) -> None:
        self._shapes, self._trace = shapes, trace
        self._samples: list[_Sample] = []
        self._failures: list[Region] = []
        self._first_failure: Error | None = None
        self._given_up: dict[sympy.Symbol, set[int]] = {symbol: set() for symbol in shapes.sizes}

    def run(self) -> Cases:
        shapes, example = self._shapes, self._shapes.example
        # A size stays symbolic only in a trace where its axes are longer than 1.
        typical = {
            symbol: min(max(size.example, shapes.least_size_for(symbol, 2)), size.range.most)
            for symbol, size in shapes.sizes.items()
        }
        if typical != example and self._try(typical):
            self._explore(0)
        if not self._is_served(example):
            self._add(SymbolicSizes(self._shapes, example))
            self._explore(len(self._samples) - 1)
        for symbol in shapes.sizes:
            self._check_varies(symbol, most_values=0)
        cases = self._merge()
        return Cases(shapes.within(enclose([s.region for s in self._samples])), cases)

    def _explore(self, first: int) -> None:
        """Looks around the sample of this index, and around those that turn up meanwhile."""
        for sample in itertools.islice(self._samples, first, None):
            for symbol in sample.point:
                for values in self._find_values(sample, symbol):
                    self._sweep(sample.point, symbol, values)
            for corner in self._find_corners(sample):
                if self._is_unknown(corner):
                    self._try(corner)

    def _find_corners(self, sample: _Sample) -> Iterator[Point]:
        """A guard on a sum or a product of sizes may fail only where all are extreme."""
        box = sample.region.box
        yield {s: max(least, self._shapes.least_traced(s)) for s, (least, _) in box.items()}
        yield {s: sample.point[s] if most == UNBOUNDED else most for s, (_, most) in box.items()}

    def _is_unknown(self, point: Point) -> bool:
        if self._is_served(point) or any(point in region for region in self._failures):
            return False
        return max(map(math.prod, self._shapes.at(point))) <= _MOST_ELEMENTS

    def _is_served(self, point: Point) -> bool:
        return any(point in sample.region for sample in self._samples)

    def _add(self, sizes: SymbolicSizes) -> None:
        paths = self._trace(sizes)
        region = paths.region
        sample = _Sample(paths, sizes.point, region.simplified(sizes.point), region.guards)
        self._samples.append(sample)
        if len(self._samples) == 1:
            self._infer_unnamed_sizes(sample, sizes.varying)
            self._give_up_empty_axes(sample.region)
        _check_results_agree(self._samples[0], sample)

    def _try(self, point: Point) -> bool:
        """Returns whether the module runs at these sizes."""
        sizes = SymbolicSizes(self._shapes, point)
        try:
            with silencing_failed_ops():
                self._add(sizes)
        except ModuleFailure as failure:
            self._first_failure = self._first_failure or _at_point(failure, point)
            region = sizes.find_region()
            # At length 1 an axis might have broadcast.
            for symbol in sizes.varying:
                least = self._shapes.least_size_for(symbol, 2)
                region.box[symbol] = region.box[symbol]._replace(least=least)
            self._failures.append(region)
            return False
        except Error as error:
            raise _at_point(error, point) from error
        return True

    def _find_values(self, sample: _Sample, symbol: sympy.Symbol) -> Iterator[list[int]]:
        """The values to try below the sample's, and those above it. The nearest come first."""
        start = sample.point[symbol]
        least, most = self._shapes.least_traced(symbol), self._shapes.sizes[symbol].range.most
        constants = (abs(int(n)) for g in sample.guards for n in g.condition.atoms(sympy.Integer))
        values = {
            *range(least, least + 1024),
            *range(start - 64, start + 64),
            *(
                value + step
                for value in (*constants, *sample.region.box[symbol])
                for step in (-1, 0, 1)
            ),
            *(2**power for power in range(_MOST_ELEMENTS.bit_length())),
        }
        yield sorted((value for value in values if least <= value < start), reverse=True)
        yield sorted(value for value in values if start < value <= most)

    def _sweep(self, start: Point, symbol: sympy.Symbol, values: list[int]) -> None:
        failed: list[int] = []
        for value in values:
            point = start | {symbol: value}
            if value in self._given_up[symbol] or not self._is_unknown(point):
                continue
            failed = [] if self._try(point) else [*failed, value]
            if len(failed) == _MOST_FAILURES_IN_A_ROW:
                self._given_up[symbol].update(values[values.index(failed[0]) :])
                return
            self._check_varies(symbol, _MOST_SINGLE_VALUES)
            if len(self._samples) > _MOST_TRACES:
                raise self._refuse_many_cases()

    def _infer_unnamed_sizes(self, sample: _Sample, varying: list[sympy.Symbol]) -> None:
        """As in export, the first trace decides what Dim.AUTO and Dim.DYNAMIC stand for."""
        shapes = self._shapes
        for symbol in varying:
            if shapes.sizes[symbol].kind == "auto" and sample.region.fixes(symbol):
                shapes = shapes.without(symbol, shapes.sizes[symbol].example)
        ties: dict[sympy.Symbol, sympy.Expr] = {}
        for guard in sample.guards:
            if tie := _solve_for_unnamed(guard.condition.subs(list(ties.items())), shapes):
                symbol, extent = tie
                shapes, ties[symbol] = shapes.without(symbol, extent), extent.expression
        if shapes is not self._shapes:
            raise _FewerSizes(shapes)

    def _give_up_empty_axes(self, first: Region) -> None:
        """Tracing is slower with an axis that may be empty, and few modules allow one."""
        box = self._shapes.box
        for symbol, size in self._shapes.sizes.items():
            least = self._shapes.least_traced(symbol)
            if first.box[symbol].least >= least and size.example >= least:
                box[symbol] = box[symbol]._replace(least=least)
        self._shapes = self._shapes.within(box)

    def _check_varies(self, symbol: sympy.Symbol, most_values: int) -> None:
        """Refuses a size that each trace fixes, unless there is one for every value."""
        size = self._shapes.sizes[symbol]
        values = {sample.point[symbol] for sample in self._samples}
        declared = size.range.most - self._shapes.least_traced(symbol) + 1
        if not most_values <= len(values) < declared:
            return
        if not all(sample.region.fixes(symbol) for sample in self._samples):
            return
        if size.kind == "auto":
            raise _FewerSizes(self._shapes.without(symbol, size.example))
        # No trace with a symbol for this size has got through.
        if self._first_failure and max(values) < self._shapes.least_size_for(symbol, 2):
            raise self._first_failure
        first = self._samples[0]
        message = f"{symbol} is declared to vary, but the module fixes it at {first.point[symbol]}"
        raise Error(
            f"{_find_cause(first, symbol).location.error(message)}\n"
            "note: a Python loop over a size, a function of math, or a weight of that length needs "
            "its value. Use operators such as // and ** for arithmetic, and tensor ops or "
            "torch.jit.script for a loop; or make the axis static"
        )

    def _merge(self) -> list[Case]:
        cases: list[Case] = []
        for sample in sorted(self._samples, key=_measure_generality, reverse=True):
            tree = sample.paths.tree
            if case := next((case for case in cases if serves(case.tree, tree)), None):
                case.regions.append(sample.region)
            else:
                cases.append(Case(tree, [sample.region]))
        if len(cases) > _MOST_GRAPHS:
            raise self._refuse_many_cases()
        return cases

    def _refuse_many_cases(self) -> Error:
        first, last = self._samples[0], self._samples[-1]
        broken = (guard for guard in first.guards if not guard.holds_at(last.point))
        cause = next(broken, Guard(sympy.true, first.trace.location))
        message = f"the module takes too many paths as its sizes vary; one of them needs {cause}"
        return Error(
            f"{cause.location.error(message)}\nnote: narrow the ranges with min and max, declare "
            'multiples such as 8 * Dim("n"), or make an axis static'
        )


def _at_point(error: Error, point: Point) -> Error:
    return Error(f"{error}\nnote: with {describe_point(point)}")


def _measure_generality(sample: _Sample) -> tuple[int, int]:
    examples = (node.meta.get("val") for node in sample.trace.graph.nodes)
    tensors = (example for example in examples if isinstance(example, torch.Tensor))
    varying = sum(static_extents(tensor).count(None) for tensor in tensors)
    return -sum(map(sample.region.fixes, sample.point)), varying


def _find_cause(sample: _Sample, symbol: sympy.Symbol) -> Guard:
    """The last line that allows neither the next value of a size nor the one before."""
    nearby = [sample.point | {symbol: sample.point[symbol] + step} for step in (-1, 1)]
    causes = [g for g in sample.guards if g.location.file and not any(map(g.holds_at, nearby))]
    return causes[-1] if causes else Guard(sympy.true, sample.trace.location)


def _solve_for_unnamed(
    condition: sympy.Basic, shapes: Shapes
) -> tuple[sympy.Symbol, Extent] | None:
    """Reads an equation as giving a size with no name in terms of another size."""
    symbols = [s for s in shapes.sizes if s in condition.free_symbols and not shapes.is_number(s)]
    if not isinstance(condition, sympy.Eq) or not len(symbols) == len(condition.free_symbols) == 2:
        return None
    terms = sympy.expand(condition.lhs - condition.rhs).as_coefficients_dict()
    if not terms.keys() <= {*symbols, sympy.S.One}:
        return None
    for symbol, other in (symbols[::-1], symbols):
        scale, offset = (
            -terms.get(key, sympy.S.Zero) / terms[symbol] for key in (other, sympy.S.One)
        )
        if shapes.sizes[symbol].kind != "named" and scale.is_Integer and offset.is_Integer:
            extent = Extent(other, int(scale), int(offset))
            if scale > 0 and extent.at(shapes.example[other]) == shapes.example[symbol]:
                return symbol, extent
    return None


def _check_results_agree(first: _Sample, other: _Sample) -> None:
    if first.trace.outline() != other.trace.outline():
        broken = [g for g in first.guards if g.location.file and not g.holds_at(other.point)]
        location: Location = broken[-1].location if broken else first.trace.location
        message = (
            "the results differ in rank, dtype or structure from those with "
            f"{describe_point(first.point)}; give squeeze an axis that does not vary, or narrow "
            "the range with min and max"
        )
        raise Error(location.error(message))

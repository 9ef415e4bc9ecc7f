"""Has torch.export trace with symbols for sizes, and learns what the trace assumed of them.

Export is told only which axes vary. Its own check of ranges would refuse a module that branches
within one, and lets 0 and 1 pass on trust.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import sympy
import torch
from torch.export import Dim, ExportedProgram
from torch.overrides import TorchFunctionMode

from ingle._errors import Error
from ingle._frontend.compat.ops import short_name_of
from ingle._frontend.compat.patches.guards import few_guards, no_check_of_ranges, sizes_may_be_zero
from ingle._frontend.compat.patches.python_numbers import keeping_python_meaning
from ingle._frontend.compat.patches.quotients import short_quotients
from ingle._frontend.compat.pytree import tree_leaves
from ingle._frontend.compat.symbols import ShapeEnvironment, assume, expression_of, hint_of
from ingle._frontend.compat.tensors import untraced
from ingle._frontend.dynamic.extremes import shows_type_of_extreme
from ingle._frontend.dynamic.regions import Guard, Region
from ingle._frontend.dynamic.shapes import UNBOUNDED, Extent, Point, Range, Shapes
from ingle._frontend.dynamic.substitutes import SUBSTITUTES
from ingle._frontend.locations import Location
from ingle._frontend.tensors import static_extents

_SQUEEZES = ("squeeze", "squeeze_", "squeeze_copy")
# The compiled code refuses any longer one.
_LONGEST_AXIS = 2**40


class NeedsTypes(Error):
    """The method must be traced again, with `keeps_types`."""


class SymbolicSizes:
    """The sizes of one trace, which is taken at `point`."""

    def __init__(self, shapes: Shapes, point: Point) -> None:
        self.shapes, self.point = shapes, point
        # PyTorch takes it that a symbol is not 1 wherever it need not guard, so none may be.
        self.varying = [s for s in point if point[s] >= shapes.least_size_for(s, 2)]
        self._axes = [axis for axis in shapes.varying_axes() if axis[2].symbol in self.varying]
        # What each of PyTorch's symbols stands for.
        self.meanings: dict[sympy.Symbol, sympy.Expr] = {}
        self._environment: ShapeEnvironment | None = None
        self._guards: list[Guard] = []
        # Whether the maximum of a size and a float is whichever is greater, with its own type.
        self.keeps_types = False

    def export_spec(self, count: int) -> Any:
        """The `dynamic_shapes` of `forward(*tensors)`, where the method's inputs come first."""
        specs: list[dict[int, Any]] = [{} for _ in range(count)]
        for index, axis, _ in self._axes:
            specs[index][axis] = Dim.AUTO
        return (tuple(specs),) if self._axes else None

    @contextlib.contextmanager
    def exporting(self) -> Iterator[None]:
        self._guards = []
        with contextlib.ExitStack() as stack:
            stack.enter_context(keeping_python_meaning(self.keeps_types))
            if self._axes:
                stack.enter_context(few_guards())
                stack.enter_context(no_check_of_ranges())
                stack.enter_context(short_quotients(self._find_largest_size()))
            if any(self._declared_range(extent).least == 0 for _, _, extent in self._axes):
                stack.enter_context(sizes_may_be_zero())
            yield

    def _find_largest_size(self) -> int:
        numbers = (extent for index, _, extent in self._axes if index in self.shapes.numbers)
        return max([_LONGEST_AXIS, *(self._declared_range(extent).most for extent in numbers)])

    def _declared_range(self, extent: Extent) -> Range:
        least, most = self.shapes.sizes[extent.symbol].range
        return Range(
            extent.at(least), min(extent.at(most), UNBOUNDED) if most < UNBOUNDED else most
        )

    def calling(
        self, inputs: Sequence[torch.Tensor], locate: Callable[[], Location]
    ) -> contextlib.AbstractContextManager[Any]:
        """Goes around the call of the method. `locate` gives the line that is running."""
        if not self._axes:
            return contextlib.nullcontext()
        with untraced():
            lengths: list[Any] = [inputs[index].shape[axis] for index, axis, _ in self._axes]
            pairs = list(zip(lengths, (extent for _, _, extent in self._axes), strict=True))
            self.meanings = {expression_of(length): extent.expression for length, extent in pairs}
            self._declare(pairs)
        self._environment = ShapeEnvironment(lengths[0])
        self._environment.report_guards(lambda test: self._guards.append(Guard(test, locate())))
        return _VaryingSizes()

    def _declare(self, axes: list[tuple[Any, Extent]]) -> None:
        values: dict[sympy.Symbol, Any] = {}
        # The simplest axis of each size defines it.
        for length, extent in sorted(axes, key=lambda axis: (axis[1].scale, abs(axis[1].offset))):
            least, most = self._declared_range(extent)
            assume(length >= least)
            if most < UNBOUNDED:
                assume(length <= most)
            if extent.symbol in values:
                assume(length == extent.at(values[extent.symbol]))
            else:
                assume((length - extent.offset) % extent.scale == 0)
                values[extent.symbol] = (length - extent.offset) // extent.scale

    def guard_graph(self, program: ExportedProgram) -> None:
        """Adds the guards that make the graph's ranks, dtypes and static extents true."""
        if not self.keeps_types and shows_type_of_extreme(program.graph_module):
            raise NeedsTypes("a dtype depends on the maximum or minimum of an int and a float")
        modules = program.graph_module.modules() if self._axes else ()
        for node in (node for module in modules for node in module.graph.nodes):
            if short_name_of(node.target) in _SQUEEZES:
                operand = node.args[0].meta["val"]
                _guard_lengths(_squeezed_lengths(operand, *node.args[1:], **node.kwargs))
            for tensor in tree_leaves(node.meta.get("val")):
                if isinstance(tensor, torch.Tensor):
                    extents = zip(tensor.shape, static_extents(tensor), strict=True)
                    _guard_lengths(length for length, static in extents if static == 1)

    def find_region(self) -> Region:
        """Where the method does as it did in this trace, up to its end or its failure."""
        fixed = {s: Range(value, value) for s, value in self.point.items() if s not in self.varying}
        guards: dict[sympy.Basic, Guard] = {}
        for guard in (*self._guards, *(Guard(c, Location()) for c in self._find_unguarded_facts())):
            condition = guard.condition.xreplace(self.meanings)
            if not condition.free_symbols <= self.point.keys():
                message = f"cannot tell at which sizes {guard} holds; make these axes static"
                raise Error(guard.location.error(message))
            if condition is not sympy.true:
                key = getattr(condition, "canonical", condition)
                guards.setdefault(key, Guard(condition, guard.location))
        return Region(self.shapes.box | fixed, list(guards.values()))

    def _find_unguarded_facts(self) -> Iterator[sympy.Basic]:
        """An assertion in the graph can narrow a range, or replace a symbol, with no guard."""
        for symbol in self.meanings:
            assert self._environment
            least, most = self._environment.find_bounds(symbol)
            yield symbol >= least
            if most < UNBOUNDED:
                yield symbol <= most
            replacement = self._environment.find_replacement(symbol)
            if replacement.free_symbols <= self.meanings.keys():
                yield sympy.Eq(symbol, replacement)


def _guard_lengths(lengths: Iterable[Any]) -> None:
    """Adds a guard on whether each length is 1, unless it depends on the values of a tensor."""
    for length in lengths:
        if isinstance(length, torch.SymInt) and hint_of(length) is not None:
            bool(length == 1)


def guard_ones(tensors: Iterable[torch.Tensor]) -> None:
    """Makes the trace hold only where the same axes of these tensors have length 1."""
    _guard_lengths(length for tensor in tensors for length in tensor.shape)


def _squeezed_lengths(input: torch.Tensor, *dims: Any, dim: Any = None) -> list[Any]:
    dims = dims if dim is None else (dim,)
    if not dims or not input.dim():
        return list(input.shape)
    return [input.shape[d] for d in (dims[0] if isinstance(dims[0], Sequence) else dims)]


class _VaryingSizes(TorchFunctionMode):
    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if torch.compiler.is_dynamo_compiling():
            return func(*args, **kwargs)
        # Left to itself, squeeze keeps a symbolic axis and adds no guard.
        if getattr(func, "__name__", "") in _SQUEEZES:
            _guard_lengths(_squeezed_lengths(*args, **kwargs))
        if (
            func in SUBSTITUTES
            and (result := SUBSTITUTES[func](*args, **kwargs)) is not NotImplemented
        ):
            return result
        return func(*args, **kwargs)

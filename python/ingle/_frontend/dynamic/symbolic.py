"""Has torch.export trace with symbols for sizes, and learns what the trace assumed of them.

Export is told only which axes vary. Its own check of ranges would refuse a module that branches
within one, and lets 0 and 1 pass on trust.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any
from unittest import mock

import sympy
import torch
from torch._subclasses import fake_impls
from torch.export import Dim, ExportedProgram
from torch.fx.experimental import _config, symbolic_shapes
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from ingle._errors import Error
from ingle._frontend.dynamic.python_numbers import keeping_python_meaning, shows_type_of_extreme
from ingle._frontend.dynamic.regions import Guard, Region
from ingle._frontend.dynamic.shapes import UNBOUNDED, Extent, Point, Range, Shapes
from ingle._frontend.dynamic.substitutes import SUBSTITUTES
from ingle._frontend.effects.snapshot import untraced
from ingle._frontend.mlir.text import Place, static_extents

_SQUEEZES = ("squeeze", "squeeze_", "squeeze_copy")
_make_symbol: Callable[..., sympy.Symbol] = symbolic_shapes.make_symbol  # type: ignore[attr-defined]
_guard_or = symbolic_shapes._guard_or
_slice_index = fake_impls._compute_slice_index
_conv_layout = torch._C._conv_determine_backend_memory_format


@contextlib.contextmanager
def few_guards() -> Iterator[None]:
    """Lets PyTorch take the general path with no guard, where that is right for length 1 too."""
    with (
        _config.patch(backed_size_oblivious=True),  # type: ignore[attr-defined]
        mock.patch.object(symbolic_shapes, "_guard_or", _guard_if_one),
        mock.patch.object(torch._C, "_conv_determine_backend_memory_format", _choose_conv_layout),
        mock.patch.object(fake_impls, "_compute_slice_index", _resolve_slice_index),
    ):
        yield


def _choose_conv_layout(input: Any, *others: Any) -> Any:
    """It asks of each axis whether it is 1, where either answer gives the same elements."""
    environment = input.fake_mode.shape_env
    with environment.suppress_guards() if environment else contextlib.nullcontext():
        return _conv_layout(input, *others)


def _resolve_slice_index(size: Any, index: Any) -> Any:
    """Without a guard on the sign of `-n`, which may be 0, `x[-n:]` has an unknown length."""
    resolved = _slice_index(size, index)
    if resolved is None and isinstance(index, torch.SymInt) and index.node.hint is not None:
        return torch.sym_max(index + size, 0) if index < 0 else torch.sym_min(index, size)
    # In PyTorch 2.11 so has `x[-1:]`, without a guard on whether the axis is empty.
    if resolved is None and isinstance(index, int) and size.node.hint is not None:
        return max(index + size, 0) if index < 0 else min(index, size)
    return resolved


def _guard_if_one(condition: Any, default: bool) -> bool:
    """A length that is 1 at the trace's point, such as that of `x[:1]`, must still broadcast."""
    node: Any = getattr(condition, "node", None)
    if node and node.hint == (not default):
        point = node.shape_env.backed_var_to_val
        for test in node.expr.atoms(sympy.Eq, sympy.Ne):
            if 1 in test.args and all(side.xreplace(point) == 1 for side in test.args):
                return bool(condition)
    return _guard_or(condition, default)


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
        self._environment: symbolic_shapes.ShapeEnv | None = None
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
                solver = "torch.export._trace.produce_guards_and_solve_constraints"
                stack.enter_context(mock.patch(solver, lambda *args, **kwargs: None))
            if any(self._declared_range(extent).least == 0 for _, _, extent in self._axes):
                stack.enter_context(mock.patch.object(symbolic_shapes, "make_symbol", _allow_zero))
            yield

    def _declared_range(self, extent: Extent) -> Range:
        least, most = self.shapes.sizes[extent.symbol].range
        return Range(
            extent.at(least), min(extent.at(most), UNBOUNDED) if most < UNBOUNDED else most
        )

    def calling(
        self, inputs: Sequence[torch.Tensor], locate: Callable[[], Place]
    ) -> contextlib.AbstractContextManager[Any]:
        """Goes around the call of the method. `locate` gives the line that is running."""
        if not self._axes:
            return contextlib.nullcontext()
        with untraced():
            lengths: list[Any] = [inputs[index].shape[axis] for index, axis, _ in self._axes]
            pairs = list(zip(lengths, (extent for _, _, extent in self._axes), strict=True))
            self.meanings = {length.node.expr: extent.expression for length, extent in pairs}
            self._declare(pairs)
        environment = self._environment = lengths[0].node.shape_env
        environment.guards = _WatchedList(lambda g: self._guards.append(Guard(g.expr, locate())))
        return _VaryingSizes()

    def _declare(self, axes: list[tuple[Any, Extent]]) -> None:
        values: dict[sympy.Symbol, Any] = {}
        # The simplest axis of each size defines it.
        for length, extent in sorted(axes, key=lambda axis: (axis[1].scale, abs(axis[1].offset))):
            least, most = self._declared_range(extent)
            torch._check(length >= least)
            if most < UNBOUNDED:
                torch._check(length <= most)
            if extent.symbol in values:
                torch._check(length == extent.at(values[extent.symbol]))
            else:
                torch._check((length - extent.offset) % extent.scale == 0)
                values[extent.symbol] = (length - extent.offset) // extent.scale

    def guard_graph(self, program: ExportedProgram) -> None:
        """Adds the guards that make the graph's ranks, dtypes and static extents true."""
        if not self.keeps_types and shows_type_of_extreme(program.graph_module):
            raise NeedsTypes("a dtype depends on the maximum or minimum of an int and a float")
        modules = program.graph_module.modules() if self._axes else ()
        for node in (node for module in modules for node in module.graph.nodes):
            if getattr(node.target, "_opname", "") in _SQUEEZES:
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
        for guard in (*self._guards, *(Guard(c, Place()) for c in self._find_unguarded_facts())):
            condition = guard.condition.xreplace(self.meanings)
            if not condition.free_symbols <= self.point.keys():
                message = f"cannot tell at which sizes {guard} holds; make these axes static"
                raise Error(guard.place.error(message))
            if condition is not sympy.true:
                key = getattr(condition, "canonical", condition)
                guards.setdefault(key, Guard(condition, guard.place))
        return Region(self.shapes.box | fixed, list(guards.values()))

    def _find_unguarded_facts(self) -> Iterator[sympy.Basic]:
        """An assertion in the graph can narrow a range, or replace a symbol, with no guard."""
        for symbol in self.meanings:
            assert self._environment
            bounds = self._environment.var_to_range[symbol]
            yield symbol >= bounds.lower
            if bounds.upper < UNBOUNDED:
                yield symbol <= bounds.upper
            replacement = self._environment.replacements.get(symbol, symbol)
            if replacement.free_symbols <= self.meanings.keys():
                yield sympy.Eq(symbol, replacement)


class _WatchedList(list[Any]):
    def __init__(self, watch: Callable[[Any], None]) -> None:
        self._watch = watch

    def append(self, item: Any) -> None:
        self._watch(item)
        super().append(item)


def _allow_zero(*args: Any, positive: bool | None = None, **kwargs: Any) -> sympy.Symbol:
    """With a positive symbol, `if size == 0` would leave no guard."""
    return _make_symbol(*args, **kwargs, **({"nonnegative": True} if positive else {}))


def _guard_lengths(lengths: Iterable[Any]) -> None:
    """Adds a guard on whether each length is 1, unless it depends on the values of a tensor."""
    for length in lengths:
        if isinstance(length, torch.SymInt) and length.node.hint is not None:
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

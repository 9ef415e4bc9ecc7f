"""Lays results out as eager does, since the code after a graph may write through a view.

A model gives each result as a contiguous tensor with memory of its own.
"""

import functools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import sympy
import torch

from ingle._errors import Error
from ingle._frontend.compat.symbols import expression_of
from ingle._frontend.compat.tensors import storage_id

_SIZES_REMEMBERED = 256


class _Layout(NamedTuple):
    shape: tuple[Any, ...]
    strides: tuple[Any, ...]
    offset: Any

    @property
    def end(self) -> int:
        steps = zip(self.shape, self.strides, strict=True)
        return int(self.offset + 1 + sum((length - 1) * stride for length, stride in steps))


class _InputView(NamedTuple):
    # For each input that had the result's memory, where the result lay relative to it.
    layouts: dict[int, _Layout]
    is_detached: bool


class Layouts:
    """Made from Dynamo's stand-ins for a graph's inputs and results."""

    def __init__(self, inputs: Sequence[Any], results: Sequence[Any]) -> None:
        self._symbols = {i: _expression(n) for i, n in enumerate(inputs) if _is_number(n)}
        owners: dict[int, list[int]] = defaultdict(list)
        for index, fake in enumerate(inputs):
            if _is_dense(fake):
                owners[storage_id(fake)].append(index)

        # By the index of a result: the input that it is, or the inputs that it is a view of.
        self._inputs: dict[int, int] = {}
        self._views: dict[int, _InputView] = {}
        groups: dict[int, dict[int, Any]] = defaultdict(dict)
        for index, fake in enumerate(results):
            if not _is_dense(fake):
                continue
            sharers = owners[storage_id(fake)]
            if same := [i for i in sharers if inputs[i] is fake]:
                self._inputs[index] = same[0]
            elif sharers:
                _check_one_dtype([fake, *(inputs[i] for i in sharers)])
                layouts = {i: _read_layout(fake, inputs[i].storage_offset()) for i in sharers}
                self._views[index] = _InputView(layouts, not fake.requires_grad)
            else:
                groups[storage_id(fake)][index] = fake
        # The results that share each new memory, unless one has it alone and is contiguous.
        self._groups: list[dict[int, _Layout]] = []
        for group in groups.values():
            _check_one_dtype(list(group.values()))
            layouts = {index: _read_layout(fake, 0) for index, fake in group.items()}
            if len(layouts) > 1 or not _is_contiguous(*layouts.values()):
                self._groups.append(layouts)

    def find_own(self, results: Sequence[Any]) -> list[torch.Tensor]:
        """The tensors that the model has to compute."""
        return [r for r in self.drop_views(results) if isinstance(r, torch.Tensor)]

    def drop_views(self, results: Sequence[Any]) -> list[Any]:
        """Puts None in the place of each result that an input's memory holds."""
        return [None if i in self._inputs or i in self._views else r for i, r in enumerate(results)]

    def restore(self, computed: Sequence[Any], inputs: Sequence[Any]) -> list[Any]:
        results = list(computed)
        sizes = tuple((symbol, inputs[index]) for index, symbol in self._symbols.items())
        for index, source in self._inputs.items():
            results[index] = inputs[source]
        for index, view in self._views.items():
            results[index] = _take_view(view, inputs, sizes)
        for group in self._groups:
            layouts = {index: _evaluate(layout, sizes) for index, layout in group.items()}
            _share_memory(results, layouts)
        return results


def _is_number(value: object) -> bool:
    return isinstance(value, torch.SymInt)


def _is_dense(value: object) -> bool:
    return isinstance(value, torch.Tensor) and value.layout == torch.strided


def _expression(number: Any) -> Any:
    """Arithmetic on a SymInt could add guards to Dynamo's graph."""
    return expression_of(number) if _is_number(number) else sympy.Integer(number)


def _read_layout(fake: torch.Tensor, origin: Any) -> _Layout:
    offset = _expression(fake.storage_offset()) - _expression(origin)
    return _Layout(
        tuple(map(_expression, fake.shape)), tuple(map(_expression, fake.stride())), offset
    )


def _is_contiguous(layout: _Layout) -> bool:
    step = sympy.Integer(1)
    for length, stride in zip(layout.shape[::-1], layout.strides[::-1], strict=True):
        if length != 1 and stride not in (step, sympy.expand(step)):
            return False
        step *= length
    return True


def _check_one_dtype(fakes: Sequence[torch.Tensor]) -> None:
    if len({(fake.dtype, fake.is_neg(), fake.is_conj()) for fake in fakes}) > 1:
        raise Error(
            "a result shares its memory with a tensor of another dtype, or with its conjugate; "
            "return a .clone() of it"
        )


@functools.lru_cache(_SIZES_REMEMBERED)
def _evaluate(layout: _Layout, sizes: tuple[tuple[Any, int], ...]) -> _Layout:
    values = {symbol: sympy.Integer(size) for symbol, size in sizes}
    try:
        shape, strides = (tuple(int(n.xreplace(values)) for n in part) for part in layout[:2])
        return _Layout(shape, strides, int(layout.offset.xreplace(values)))
    except TypeError:
        raise Error(
            "a result is a view whose layout depends on tensor values; return a contiguous "
            ".clone() of it"
        ) from None


def _take_view(view: _InputView, inputs: Sequence[Any], sizes: Any) -> torch.Tensor:
    views = []
    for index, layout in view.layouts.items():
        shape, strides, offset = _evaluate(layout, sizes)
        source = inputs[index].detach() if view.is_detached else inputs[index]
        views.append((source, shape, strides, source.storage_offset() + offset))
    # Dynamo does not check that inputs go on sharing their memory.
    if len({(storage_id(source), offset) for source, _, _, offset in views}) > 1:
        raise Error(
            "a result is a view of one of several inputs that shared their memory in the first "
            "call, and now do not; return a .clone() of it"
        )
    return torch.as_strided(*views[0])


def _share_memory(results: list[Any], layouts: dict[int, _Layout]) -> None:
    layouts = {index: layout for index, layout in layouts.items() if 0 not in layout.shape}
    if not layouts:
        return
    start = min(layout.offset for layout in layouts.values())
    end = max(layout.end for layout in layouts.values())
    memory = results[next(iter(layouts))].new_empty(end - start)
    for index, (shape, strides, offset) in layouts.items():
        view = memory.as_strided(shape, strides, offset - start)
        # `copy_` refuses an axis that repeats one element.
        once = tuple(slice(None if stride else 1) for stride in strides)
        view[once].copy_(results[index][once])
        results[index] = view

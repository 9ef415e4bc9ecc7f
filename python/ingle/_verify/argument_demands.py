"""Finds what a method needs of its arguments beyond their values, shapes and dtypes.

A trace has contiguous tensors, each given once, and dicts in the example's order. Eager is called
with the same values passed in other ways. If it then gives something else, the model must refuse
such a call.
"""

import contextlib
import copy
import functools
import inspect
import itertools
from collections.abc import Callable, Collection, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import replace
from typing import Any

import torch

from ingle._frontend.export.trace import Trace
from ingle._model.structure import Demands, Scalar
from ingle._verify.comparison import Comparison
from ingle._verify.dry_run import zeros_like
from ingle._verify.eager import Eager, EagerFailure
from ingle._verify.synthetic_weights import random_weights
from ingle._verify.trials import AS_TRACED, Arguments, Inputs, Trials, Variant, Walk, resize

_LAYOUT_READERS = {
    *("as_strided", "as_strided_", "as_strided_copy", "as_strided_scatter", "resize_"),
    *("dim_order", "is_contiguous", "storage_offset", "stride", "untyped_storage"),
}
# In a larger group of tensors, no two may be the same if it matters for any two.
_LARGEST_SPLIT_GROUP = 4


def find_demands(trials: Trials, traces: Sequence[Trace], eager: Eager) -> Demands:
    """`trials` has found its options already."""
    search, demands = _Search(trials, eager), Demands()
    if any(t.notes.writes_maybe_views or t.notes.path.functions & _LAYOUT_READERS for t in traces):
        demands.contiguous = search.find_sensitive((_transposed, _channels_last, _with_gaps))
        demands.unshifted = search.find_sensitive((_shifted,))
    written = {index for trace in traces for index in trace.new_inputs}
    for group in search.find_groups(written):
        demands.distinct += search.find_distinct(group)
    demands.ordered = search.find_ordered()
    return demands


class _Search:
    def __init__(self, trials: Trials, eager: Eager) -> None:
        self._trials, self._eager, self._call = trials, eager, trials.trace.call
        self._dtypes = [node.meta["val"].dtype for node in trials.trace.inputs]
        leaves = enumerate(self._call.leaves)
        self._tensors = [i for i, (_, leaf) in leaves if not isinstance(leaf, Scalar)]

    @functools.cached_property
    def _as_traced(self) -> Walk:
        return self._trials.walk(self._eager)

    def _changes_path(self, variant: Variant, usual: Variant, may_fail: bool = False) -> bool:
        first = self._as_traced if usual is AS_TRACED else self._trials.walk(self._eager, usual)
        second = self._trials.walk(self._eager, variant)
        return first.path.digest() != second.path.digest() and not (second.has_failed and may_fail)

    def _changes_outcome(self, variant: Variant, usual: Variant, involved: Collection[int]) -> bool:
        trials, eager, options = self._trials, self._eager, self._trials.options
        # Only random floats can show that another path gives the same values.
        if not (options["noise"] and all(self._dtypes[i].is_floating_point for i in involved)):
            return True
        inputs = trials.make_inputs(**options)
        try:
            with random_weights(eager):
                reference = trials.prepare(eager, inputs, usual).run()
                actual = trials.prepare(eager, inputs, variant).run().outcome
                return Comparison().find_difference(actual, reference) is not None
        except EagerFailure:
            return True

    def find_sensitive(
        self, layouts: Sequence[Callable[[torch.Tensor], torch.Tensor]]
    ) -> list[int]:
        """The inputs for which one of these layouts matters."""

        def lay_out(layout: Any, indices: list[int], inputs: Inputs) -> Inputs:
            return [_move(x, layout) if i in indices else x for i, x in enumerate(inputs)]

        def matters(layout: Any, indices: list[int]) -> bool:
            variant = Variant(functools.partial(lay_out, layout, indices))
            # Eager's `view` refuses some layouts, for which the model's result is the one meant.
            return self._changes_path(variant, AS_TRACED, may_fail=True) and (
                self._changes_outcome(variant, AS_TRACED, indices)
            )

        if not (found := [layout for layout in layouts if matters(layout, self._tensors)]):
            return []
        if not 1 < len(self._tensors) <= _LARGEST_SPLIT_GROUP:
            return self._tensors
        alone = [i for i in self._tensors if any(matters(layout, [i]) for layout in found)]
        return alone or self._tensors

    def find_groups(self, written: Collection[int]) -> Iterator[list[int]]:
        """Inputs that one tensor could serve. The runtime refuses that for one that is written."""
        shapes, groups = self._call.shapes.tensors, list[list[int]]()

        def fits(a: int, b: int) -> bool:
            if self._dtypes[a] != self._dtypes[b] or len(shapes[a]) != len(shapes[b]):
                return False
            pairs = zip(shapes[a], shapes[b], strict=True)
            return all(m == n or not (type(m) is type(n) is int) for m, n in pairs)

        for index in (index for index in self._tensors if index not in written):
            if group := next((g for g in groups if all(fits(i, index) for i in g)), None):
                group.append(index)
            else:
                groups.append([index])
        return (group for group in groups if len(group) > 1)

    def find_distinct(self, group: list[int]) -> list[list[int]]:
        def matters(part: list[int]) -> bool:
            variants = self._give_once(part)
            return self._changes_path(*variants) and self._changes_outcome(*variants, part)

        if not 2 < len(group) <= _LARGEST_SPLIT_GROUP:
            return [group] if matters(group) else []
        if not self._changes_path(*self._give_once(group)):
            return []
        pairs = map(list, itertools.combinations(group, 2))
        return list(filter(matters, pairs)) or list(filter(matters, [group]))

    def _give_once(self, group: list[int]) -> tuple[Variant, Variant]:
        """One tensor for all of these inputs, and equal copies of it."""
        # Where one of them has a fixed length, all need it.
        axes = zip(*(self._call.shapes.tensors[index] for index in group), strict=True)
        shape = [
            next((extent for extent in extents if isinstance(extent, int)), length)
            for extents, length in zip(axes, self._trials.trace.shapes[group[0]], strict=True)
        ]

        def lay_out(take: Any, inputs: Inputs) -> Inputs:
            one = resize(inputs[group[0]], shape)
            # A token's id is no valid position or mask, but zero is all of these.
            one = one if one.is_floating_point() else torch.zeros_like(one)
            return [take(one) if index in group else x for index, x in enumerate(inputs)]

        names = [group[0] if index in group else index for index in range(len(self._call.leaves))]
        same = Variant(functools.partial(lay_out, lambda one: one), names=names)
        equal = replace(same, lay_out=functools.partial(lay_out, torch.clone))
        return same, equal

    def find_ordered(self) -> list[str]:
        """The names of the dicts whose order matters."""
        signature = inspect.signature(self._call.method)
        sizes: dict[str, int] = {}

        def measure(name: str, keys: list[Any]) -> list[Any]:
            sizes[name] = len(keys)
            return keys

        _reorder(signature, measure, (self._call.example.args, self._call.example.kwargs))

        def matters(names: list[str]) -> bool:
            def arrange(order: Any, name: str, keys: list[Any]) -> Any:
                return order(keys) if name in names else keys

            orders = [_reversed, _rotated][: max(sizes[name] for name in names) - 1]
            for order in orders:
                rearrange = functools.partial(
                    _reorder, signature, functools.partial(arrange, order)
                )
                variants = Variant(rearrange=rearrange), AS_TRACED
                if self._changes_path(*variants) and self._changes_outcome(
                    *variants, self._tensors
                ):
                    return True
            return False

        names = [name for name, size in sizes.items() if size > 1]
        if len(names) > _LARGEST_SPLIT_GROUP:
            return names if matters(names) else []
        return [name for name in names if matters([name])]


def _reversed(keys: list[Any]) -> list[Any]:
    return keys[::-1]


def _rotated(keys: list[Any]) -> list[Any]:
    return keys[1:] + keys[:1]


def _reorder(
    signature: inspect.Signature,
    order: Callable[[str, list[Any]], list[Any]],
    arguments: Arguments,
) -> Arguments:
    """Orders the keys of each dict, which goes by the name that the call structure has for it."""

    def visit(name: str, value: Any) -> Any:
        if isinstance(value, Mapping):
            items = {key: visit(f"{name}.{key}", value[key]) for key in order(name, list(value))}
            if not isinstance(value, MutableMapping):
                return items
            value = copy.copy(value)
            with contextlib.suppress(Exception):  # A ModelOutput's order is fixed.
                for key in items:
                    del value[key]
            for key, item in items.items():
                value[key] = item
        elif isinstance(value, tuple | list) and not isinstance(value, torch.Size):
            keys = getattr(value, "_fields", range(len(value)))
            children = [visit(f"{name}.{key}", item) for key, item in zip(keys, value, strict=True)]
            return getattr(value, "_make", type(value))(children)
        return value

    call = signature.bind(*arguments[0], **arguments[1])
    call.arguments.update({name: visit(name, value) for name, value in call.arguments.items()})
    # What was given by keyword stays so, since a hook or a decorator may tell.
    by_name = call.kwargs | {n: call.arguments[n] for n in arguments[1] if n not in call.kwargs}
    return call.args[: len(arguments[0])], by_name


def _move(x: torch.Tensor, layout: Callable[[torch.Tensor], torch.Tensor]) -> torch.Tensor:
    """The values of `x`, laid out as `layout` of a tensor with no data is."""
    view = layout(x.to("meta"))
    memory = view.new_empty(view.untyped_storage().nbytes() // view.element_size())
    moved = zeros_like(memory).as_strided(view.shape, view.stride(), view.storage_offset())
    return moved.copy_(x).detach()


def _transposed(x: torch.Tensor) -> torch.Tensor:
    axes = list(range(x.dim()))[::-1]
    return x.permute(axes).contiguous().permute(axes)


def _channels_last(x: torch.Tensor) -> torch.Tensor:
    return x.movedim(1, -1).contiguous().movedim(-1, 1) if x.dim() > 2 else x


def _with_gaps(x: torch.Tensor) -> torch.Tensor:
    return x.new_empty(*x.shape, 2)[..., 0]


def _shifted(x: torch.Tensor) -> torch.Tensor:
    return x.new_empty(x.numel() + 1)[1:].view(x.shape)

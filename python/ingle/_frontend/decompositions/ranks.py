"""Rules for ops that pick elements by their rank."""

import functools
from typing import Any

import torch
from torch import Tensor

from ingle._frontend.compat import internal_ops
from ingle._frontend.compat.decomposing import call_composite
from ingle._frontend.compat.ops import OpOverload
from ingle._frontend.compat.symbols import statically_known_true
from ingle._frontend.decompositions.rules import at_least_vector, aten, decomposes, positions_along

# Beyond this, std::sort partitions first, and leaves NaN in no order that can be stated.
_MOST_SORTED_BY_INSERTION = 16

Picked = tuple[Tensor, Tensor]


def _sort(x: Tensor, dim: int) -> Picked:
    values, positions = at_least_vector(x).sort(dim=dim, stable=True)
    return values, positions


def _pick(x: Tensor, ordered: Picked, rank: Tensor, dim: int, keepdim: bool) -> Picked:
    """The value of this rank in each row, and its position in `x`."""
    values, positions = (part.gather(dim, rank) for part in ordered)
    if keepdim and x.dim():
        return values, positions
    return values.squeeze(dim), positions.squeeze(dim)


def _quantile(op: OpOverload, x: Tensor, q: Tensor, *options: Any, **named: Any) -> Tensor:
    """PyTorch leaves this check out while it traces."""
    internal_ops.assert_async.msg(((q >= 0) & (q <= 1)).all(), "a quantile must be between 0 and 1")
    result: Tensor = call_composite(op, x, q, *options, **named)
    return result


for _op in (aten.quantile.default, aten.nanquantile.default):
    decomposes(_op)(functools.partial(_quantile, _op))


def _sort_around_nan(x: Tensor, dim: int) -> Picked:
    """The order that eager's `mode` gets by insertion, where no comparison with NaN holds.

    A value stays behind the last NaN before it, unless it is less than the front of the row.
    """
    is_nan = x.isnan()
    is_long = torch.full((), x.shape[dim]) > _MOST_SORTED_BY_INSERTION
    internal_ops.assert_async.msg(
        ~(is_long & is_nan.any()),
        f"more than {_MOST_SORTED_BY_INSERTION} values that hold NaN have no mode; "
        "replace NaN first, with nan_to_num",
    )
    if statically_known_true(x.shape[dim] > _MOST_SORTED_BY_INSERTION):
        return _sort(x, dim)
    front = x.masked_fill(is_nan, torch.inf).cummin(dim).values.roll(1, dim)
    goes_first = (x < front) & ~is_nan.narrow(dim, 0, 1)
    stretches = is_nan.cumsum(dim).masked_fill(goes_first, 0)
    _, order = _sort(x.masked_fill(is_nan, -torch.inf), dim)
    order = order.gather(dim, _sort(stretches.gather(dim, order), dim)[1])
    return x.gather(dim, order), order


@decomposes(aten.mode.default)
def mode(x: Tensor, dim: int = -1, keepdim: bool = False) -> Picked:
    sort = _sort_around_nan if x.is_floating_point() else _sort
    ordered = values, _ = sort(at_least_vector(x), dim)
    ranks = positions_along(values, dim)
    run_starts = torch.where(values != values.roll(1, dim), ranks, 0).cummax(dim).values
    # The end of the first of the longest runs.
    return _pick(x, ordered, (ranks - run_starts).argmax(dim, keepdim=True), dim, keepdim)

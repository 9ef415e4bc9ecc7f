"""Rules for ops that merge or count equal values. Their sizes depend on the data."""

import torch
from torch import Tensor

from ingle._frontend.compat import internal_ops
from ingle._frontend.compat.symbols import assume
from ingle._frontend.decompositions.rules import aten, decomposes

# Rows are sorted by one column after another.
_MOST_COLUMNS = 64

Runs = tuple[Tensor, Tensor, Tensor]


def _find_runs(x: Tensor) -> Runs:
    """The first row of each run of equal ones, the run of each row, and the runs' lengths."""
    differs = (x != x.roll(1, 0)).unsqueeze(-1).flatten(1).any(1)
    is_start = differs | (torch.arange(x.shape[0]) == 0)
    starts = is_start.nonzero().squeeze(1)
    bounds = torch.cat([starts, starts.new_full((1,), x.shape[0])])
    return x[starts], is_start.cumsum(0) - 1, bounds[1:] - starts


def _if_wanted(result: Tensor, is_wanted: bool) -> Tensor:
    return result if is_wanted else result.new_zeros(0)


@decomposes(internal_ops.unique2.default)
def unique(
    x: Tensor, _sorted: bool = True, return_inverse: bool = False, return_counts: bool = False
) -> Runs:
    ordered, order = x.flatten().sort(stable=True)
    values, runs, counts = _find_runs(ordered)
    # A scatter checks its indices, so one that is not used would still cost time.
    groups = runs.scatter(0, order, runs).view(x.shape) if return_inverse else runs.new_zeros(0)
    return values, groups, _if_wanted(counts, return_counts)


@decomposes(aten.unique_dim.default)
def unique_slices(x: Tensor, dim: int, *_flags: bool) -> Runs:
    rows = x.movedim(dim, 0)
    columns = rows.unsqueeze(-1).flatten(1)
    if columns.shape[1] > _MOST_COLUMNS:
        raise NotImplementedError("long slices")
    # Eager's order of slices with NaN depends on its sorting algorithm.
    internal_ops.assert_async.msg(~x.isnan().any(), "slices that hold NaN have no order")
    order = torch.arange(rows.shape[0])
    for column in reversed(columns.unbind(1)):
        order = order[column[order].argsort(stable=True)]
    values, runs, counts = _find_runs(rows[order])
    return values.movedim(0, dim), runs.scatter(0, order, runs), counts


@decomposes(aten.unique_consecutive.default)
def unique_consecutive(
    x: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Runs:
    if dim is not None:
        values, runs, lengths = _find_runs(x.movedim(dim, 0))
        return values.movedim(0, dim), runs, lengths
    values, runs, lengths = _find_runs(x.flatten())
    runs = _if_wanted(runs.view(x.shape), return_inverse)
    return values, runs, _if_wanted(lengths, return_counts)


def _read_size(size: Tensor) -> int:
    number: int = size.item()  # type: ignore[assignment]
    assume(number >= 0)
    return number


@decomposes(aten.bincount.default)
def bincount(x: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    x = x.long()
    size = _read_size(torch.constant_pad_nd(x, (0, 1), minlength - 1).max() + 1)
    if weights is None:
        weights = torch.ones_like(x)
    elif weights.dtype != torch.float32:
        weights = weights.double()
    return weights.new_zeros(size).index_add(0, x, weights)

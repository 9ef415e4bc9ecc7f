"""Rules for ops that pick elements by their rank, or look values up in sorted order."""

import torch
from torch import Tensor

from ingle._importer.decompositions.rules import at_least_vector, aten, decomposes, positions_along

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


@decomposes(aten.kthvalue.default)
def kthvalue(x: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> Picked:
    ordered = _sort(x, dim)
    return _pick(x, ordered, torch.full_like(ordered[1].narrow(dim, 0, 1), k - 1), dim, keepdim)


@decomposes(aten.median.dim)
def median(x: Tensor, dim: int, keepdim: bool = False) -> Picked:
    ordered = _sort(x, dim)
    size, numbers = ordered[0].shape[dim], (~ordered[0].isnan()).sum(dim, keepdim=True)
    # NaN sorts last, and the first one is the result.
    return _pick(x, ordered, torch.where(numbers < size, numbers, (size - 1) // 2), dim, keepdim)


@decomposes(aten.nanmedian.dim)
def nanmedian(x: Tensor, dim: int, keepdim: bool = False) -> Picked:
    ordered = _sort(x, dim)
    numbers = (~ordered[0].isnan()).sum(dim, keepdim=True)
    numbers = numbers.masked_fill(numbers == 0, ordered[0].shape[dim])
    return _pick(x, ordered, (numbers - 1) // 2, dim, keepdim)


@decomposes(aten.median.default)
def median_of_all(x: Tensor) -> Tensor:
    return median(x.flatten(), 0)[0] if x.numel() else x.new_full((), torch.nan)


@decomposes(aten.nanmedian.default)
def nanmedian_of_all(x: Tensor) -> Tensor:
    return nanmedian(x.flatten(), 0)[0] if x.numel() else x.new_full((), torch.nan)


@decomposes(aten.mode.default)
def mode(x: Tensor, dim: int = -1, keepdim: bool = False) -> Picked:
    ordered = values, _ = _sort(x, dim)
    ranks = positions_along(values, dim)
    run_starts = torch.where(values != values.roll(1, dim), ranks, 0).cummax(dim).values
    # The end of the first of the longest runs.
    return _pick(x, ordered, (ranks - run_starts).argmax(dim, keepdim=True), dim, keepdim)


@decomposes(aten.bucketize.Tensor, aten.bucketize.Scalar)
def bucketize(
    x: Tensor, boundaries: Tensor, *, out_int32: bool = False, right: bool = False
) -> Tensor:
    return torch.searchsorted(boundaries, x, out_int32=out_int32, right=right)

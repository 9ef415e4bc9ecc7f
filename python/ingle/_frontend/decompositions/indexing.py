"""Rules for ops that read or write at positions that a tensor gives."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ingle._frontend.compat import internal_ops
from ingle._frontend.decompositions.rules import (
    apply_pytorch_rule,
    at_least_vector,
    aten,
    decomposes,
    positions_along,
    widen,
)

_BAG_REDUCTIONS = ("sum", "mean", "amax")


@decomposes(aten.put.default)
def put(x: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    return x.flatten().index_put([index.flatten()], source.flatten(), accumulate).view(x.shape)


@decomposes(aten.masked_scatter.default)
def masked_scatter(x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    x, mask = torch.broadcast_tensors(x, mask)  # type: ignore[no-untyped-call]
    internal_ops.assert_async.msg(
        mask.sum() <= source.numel(), "the mask needs more source elements"
    )
    if source.numel() == 0:
        return x.clone()
    # The clamp keeps a short source from being reported twice.
    taken = (mask.flatten().cumsum(0) - 1).clamp(0, source.numel() - 1)
    return torch.where(mask, source.flatten()[taken].view(x.shape), x)


@decomposes(aten.max_unpool2d.default, aten.max_unpool3d.default)
def unpool(x: Tensor, indices: Tensor, sizes: Sequence[int], *_window: Any) -> Tensor:
    """PyTorch's own rule lets a bad index write to another channel."""
    start = x.dim() - len(sizes)
    planes = x.new_zeros(*x.shape[:start], math.prod(sizes))
    planes = planes.scatter(start, indices.flatten(start), x.flatten(start))
    return planes.view(*x.shape[:start], *sizes)


@decomposes(internal_ops.unsafe_masked_index.default)
def masked_index(x: Tensor, mask: Tensor, indices: Sequence[Tensor | None], fill: float) -> Tensor:
    """PyTorch's own rule takes a negative index for 0."""
    wrapped = [
        None if index is None else torch.where(index < 0, index + size, index)
        for index, size in zip(indices, x.shape, strict=False)
    ]
    return apply_pytorch_rule(internal_ops.unsafe_masked_index.default, x, mask, wrapped, fill)


@decomposes(aten.nonzero_static.default)
def nonzero_static(x: Tensor, *, size: int, fill_value: int = -1) -> Tensor:
    if x.numel() == 0 or x.dim() == 0:
        return torch.full((size, x.dim()), fill_value)
    found = torch.searchsorted((x != 0).flatten().cumsum(0), torch.arange(size) + 1)
    columns = [found // math.prod(x.shape[dim + 1 :]) % x.shape[dim] for dim in range(x.dim())]
    return torch.stack(columns, 1).masked_fill((found == x.numel()).unsqueeze(1), fill_value)


@decomposes(aten.combinations.default)
def combinations(x: Tensor, r: int = 2, with_replacement: bool = False) -> Tensor:
    """Works out each from its rank, whereas PyTorch's own rule sifts all tuples."""
    if r == 0:
        return x.new_zeros(0)
    # Adding 0, 1, 2, ... to a combination with repeats gives one without, of more elements.
    size = x.shape[0] + (r - 1) * with_replacement
    count = math.prod(size - k for k in range(r)) // math.factorial(r)
    # binomials[k][c] is the number of ways to choose k + 1 of c.
    binomials = [torch.arange(size)]
    for _ in range(r - 1):
        binomials.append(binomials[-1].cumsum(0) - binomials[-1])
    rest, columns = count - 1 - torch.arange(count), []
    for place, ways in enumerate(reversed(binomials)):
        after = torch.searchsorted(ways, rest, right=True) - 1
        rest = rest - ways[after]
        columns.append(x[size - 1 - place * with_replacement - after])
    return torch.stack(columns, 1)


@decomposes(aten.scatter.reduce, aten.scatter.value_reduce)
def scatter_with_reduce(
    x: Tensor, dim: int, index: Tensor, source: Tensor | float, *, reduce: str
) -> Tensor:
    if not isinstance(source, Tensor):
        source = x.new_full(index.shape, source)
    return x.scatter_reduce(dim, index, source, {"add": "sum", "multiply": "prod"}[reduce])


@decomposes(aten.index_reduce.default)
def index_reduce(
    x: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    source = at_least_vector(source)
    index = index.flatten()[positions_along(source, dim)].long().expand(source.shape)
    return x.scatter_reduce(dim, index, source, reduce, include_self=include_self)


@decomposes(aten.embedding_renorm.default)
def limit_norms(weight: Tensor, indices: Tensor, max_norm: float, norm_type: float) -> Tensor:
    norms = torch.linalg.vector_norm(weight, norm_type, dim=1, keepdim=True).double()
    is_used = torch.zeros_like(norms, dtype=torch.bool).index_fill(0, indices.flatten().long(), 1)
    scales = torch.where(is_used & (norms > max_norm), max_norm / (norms + 1e-7), 1)
    return (weight * scales).to(weight.dtype)


def _stops_at_last_offset(weight: Tensor, mode: int, padding_idx: int) -> bool:
    """Eager's last bag takes all the indices that are left, but its fast sum adds none beyond it.

    The mean still counts them.
    """
    is_sum = _BAG_REDUCTIONS[mode] != "amax"
    return is_sum and padding_idx < 0 and weight.dtype != torch.float64 and weight.stride(1) == 1


def _reduce_bags(rows: Tensor, reduction: str, bounds: Tensor) -> Tensor:
    return torch.segment_reduce(rows, reduction, offsets=bounds)


def _find_maxima(weight: Tensor, indices: Tensor, bounds: Tensor, is_kept: Tensor | None) -> Tensor:
    """Eager starts from a bag's first row and takes what is greater, so only a NaN there counts."""
    rows = weight.index_select(0, indices)
    is_skipped, first = rows.isnan(), bounds[:-1]
    if is_kept is not None:
        is_skipped = is_skipped | ~is_kept.unsqueeze(1)
        positions = torch.where(is_kept, torch.arange(rows.shape[0]).double(), math.inf)
        first = _reduce_bags(positions, "min", bounds).clamp_max(rows.shape[0]).long()
    maxima = _reduce_bags(rows.masked_fill(is_skipped, -math.inf), "max", bounds)
    # An index is added for the bags that have no first row.
    fronts = weight.index_select(0, torch.constant_pad_nd(indices, (0, 1))[first])
    maxima = torch.where(fronts.isnan(), fronts, maxima)
    return torch.where((first < bounds[1:]).unsqueeze(1), maxima, 0)


@decomposes(internal_ops.embedding_bag.default, internal_ops.embedding_bag_forward_only.default)
def embedding_bag(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    _scales_gradient: bool = False,
    mode: int = 0,
    _is_sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int = -1,
) -> tuple[Tensor, None, None, None]:
    """The other results are for gradients, and their shapes depend on the kernel."""
    bag_count = offsets.shape[0] - include_last_offset
    in_order = (offsets[:1] == 0).all() & (offsets.diff() >= 0).all()
    internal_ops.assert_async.msg(
        in_order & (offsets <= indices.shape[0]).all(),
        "the offsets of bags must rise from 0 to at most the number of indices",
    )
    bounds = torch.cat([offsets[:bag_count].long(), torch.full((1,), indices.shape[0])])
    is_kept = indices != padding_idx if padding_idx >= 0 else None
    if _BAG_REDUCTIONS[mode] == "amax":
        return _find_maxima(weight, indices, bounds, is_kept), None, None, None

    rows = widen(weight.index_select(0, indices))
    if per_sample_weights is not None:
        rows = rows * per_sample_weights.unsqueeze(1)
    if is_kept is not None:
        rows = torch.where(is_kept.unsqueeze(1), rows, 0)
    stops = include_last_offset and _stops_at_last_offset(weight, mode, padding_idx)
    totals = _reduce_bags(rows, "sum", offsets if stops else bounds)
    if _BAG_REDUCTIONS[mode] == "mean":
        counts = bounds.diff() if is_kept is None else _reduce_bags(is_kept.double(), "sum", bounds)
        totals = totals / counts.clamp_min(1).to(totals.dtype).unsqueeze(1)
    return totals.to(weight.dtype), None, None, None

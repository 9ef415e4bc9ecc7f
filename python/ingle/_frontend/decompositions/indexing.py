"""Rules for ops that read or write at positions that a tensor gives."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ingle._frontend.compat import internal_ops
from ingle._frontend.decompositions.rules import (
    apply_pytorch_rule,
    aten,
    decomposes,
    widen,
)

_BAG_REDUCTIONS = ("sum", "mean", "amax")


@decomposes(internal_ops.unsafe_masked_index.default)
def masked_index(x: Tensor, mask: Tensor, indices: Sequence[Tensor | None], fill: float) -> Tensor:
    """PyTorch's own rule takes a negative index for 0."""
    wrapped = [
        None if index is None else torch.where(index < 0, index + size, index)
        for index, size in zip(indices, x.shape, strict=False)
    ]
    return apply_pytorch_rule(internal_ops.unsafe_masked_index.default, x, mask, wrapped, fill)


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

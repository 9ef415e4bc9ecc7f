"""Rules for ops that count values in bins."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ingle._frontend.compat import internal_ops
from ingle._frontend.decompositions.rules import aten, decomposes, widen


def _find_range(x: Tensor, given: Sequence[float] | None, margin: float) -> tuple[Tensor, Tensor]:
    """A range of no width grows by the margin on each side."""
    if given is None and x.numel():
        low, high = x.min().double(), x.max().double()
    else:
        low, high = (torch.full((), end, dtype=torch.float64) for end in given or (0, 1))
    internal_ops.assert_async.msg(
        low.isfinite() & high.isfinite(), "a histogram's range is not finite"
    )
    growth = (low == high) * margin
    return low - growth, high + growth


def _count(bins: Tensor, count: int, is_inside: Tensor, weights: Tensor) -> Tensor:
    """The last bin includes its upper edge."""
    weights = torch.where(is_inside, weights, 0).flatten()
    return weights.new_zeros(count).index_add(0, bins.clamp(0, count - 1).flatten(), weights)


@decomposes(aten.histc.default)
def histc(x: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Tensor:
    given = None if min == max and x.numel() else (min, max)
    low, high = (end.to(x.dtype) for end in _find_range(x, given, 1))
    places = ((x - low) * bins / (high - low)).long()
    return _count(places, bins, (x >= low) & (x <= high), widen(torch.ones_like(x))).to(x.dtype)


@decomposes(aten.histogram.bins_tensor)
def histogram(
    x: Tensor, edges: Tensor, *, weight: Tensor | None = None, density: bool = False
) -> tuple[Tensor, Tensor]:
    x = x.flatten()
    places = torch.searchsorted(edges, x, right=True) - 1
    weights = torch.ones_like(x) if weight is None else weight.flatten()
    counts = _count(places, edges.shape[0] - 1, (x >= edges[0]) & (x <= edges[-1]), weights)
    return counts / counts.sum() / edges.diff() if density else counts, edges.clone()


@decomposes(aten.histogram.bin_ct)
def histogram_of_equal_bins(
    x: Tensor,
    bins: int = 100,
    *,
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> tuple[Tensor, Tensor]:
    low, high = (end.to(x.dtype) for end in _find_range(x, range, 0.5))
    # As in linspace, each half counts from its own end, and a multiply and add round once.
    steps, width = torch.arange(bins + 1), ((high - low) / bins).double()
    rising, falling = low + width * steps, high - width * (bins - steps)
    edges = torch.where(steps < (bins + 1) // 2, rising, falling).to(x.dtype)
    return histogram(x, edges, weight=weight, density=density)

"""Rules for ops that read or write at positions that a tensor gives."""

import functools
import math
from typing import Any

import torch
from torch import Tensor

from ingle._frontend.compat import internal_ops
from ingle._frontend.compat.ops import OpOverload
from ingle._frontend.decompositions.rules import aten, decomposes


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


def _embedding_bag(
    op: OpOverload,
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scales_gradient: bool = False,
    mode: int = 0,
    is_sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int = -1,
) -> Any:
    """Eager ignores the last offset unless the weight is row-major. The lowering has no strides."""
    if not include_last_offset or weight.stride(1) == 1:
        return NotImplemented
    options = scales_gradient, mode, is_sparse, per_sample_weights, False, padding_idx
    return op(weight, indices, offsets[:-1], *options)


for _op in (internal_ops.embedding_bag.default, internal_ops.embedding_bag_forward_only.default):
    decomposes(_op)(functools.partial(_embedding_bag, _op))

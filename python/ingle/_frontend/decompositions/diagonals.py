"""Rules for ops that write along a diagonal. PyTorch's own also do work for the other elements."""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor

from ingle._frontend.compat.tensors import untraced
from ingle._frontend.decompositions.rules import aten, decomposes


@decomposes(aten.block_diag.default, mends_dtype=True)
def block_diag(tensors: Sequence[Tensor]) -> Tensor:
    # In eager, a tensor with no dimensions counts for less in the choice of the dtype.
    kinds = [([1] * x.dim(), x.dtype) for x in tensors]
    with untraced():
        samples = [torch.zeros(shape, dtype=dtype, device="cpu") for shape, dtype in kinds]
        dtype = aten.block_diag.default(samples).dtype
    blocks = [x if x.dim() == 2 else x.reshape(1, x.numel()) for x in tensors]
    tops, lefts = (
        list(itertools.accumulate((x.shape[dim] for x in blocks), initial=0)) for dim in (0, 1)
    )
    result = torch.zeros(tops[-1], lefts[-1], dtype=dtype)
    for block, rows, columns in zip(
        blocks, itertools.pairwise(tops), itertools.pairwise(lefts), strict=True
    ):
        band = result[slice(*rows)].slice_scatter(block.to(dtype), 1, *columns)
        result = result.slice_scatter(band, 0, *rows)
    return result

"""Rules for ops that write along a diagonal. PyTorch's own also do work for the other elements."""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor

from ingle._frontend.compat.tensors import untraced
from ingle._frontend.decompositions.rules import aten, decomposes


@decomposes(aten.diagonal_scatter.default)
def diagonal_scatter(
    x: Tensor, values: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> Tensor:
    steps = torch.arange(values.shape[-1])
    indices: list[Tensor | None] = [None] * x.dim()
    indices[dim1], indices[dim2] = steps + max(-offset, 0), steps + max(offset, 0)
    # Indexing puts the new dimension in the place of adjacent ones, or else first.
    first, second = sorted(dim % x.dim() for dim in (dim1, dim2))
    values = values.to(x.dtype).movedim(-1, first if second == first + 1 else 0)
    result: Tensor = aten.index_put.default(x, indices, values)
    return result


@decomposes(aten.diag_embed.default)
def diag_embed(x: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    shape = list(x.shape[:-1])
    for dim in sorted(dim % (x.dim() + 1) for dim in (dim1, dim2)):
        shape.insert(dim, x.shape[-1] + abs(offset))
    return x.new_zeros(shape).diagonal_scatter(x, offset, dim1, dim2)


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

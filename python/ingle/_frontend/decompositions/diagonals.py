"""The rule for `block_diag`, which has another dtype in eager than while it is traced."""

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
    result: Tensor = aten.block_diag.default([x.to(dtype) for x in tensors])
    return result

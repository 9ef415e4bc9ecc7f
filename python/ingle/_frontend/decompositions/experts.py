"""Rules for the product in a mixture of experts, where each run of rows has its own matrix."""

import torch
from torch import Tensor

from ingle._frontend.compat import internal_ops
from ingle._frontend.compat.decomposing import Rule
from ingle._frontend.compat.ops import OpOverload
from ingle._frontend.decompositions.rules import decomposes


def multiply_groups(rows: Tensor, matrices: Tensor, ends: Tensor) -> Tensor:
    """Multiplies each row by its group's matrix. Rows past the last end give 0.

    The compiler folds the gather into the product, so no matrix is copied.
    """
    if matrices.shape[0] == 0:
        return rows.new_zeros(rows.shape[0], matrices.shape[2])
    positions = torch.arange(rows.shape[0]).unsqueeze(1)
    groups = (positions >= ends[:-1]).sum(1)
    products = rows.unsqueeze(1).bmm(matrices[groups]).squeeze(1)
    return products.where(positions < ends[-1], 0)


@decomposes(internal_ops.grouped_mm.default)
def grouped_mm(
    rows: Tensor,
    matrices: Tensor,
    offs: Tensor | None = None,
    bias: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
) -> Tensor:
    if (rows.dim(), matrices.dim()) != (2, 3) or offs is None:
        raise NotImplementedError("groups of anything but rows")
    if bias is not None or out_dtype not in (None, rows.dtype):
        raise NotImplementedError("a bias or another dtype")
    return multiply_groups(rows, matrices, offs)


def find_library_rules() -> dict[OpOverload, Rule]:
    """While it is traced, transformers calls a copy of `grouped_mm` that it defines on import."""
    fallback = getattr(torch.ops.transformers, "grouped_mm_fallback", None)
    return {fallback.default: multiply_groups} if fallback else {}

"""Rules for products of matrices, and distances between their rows."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ingle._importer.decompositions.rules import aten, decomposes


@decomposes(aten.addbmm.default)
def addbmm(x: Tensor, left: Tensor, right: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    return x.addmm(left.transpose(0, 1).flatten(1), right.flatten(0, 1), beta=beta, alpha=alpha)


@decomposes(aten.addmv.default)
def addmv(
    x: Tensor, matrix: Tensor, vector: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    """In PyTorch's own rule, an alpha of 0 does not hide NaN."""
    return x.unsqueeze(-1).addmm(matrix, vector.unsqueeze(1), beta=beta, alpha=alpha).squeeze(1)


@decomposes(aten._trilinear.default)
def trilinear(
    a: Tensor,
    b: Tensor,
    c: Tensor,
    absent_in_a: Sequence[int],
    absent_in_b: Sequence[int],
    absent_in_c: Sequence[int],
    summed: Sequence[int],
    _unrolled: int = 1,
) -> Tensor:
    rank = a.dim() + len(absent_in_a)

    def without(absent: Sequence[int]) -> str:
        skipped = {dim % rank for dim in absent}
        return "".join(chr(ord("a") + dim) for dim in range(rank) if dim not in skipped)

    operands = ",".join(map(without, (absent_in_a, absent_in_b, absent_in_c)))
    return torch.einsum(f"{operands}->{without(summed)}", a, b, c)


@decomposes(aten._cdist_forward.default)
def cdist(a: Tensor, b: Tensor, p: float, _mode: int | None) -> Tensor:
    differences = a.unsqueeze(-2) - b.unsqueeze(-3)
    if a.shape[-1] == 0:
        return differences.sum(-1)
    if p == 0:
        # Unlike the norm, this keeps NaN.
        return differences.abs().ceil().clamp_max(1).sum(-1)
    norm: Tensor = torch.linalg.vector_norm(differences, p, dim=-1)
    return norm


@decomposes(aten._pdist_forward.default)
def pdist(x: Tensor, p: float = 2) -> Tensor:
    first, second = torch.triu_indices(x.shape[0], x.shape[0], 1)
    return cdist(x[first].unsqueeze(1), x[second].unsqueeze(1), p, None).flatten()


@decomposes(aten._scaled_dot_product_flash_attention_for_cpu.default)
def attention_and_log_totals(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout_p: float = 0,
    is_causal: bool = False,
    *,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> tuple[Tensor, Tensor]:
    """PyTorch's own rule gives the weights in place of their logarithmic totals."""
    if dropout_p:
        raise NotImplementedError("dropout")
    wide = torch.promote_types(query.dtype, torch.float32)
    repeats = query.shape[1] // key.shape[1]
    keys, values = (x.to(wide).repeat_interleave(repeats, 1) for x in (key, value))
    scores = query.to(wide) @ keys.mT * (query.shape[-1] ** -0.5 if scale is None else scale)
    if attn_mask is not None:
        scores = scores + attn_mask
    if is_causal:
        scores = scores.masked_fill(torch.ones_like(scores, dtype=torch.bool).triu(1), -math.inf)
    totals = scores.logsumexp(-1)
    totals = totals.masked_fill(totals == -math.inf, 0)
    return ((scores - totals.unsqueeze(-1)).exp() @ values).to(query.dtype), totals

"""Rules for products of matrices, and distances between their rows."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ingle._frontend.compat import internal_ops
from ingle._frontend.decompositions.rules import apply_pytorch_rule, aten, decomposes, widen


@decomposes(aten.addbmm.default)
def addbmm(x: Tensor, left: Tensor, right: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    return x.addmm(left.transpose(0, 1).flatten(1), right.flatten(0, 1), beta=beta, alpha=alpha)


@decomposes(aten.addmv.default)
def addmv(
    x: Tensor, matrix: Tensor, vector: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    """In PyTorch's own rule, an alpha of 0 does not hide NaN."""
    return x.unsqueeze(-1).addmm(matrix, vector.unsqueeze(1), beta=beta, alpha=alpha).squeeze(1)


@decomposes(aten.addr.default, mends_dtype=True)
def addr(x: Tensor, column: Tensor, row: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    """Eager expands `x` before it promotes, and scales the column before it multiplies."""
    x = x.expand(column.shape[0], row.shape[0])
    dtype = torch.promote_types(x.dtype, torch.result_type(column, row))
    if dtype.is_floating_point:
        column, alpha = widen(column.to(dtype)) * alpha, 1
    return apply_pytorch_rule(aten.addr.default, x, column, row, beta=beta, alpha=alpha).to(dtype)


@decomposes(internal_ops.trilinear.default)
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


def _measure(differences: Tensor, p: float) -> Tensor:
    """The p-norm of each row as eager's distances have it, with no care for overflow."""
    lengths = differences.abs()
    if p == 0:
        # Unlike the norm, this keeps NaN.
        return lengths.ceil().clamp_max(1).sum(-1)
    if p == 1 or lengths.shape[-1] == 0:
        return lengths.sum(-1)
    return lengths.amax(-1) if p == math.inf else lengths.pow(p).sum(-1).pow(1 / p)


@decomposes(internal_ops.cdist_forward.default)
def cdist(a: Tensor, b: Tensor, p: float, _mode: int | None) -> Tensor:
    differences = a.unsqueeze(-2) - b.unsqueeze(-3)
    if p == math.inf:
        # Here eager's maximum passes over NaN, though in pdist it does not.
        differences = differences.masked_fill(differences.isnan(), 0)
    return _measure(differences, p)


@decomposes(internal_ops.pdist_forward.default)
def pdist(x: Tensor, p: float = 2) -> Tensor:
    first, second = torch.triu_indices(x.shape[0], x.shape[0], 1)
    return _measure(x[first] - x[second], p)


@decomposes(internal_ops.flash_attention_for_cpu.default)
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

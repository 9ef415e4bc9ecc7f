"""Rules for products of matrices."""

import math

import torch
from torch import Tensor

from ingle._frontend.compat import internal_ops
from ingle._frontend.decompositions.rules import aten, decomposes


@decomposes(aten.addr.default, mends_dtype=True)
def addr(x: Tensor, column: Tensor, row: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    """Eager expands `x` before it promotes, so its dtype counts even if it has no dimensions."""
    dtype = torch.promote_types(x.dtype, torch.result_type(column, row))
    return torch.addr(x.to(dtype), column.to(dtype), row.to(dtype), beta=beta, alpha=alpha)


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

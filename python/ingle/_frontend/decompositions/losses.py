"""Rules for losses. Eager drops a margin that is NaN, and PyTorch's own rules keep it."""

import functools
from typing import Any

import torch
from torch import Tensor

from ingle._frontend.compat import internal_ops
from ingle._frontend.compat.ops import OpOverload
from ingle._frontend.decompositions.rules import apply_pytorch_rule, aten, decomposes

_NO_REDUCTION, _MEAN = 0, 1


def _reduce(losses: Tensor, x: Tensor, reduction: int) -> Tensor:
    if reduction == _NO_REDUCTION:
        return losses.view(x.shape[:-1])
    return losses.mean() if reduction == _MEAN else losses.sum()


def _in_dtype_of_input(op: OpOverload, x: Tensor, *options: Any, **named: Any) -> Tensor:
    """The target may have a wider dtype, which eager does not pass on."""
    return apply_pytorch_rule(op, x, *options, **named).to(x.dtype)


for _op in (aten.huber_loss.default, aten.soft_margin_loss.default):
    decomposes(_op, mends_dtype=True)(functools.partial(_in_dtype_of_input, _op))


@decomposes(aten.multi_margin_loss.default)
def multi_margin_loss(
    x: Tensor,
    target: Tensor,
    p: float = 1,
    margin: float = 1,
    weight: Tensor | None = None,
    reduction: int = _MEAN,
) -> Tensor:
    rows, labels = x.reshape(target.numel(), -1), target.reshape(-1, 1)
    terms = margin - rows.gather(1, labels) + rows
    counts = (terms > 0) & (torch.arange(rows.shape[1]) != labels)
    terms = terms**p if weight is None else terms**p * weight[labels]
    losses = torch.where(counts, terms, 0).mean(1)
    # Here the target's shape decides that of the result.
    return _reduce(losses, target.unsqueeze(-1), reduction)


@decomposes(aten.multilabel_margin_loss_forward.default)
def multilabel_margin_loss(x: Tensor, target: Tensor, reduction: int) -> tuple[Tensor, Tensor]:
    classes = x.shape[-1] if x.dim() else 1
    rows, labels = x.reshape(-1, classes), target.reshape(-1, classes)
    internal_ops.assert_async.msg(
        ((labels >= -1) & (labels < classes)).all(), "a label is out of range"
    )
    # The first negative label ends a row's list.
    is_listed = (labels < 0).cumsum(1) == 0
    labels = labels.clamp(0, classes - 1)
    is_target = torch.zeros_like(labels).scatter_add(1, labels, is_listed.long()) > 0
    terms = 1 - rows.gather(1, labels).unsqueeze(2) + rows.unsqueeze(1)
    counts = (terms > 0) & is_listed.unsqueeze(2) & ~is_target.unsqueeze(1)
    losses = torch.where(counts, terms, 0).sum((1, 2)) / classes
    return _reduce(losses, x, reduction), is_target.to(x.dtype).view(target.shape)

"""Rules for losses that are traced with another dtype than eager's, or as an opaque op."""

import functools
from typing import Any

import torch.nn.functional as F
from torch import Tensor

from ingle._frontend.compat.decomposing import Rule, find_chunked_losses
from ingle._frontend.compat.ops import OpOverload
from ingle._frontend.decompositions.rules import apply_pytorch_rule, aten, decomposes, widen


def _in_dtype_of_input(op: OpOverload, x: Tensor, *options: Any, **named: Any) -> Tensor:
    """The target may have a wider dtype, which eager does not pass on."""
    return apply_pytorch_rule(op, x, *options, **named).to(x.dtype)


for _op in (aten.huber_loss.default, aten.soft_margin_loss.default):
    decomposes(_op, mends_dtype=True)(functools.partial(_in_dtype_of_input, _op))


def _linear_cross_entropy(
    x: Tensor,
    matrix: Tensor,
    target: Tensor,
    bias: Tensor | None,
    weight: Tensor | None,
    reduction: str,
    ignore_index: int,
) -> Tensor:
    logits = F.linear(widen(x), widen(matrix), None if bias is None else widen(bias))
    weight = None if weight is None else weight.to(logits.dtype)
    options: dict[str, Any] = {"ignore_index": ignore_index, "reduction": reduction}
    return F.cross_entropy(logits, widen(target), weight, **options).to(x.dtype)


def _reduced_in_chunks(x: Tensor, *args: Any) -> tuple[Tensor, ...]:
    """Its last arguments ask for gradients, which are its other results."""
    if any(args[-3:]):
        raise NotImplementedError("gradients")
    loss = _linear_cross_entropy(x, *args[:6])
    return loss, x.new_zeros(0, 0), x.new_zeros(0, 0), x.new_zeros(0)


def _unreduced_in_chunks(x: Tensor, *args: Any) -> Tensor:
    matrix, target, bias, weight, ignore_index, *_ = args
    return _linear_cross_entropy(x, matrix, target, bias, weight, "none", ignore_index)


def find_library_rules() -> dict[OpOverload, Rule]:
    """Chunks only save memory, so the rules take all rows at once."""
    rules: list[Rule] = [_reduced_in_chunks, _unreduced_in_chunks]
    return dict(zip(find_chunked_losses(), rules, strict=False))

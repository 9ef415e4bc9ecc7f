"""Rules for losses that have another dtype in eager than while they are traced."""

import functools
from typing import Any

from torch import Tensor

from ingle._frontend.compat.ops import OpOverload
from ingle._frontend.decompositions.rules import apply_pytorch_rule, aten, decomposes


def _in_dtype_of_input(op: OpOverload, x: Tensor, *options: Any, **named: Any) -> Tensor:
    """The target may have a wider dtype, which eager does not pass on."""
    return apply_pytorch_rule(op, x, *options, **named).to(x.dtype)


for _op in (aten.huber_loss.default, aten.soft_margin_loss.default):
    decomposes(_op, mends_dtype=True)(functools.partial(_in_dtype_of_input, _op))

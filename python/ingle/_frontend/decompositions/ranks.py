"""Rules for quantiles."""

import functools
from typing import Any

from torch import Tensor

from ingle._frontend.compat import internal_ops
from ingle._frontend.compat.decomposing import call_composite
from ingle._frontend.compat.ops import OpOverload
from ingle._frontend.decompositions.rules import aten, decomposes


def _quantile(op: OpOverload, x: Tensor, q: Tensor, *options: Any, **named: Any) -> Tensor:
    """PyTorch leaves this check out while it traces."""
    internal_ops.assert_async.msg(((q >= 0) & (q <= 1)).all(), "a quantile must be between 0 and 1")
    result: Tensor = call_composite(op, x, q, *options, **named)
    return result


for _op in (aten.quantile.default, aten.nanquantile.default):
    decomposes(_op)(functools.partial(_quantile, _op))

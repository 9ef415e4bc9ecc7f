"""Ingle's own rules, for ops that PyTorch does not decompose, or not as eager computes them.

A rule takes an op's arguments and calls other ops, none of them in place. It raises
`NotImplementedError` for arguments that it does not honour, and then the compiler refuses the op.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import torch

from ingle._frontend.compat.decomposing import Rule, decomposition_table
from ingle._frontend.compat.ops import OpOverload

_Rule = TypeVar("_Rule", bound=Rule)

aten = torch.ops.aten
OWN_RULES: dict[OpOverload, Rule] = {}
# While they are traced, these ops can give another dtype than they do in eager.
MISTYPED: set[OpOverload] = set()


def decomposes(*ops: OpOverload, mends_dtype: bool = False) -> Callable[[_Rule], _Rule]:
    def register(rule: _Rule) -> _Rule:
        MISTYPED.update(ops if mends_dtype else ())
        OWN_RULES.update(dict.fromkeys(ops, rule))
        return rule

    return register


def apply_pytorch_rule(op: OpOverload, *args: Any, **kwargs: Any) -> torch.Tensor:
    """For a rule that only adds to PyTorch's, as with a check that eager makes."""
    result: torch.Tensor = decomposition_table[op](*args, **kwargs)
    return result


def float_dtype(x: torch.Tensor) -> torch.dtype:
    """The dtype of a function such as sin, which has no integer form."""
    return x.dtype if x.is_floating_point() else torch.float32


def widen(x: torch.Tensor) -> torch.Tensor:
    """Eager computes on 16-bit floats in float32."""
    return x.float() if x.dtype in (torch.float16, torch.bfloat16) else x

"""Lets `y[:1]` broadcast where the length of `y` comes from data, as in `y - y[:1]`.

PyTorch cannot tell whether such a slice has one row or none. It would assert that the slice is as
long as what it meets, and so fail each call in which it broadcasts.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import sympy
import torch
from torch import Tensor

from ingle._frontend.compat.symbols import assume, expression_of, hint_of, statically_known_true

_LONG = (sympy.Integer(2**20), sympy.Integer(2**30 + 1))


@functools.cache
def _is_elementwise(name: str) -> bool:
    packet = getattr(torch.ops.aten, name.strip("_"), None) if name.strip("_") else None
    overloads = [getattr(packet, overload) for overload in packet.overloads()] if packet else []
    is_logical = name in ("__and__", "__or__", "__xor__")
    return is_logical or any(torch.Tag.pointwise in overload.tags for overload in overloads)


def _is_one_or_empty(size: Any) -> bool:
    """A guess, which the call checks. PyTorch cannot bound the length of `y[-1:]`."""
    if not isinstance(size, torch.SymInt) or hint_of(size) is not None:
        return False
    length = expression_of(size)
    return all(length.xreplace(dict.fromkeys(length.free_symbols, n)) == 1 for n in _LONG)


def _make_broadcastable(x: Tensor, others: Sequence[Tensor]) -> Tensor:
    """Pads each such axis to a static 1. If it was empty, so must the result be."""
    for axis in range(-x.dim(), 0):
        if not _is_one_or_empty(size := x.shape[axis]):
            continue
        sizes = (other.shape[axis] for other in others if other.dim() >= -axis)
        if longer := [
            n for n in sizes if not (_is_one_or_empty(n) or statically_known_true(n == 1))
        ]:
            assume(size <= 1)
            assume(size >= torch.sym_min(longer[0], 1))
            x = torch.constant_pad_nd(x, [0] * (-2 * axis - 1) + [1 - size])
    return x


def broadcasting_slices(function: Callable[..., Any], args: Sequence[Any]) -> Callable[..., Any]:
    """Gives `function` itself unless it is elementwise, and `args` has such a slice."""
    name, tensors = getattr(function, "__name__", ""), [x for x in args if isinstance(x, Tensor)]
    if len(tensors) < 2 or not _is_elementwise(name):
        return function
    if not any(_is_one_or_empty(size) for x in tensors for size in x.shape):
        return function
    is_in_place = name.endswith("_") and not name.endswith("__")

    def call(*args: Any, **kwargs: Any) -> Any:
        operands = [_make_broadcastable(x, tensors) if isinstance(x, Tensor) else x for x in args]
        return function(args[0] if is_in_place else operands[0], *operands[1:], **kwargs)

    return call

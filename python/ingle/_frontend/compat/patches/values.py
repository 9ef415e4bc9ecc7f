"""Lets traced Python code ask about a tensor's values, where export would give up or misjudge."""

import contextlib
import functools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import torch

from ingle._frontend.compat import internal_ops
from ingle._frontend.compat.exporting import ValueNeeded
from ingle._frontend.compat.patches.replacing import patch_for_this_thread
from ingle._frontend.compat.symbols import hint_of
from ingle._frontend.compat.tensors import DisableTorchFunction, FakeTensor
from ingle._frontend.compat.version import private_names

with private_names():
    from torch.fx.experimental.proxy_tensor import get_proxy_mode
    from torch.fx.experimental.sym_node import SymNode

_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


def deciding_conditions(
    decide: Callable[[torch.SymBool], bool | None],
) -> contextlib.AbstractContextManager[None]:
    """`decide` gets each condition that depends on values. If it gives None, export fails."""

    def guard(original: Any, node: SymNode, *place: Any) -> Any:
        try:
            return original(node, *place)
        except ValueNeeded:
            if node.pytype is not bool or (answer := decide(torch.SymBool(node))) is None:
                raise
        return answer

    return patch_for_this_thread(SymNode, "guard_bool", guard)


@contextlib.contextmanager
def reading_tensors(item: Callable[..., Any], truth: Callable[..., bool]) -> Iterator[None]:
    """Each gets the original method and a traced tensor, even inside PyTorch's own functions."""
    with (
        patch_for_this_thread(FakeTensor, "item", item),
        patch_for_this_thread(FakeTensor, "__bool__", truth),
    ):
        yield


@contextlib.contextmanager
def mending_values() -> Iterator[None]:
    replacements: list[tuple[Any, str, Callable[..., Any]]] = [
        *((torch.SymFloat, f"__{name}__", _compare_as_tensor(name)) for name in _COMPARISONS),
        (torch.SymFloat, "__bool__", lambda _, number: bool(number != 0)),
        *((math, name, _classify_as_tensor(name)) for name in ("isnan", "isinf", "isfinite")),
        (torch, "_check_tensor_all_with", _check_all),
    ]
    with contextlib.ExitStack() as stack:
        for replacement in replacements:
            stack.enter_context(patch_for_this_thread(*replacement))
        yield


def has_unknown_float(*values: object) -> bool:
    is_unknown = any(isinstance(v, torch.SymFloat) and hint_of(v) is None for v in values)
    return is_unknown and bool(get_proxy_mode())


def float_to_tensor(number: Any) -> torch.Tensor:
    return torch.scalar_tensor(number, dtype=torch.float64)


def _compare_as_tensor(name: str) -> Callable[..., Any]:
    """SymPy takes a float to be finite, and so would call `v != v` or `v == inf` false."""

    def compare(original: Any, a: Any, b: Any) -> Any:
        is_number = isinstance(b, int | float | torch.SymInt | torch.SymFloat)
        if not (is_number and has_unknown_float(a, b)):
            return original(a, b)
        with DisableTorchFunction():
            return getattr(operator, name)(float_to_tensor(a), float_to_tensor(b)).item()

    return compare


def _classify_as_tensor(name: str) -> Callable[..., Any]:
    return functools.partial(_classify, getattr(torch, name))


def _classify(test: Callable[..., torch.Tensor], original: Any, value: Any) -> Any:
    if not (isinstance(value, FakeTensor) or has_unknown_float(value)):
        return original(value)
    with DisableTorchFunction():
        return bool(test(value if isinstance(value, FakeTensor) else float_to_tensor(value)))


def _check_all(original: Any, kind: Any, condition: Any, message: Any = None) -> None:
    """Export would drop the message."""
    if not isinstance(condition, FakeTensor) or condition.dtype != torch.bool:
        original(kind, condition, message)
        return
    words = message() if callable(message) else message
    with DisableTorchFunction():
        internal_ops.assert_async.msg(condition.all(), str(words or "a check of values failed"))

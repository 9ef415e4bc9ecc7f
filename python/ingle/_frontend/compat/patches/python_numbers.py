"""Keeps Python's meaning for the functions and operators that export traces as something else."""

import builtins
import contextlib
import functools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch

from ingle._frontend.compat.patches.replacing import patch
from ingle._frontend.compat.patches.rounding import rounding_each_step
from ingle._frontend.compat.patches.values import float_to_tensor, has_unknown_float
from ingle._frontend.compat.version import private_names

with private_names():
    from torch.export import _trace
    from torch.fx.experimental.proxy_tensor import get_proxy_mode, handle_sym_dispatch
    from torch.fx.experimental.symbolic_shapes import has_static_value

_FLOATS = (float, torch.SymFloat)
_SYMBOLS = (torch.SymInt, torch.SymFloat)


@contextlib.contextmanager
def keeping_python_meaning(keeps_types: bool) -> Iterator[None]:
    """Goes around export.

    The maximum of an int that varies and a float is a float, unless `keeps_types`. Then it is
    whichever is greater, as in Python, at the price of a trace for each answer.
    """
    override = functools.partial(_override_builtins, keeps_types)
    with contextlib.ExitStack() as stack:
        stack.enter_context(patch(_trace, "_override_builtin_ops", override))
        stack.enter_context(rounding_each_step())
        for kind in _SYMBOLS:
            for name, is_reflected in (("__floordiv__", False), ("__rfloordiv__", True)):
                divide = _trace_whole(getattr(kind, name), is_reflected)
                stack.enter_context(patch(kind, name, divide))
        yield


@contextlib.contextmanager
def _override_builtins(keeps_types: bool) -> Iterator[None]:
    greatest = _make_extreme(max, operator.gt, torch.sym_max, keeps_types)
    least = _make_extreme(min, operator.lt, torch.sym_min, keeps_types)
    with (
        mock.patch.multiple(builtins, max=greatest, min=least),
        mock.patch.object(math, "pow", functools.partial(_power, math.pow)),
    ):
        yield


def _make_extreme(builtin: Any, beats: Any, symbolic: Any, keeps_types: bool) -> Callable[..., Any]:
    def pick(a: Any, b: Any) -> Any:
        if isinstance(a, torch.Tensor) or isinstance(b, torch.Tensor):
            if _is_one_number(a) and _is_one_number(b):
                # Where a NaN fails the comparison, the first stays.
                return torch.where(beats(b, a), b, a)
        elif _is_varying_int(a) or _is_varying_int(b):
            is_mixed = isinstance(a, _FLOATS) or isinstance(b, _FLOATS)
            if not (is_mixed and keeps_types):
                return symbolic(a, b)
        elif isinstance(a, _FLOATS) and isinstance(b, _FLOATS) and has_unknown_float(a, b):
            # A branch would double the method's paths.
            return pick(float_to_tensor(a), float_to_tensor(b)).item()
        # Not the builtin: while that has no name, Dynamo takes `max` for `min`.
        return b if beats(b, a) else a

    def extreme(*args: Any, **options: Any) -> Any:
        if options or not args:
            return builtin(*args, **options)
        items = list(args[0]) if len(args) == 1 else args
        return functools.reduce(pick, items) if items else builtin(items)

    # Unlike a function, and like the builtin, this does not bind to an instance as a method.
    return functools.partial(extreme)


def _varies(value: Any) -> bool:
    """To Dynamo, which traces the functions of `torch.cond`, a symbol is a plain int or float."""
    if torch.compiler.is_dynamo_compiling() and isinstance(value, (int, float)):
        return not has_static_value(value)
    return isinstance(value, _SYMBOLS)


def _is_varying_int(value: Any) -> bool:
    return _varies(value) and not isinstance(value, _FLOATS)


def _is_one_number(value: Any) -> bool:
    return value.numel() == 1 if isinstance(value, torch.Tensor) else isinstance(value, int | float)


def _power(builtin: Any, base: Any, exponent: Any) -> Any:
    """Unlike `**`, `math.pow` gives a float even for ints."""
    if isinstance(base, torch.Tensor) or isinstance(exponent, torch.Tensor):
        power = base**exponent
        return power if power.is_floating_point() else power * 1.0
    if _varies(base) or _varies(exponent):
        return torch.sym_float(base) ** torch.sym_float(exponent)
    return builtin(base, exponent)


def _trace_whole(divide: Callable[[Any, Any], Any], is_reflected: bool) -> Any:
    """PyTorch traces a float `a // b` as `floor(a / b)`, which for `1 // 0.1` is one too high."""

    def floor_divide(a: Any, b: Any) -> Any:
        has_floats = isinstance(a, _FLOATS) or isinstance(b, _FLOATS)
        if has_floats and isinstance(b, (int, float, *_SYMBOLS)) and get_proxy_mode():
            return handle_sym_dispatch(operator.floordiv, (b, a) if is_reflected else (a, b), {})
        return divide(a, b)

    return floor_divide

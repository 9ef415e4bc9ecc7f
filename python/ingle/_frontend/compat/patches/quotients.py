"""Keeps the expressions of sizes short, where each layer divides the size before it.

"Same" padding gives a strided layer the size

    (x + max(2 * ceil(x / 2) + 1 - x, 0) - 3) // 2 + 1

which names `x` three times. So each such layer would triple the expression, which SymPy and PyTorch
walk as a tree. But a formula of sums, maxima and quotients repeats, a constant higher, as `x`
grows. Its values over one period therefore prove what it is for every `x`: here, `(x + 1) // 2`.
"""

import collections
import contextlib
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import sympy

from ingle._frontend.compat.patches.replacing import patch
from ingle._frontend.compat.patches.rounding import FloatAdd
from ingle._frontend.compat.symbols import ValueRanges, bound_sympy
from ingle._frontend.compat.symbols import sympy_functions as functions
from ingle._frontend.compat.version import get_private, private_names

with private_names():
    from torch.fx.experimental.proxy_tensor import get_proxy_mode
    from torch.fx.experimental.sym_node import SymNode

_LONGEST_PERIOD = 4096
# Below this, a quotient's rounding error is less than its distance from any other whole number.
_LARGEST_DIVIDEND = 2**51


@contextlib.contextmanager
def short_quotients(largest_size: int) -> Iterator[None]:
    """Goes around export. No symbol that has a value in the trace may exceed `largest_size`."""
    divide = functools.partial(_divide_in_ints, largest_size)
    rewrites: dict[str, Callable[[Any], Any]] = {
        **dict.fromkeys(("int_floordiv", "sym_max", "sym_min"), shorten),
        "add": _shorten_padded,
        **dict.fromkeys(("ceil", "floor", "trunc"), divide),
    }
    with contextlib.ExitStack() as stack:
        for name, rewrite in rewrites.items():
            stack.enter_context(patch(SymNode, name, _then(get_private(SymNode, name), rewrite)))
        yield


def _then(original: Callable[..., SymNode], rewrite: Callable[[Any], Any]) -> Callable[..., Any]:
    def method(*operands: SymNode) -> SymNode:
        result = original(*operands)
        # The tracer calls this again, with itself turned off.
        if result.pytype is not int or get_proxy_mode() or result.hint is None:
            return result
        if (expression := rewrite(result.expr)) == result.expr:
            return result
        return SymNode(expression, result.shape_env, int, result.hint, fx_node=result.fx_node)

    return method


def _shorten_padded(total: sympy.Expr) -> sympy.Expr:
    """Shows that `x + (8 - x % 8) % 8` is a multiple of 8, so that its windows need no guards."""
    return shorten(total) if total.has(functions.Mod, functions.PythonMod) else total


def _divide_in_ints(largest_size: int, rounded: sympy.Expr) -> sympy.Expr:
    """Rewrites `ceil(a / 3 + 1)` and the like, if floats are sure to give the exact answer."""
    if not isinstance(rounded, functions.CeilToInt | functions.FloorToInt | functions.TruncToInt):
        return rounded
    quotient, addend = rounded.args[0], 0
    if isinstance(quotient, FloatAdd) and _is_whole(quotient.args[1]):
        quotient, addend = quotient.args[0], int(quotient.args[1])
    if not isinstance(quotient, functions.IntTrueDiv | functions.FloatTrueDiv):
        return rounded
    dividend, divisor = quotient.args
    if isinstance(dividend, functions.ToFloat):
        (dividend,) = dividend.args
    if not (dividend.is_integer and _is_whole(divisor) and 0 < divisor < _LARGEST_DIVIDEND):
        return rounded

    ranges = dict.fromkeys(dividend.free_symbols, ValueRanges(0, largest_size))
    try:
        bounds = bound_sympy(dividend, ranges)
    except (AssertionError, KeyError, NotImplementedError):
        return rounded  # It has no rule for one of the functions.
    divisor = int(divisor)
    room = _LARGEST_DIVIDEND - abs(addend * divisor)
    least = max(-room, -addend * divisor) if isinstance(rounded, functions.TruncToInt) else -room
    if not (least <= bounds.lower and bounds.upper <= room):
        return rounded
    rise = divisor - 1 if isinstance(rounded, functions.CeilToInt) else 0
    return shorten(functions.FloorDiv(dividend + rise, divisor) + addend)


def _is_whole(number: sympy.Expr) -> bool:
    return isinstance(number, sympy.Integer | sympy.Float) and float(number).is_integer()


@functools.lru_cache(maxsize=1024)
def shorten(expression: sympy.Expr) -> sympy.Expr:
    """Gives `a * ((x + b) // d) + c` for an int expression that names some `x` more than once."""
    counts = collections.Counter(sympy.preorder_traversal(expression))
    for part, count in counts.items():
        if count > 1 and part.is_integer and not part.is_number:
            with contextlib.suppress(_Irregular):
                return _tabulate(expression, part).spell(part)
    return expression


class _Irregular(Exception):
    """The expression is not of a form that is known here."""


class _Table(NamedTuple):
    """A function of the ints, whose values are `rise` higher with each period."""

    # From 0 on, for one period.
    values: list[int]
    rise: int

    def at(self, x: int) -> int:
        periods, place = divmod(x, len(self.values))
        return self.values[place] + periods * self.rise

    def spell(self, x: sympy.Expr) -> sympy.Expr:
        period, start = len(self.values), sympy.Integer(self.values[0])
        steps = {n: step for n in range(1, period + 1) if (step := self.at(n) - self.at(n - 1))}
        if not steps:
            return start
        first, width = min(steps), period // len(steps)
        if period % len(steps) or steps != dict.fromkeys(
            range(first, period + 1, width), steps[first]
        ):
            raise _Irregular
        dividend, divisor = x + (width - first), width
        # Two divisions make one, so that the formula does not deepen either.
        if isinstance(x, functions.FloorDiv) and x.args[1].is_Integer and x.args[1] > 0:
            dividend, divisor = x.args[0] + (width - first) * x.args[1], width * x.args[1]
        return steps[first] * functions.FloorDiv(dividend, divisor) + start


def _tabulate(expression: sympy.Expr, x: sympy.Expr) -> _Table:
    if expression == x:
        return _Table([0], 1)
    if expression.is_Integer:
        return _Table([int(expression)], 0)
    combine = _OPERATIONS.get(expression.func)
    if not combine:
        raise _Irregular
    parts = [_tabulate(argument, x) for argument in expression.args]
    period = math.lcm(*(len(part.values) for part in parts))
    rises = [part.rise * period // len(part.values) for part in parts]

    if combine in (_floor_divide, _modulo):
        divisor = expression.args[1]
        if not (divisor.is_Integer and divisor > 0):
            raise _Irregular
        period *= int(divisor) // math.gcd(rises[0], int(divisor))
    elif combine is math.prod and sum(not a.is_Integer for a in expression.args) > 1:
        raise _Irregular
    elif combine in (_GREATEST, _LEAST) and len(set(rises)) > 1:
        raise _Irregular  # One would overtake the other.
    if period > _LONGEST_PERIOD:
        raise _Irregular
    values = [combine([part.at(n) for part in parts]) for n in range(period + 1)]
    return _Table(values[:-1], values[-1] - values[0])


def _floor_divide(operands: list[int]) -> int:
    return operands[0] // operands[1]


def _modulo(operands: list[int]) -> int:
    return operands[0] % operands[1]


# Export replaces the builtins for a while.
_GREATEST, _LEAST = max, min
_OPERATIONS: dict[Any, Callable[[list[int]], int]] = {
    sympy.Add: sum,
    sympy.Mul: math.prod,
    functions.FloorDiv: _floor_divide,
    **dict.fromkeys((functions.Mod, functions.PythonMod), _modulo),
    functions.Max: _GREATEST,
    functions.Min: _LEAST,
}

"""Symbolic numbers (`SymInt`, `SymFloat` and `SymBool`), and their SymPy expressions.

A guard is a condition on symbols that a trace took to be true. A symbol is unbacked if its value
comes from a tensor's elements, and so is unknown while tracing.
"""

import contextlib
from collections.abc import Callable
from typing import Any

import sympy

from ingle._frontend.compat.version import get_private, private_names

with private_names():
    from torch import _check as assume
    from torch.fx.experimental.symbolic_shapes import (
        SYMPY_INTERP,
        free_unbacked_symbols,
        has_free_unbacked_symbols,
        statically_known_true,
    )
    from torch.utils._sympy import functions as sympy_functions
    from torch.utils._sympy.numbers import int_oo
    from torch.utils._sympy.printers import PythonPrinter
    from torch.utils._sympy.value_ranges import ValueRanges, bound_sympy

__all__ = [
    "SYMPY_INTERP",
    "PythonPrinter",
    "ShapeEnvironment",
    "ValueRanges",
    "assume",
    "bound_sympy",
    "expression_of",
    "free_unbacked_symbols",
    "has_free_unbacked_symbols",
    "hint_of",
    "int_oo",
    "python_type_of",
    "statically_known_true",
    "suppressing_guards",
    "sympy_functions",
    "was_unbacked",
]


def _read_node(number: object, name: str) -> Any:
    return get_private(get_private(number, "node"), name)


def expression_of(number: object) -> Any:
    """With what guards and assertions have shown of its symbols put in."""
    return _read_node(number, "expr")


def hint_of(number: object) -> Any:
    """The number's value in this trace, or None if it is unbacked."""
    return _read_node(number, "hint")


def python_type_of(number: object) -> Any:
    return _read_node(number, "pytype")


def was_unbacked(number: object) -> bool:
    """Whether it comes from a tensor's elements, even if an assertion has fixed it since."""
    return bool(free_unbacked_symbols(_read_node(number, "_expr")))


def suppressing_guards(fake_mode: object) -> contextlib.AbstractContextManager[Any]:
    """Within this, a test of the mode's symbols leaves no guard."""
    environment = get_private(fake_mode, "shape_env")
    if not environment:
        return contextlib.nullcontext()
    context: contextlib.AbstractContextManager[Any] = get_private(environment, "suppress_guards")()
    return context


class ShapeEnvironment:
    """What one trace knows of its symbols. `number` is any of its symbolic numbers."""

    def __init__(self, number: object) -> None:
        self._environment = _read_node(number, "shape_env")

    def report_guards(self, report: Callable[[sympy.Basic], None]) -> None:
        """Drops the guards so far, and reports each later one's condition as it is added."""
        get_private(self._environment, "guards")  # No guard would be heard if it were renamed.
        self._environment.guards = _ReportingList(lambda guard: report(guard.expr))

    def find_bounds(self, symbol: sympy.Symbol) -> tuple[sympy.Expr, sympy.Expr]:
        bounds = get_private(self._environment, "var_to_range")[symbol]
        return bounds.lower, bounds.upper

    def find_replacement(self, symbol: sympy.Symbol) -> sympy.Expr:
        """What the symbol was found to equal, or else itself."""
        return get_private(self._environment, "replacements").get(symbol, symbol)


class _ReportingList(list[Any]):
    def __init__(self, report: Callable[[Any], None]) -> None:
        self._report = report

    def append(self, item: Any) -> None:
        self._report(item)
        super().append(item)

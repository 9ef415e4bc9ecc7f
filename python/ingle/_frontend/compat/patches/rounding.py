"""Keeps SymPy from treating floats that vary as real numbers.

It would make `n` of `(n + 1e16) - 1e16`, and `0.8 * n` of `n * 0.7 + n * 0.1`. Export takes such
forms for equal, and computes sizes and guards from them.
"""

import contextlib
import operator
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import sympy

from ingle._frontend.compat.patches.replacing import patch
from ingle._frontend.compat.version import get_private, private_names

with private_names():
    from torch.fx.experimental.proxy_tensor import get_proxy_mode
    from torch.fx.experimental.sym_node import SymNode

_Method = Callable[[SymNode, SymNode], SymNode]


class _Rounded(sympy.Function):  # type: ignore[misc]
    """One operation on floats, which SymPy can evaluate but not rearrange."""

    is_real = True
    # The name of the operator, by which PyTorch finds its rules for ranges and for graphs.
    _torch_handler_name: ClassVar[str]
    sign: ClassVar[str]

    @classmethod
    def eval(cls, a: sympy.Expr, b: sympy.Expr) -> sympy.Expr | None:
        if a.is_Number and b.is_Number:
            return sympy.Float(getattr(operator, cls._torch_handler_name)(float(a), float(b)))
        return None

    def _sympystr(self, printer: Any) -> str:
        a, b = (printer.doprint(x) if x.is_Atom else f"({printer.doprint(x)})" for x in self.args)
        return f"({a} {self.sign} {b})"

    _torch_sympystr = _sympystr


class FloatAdd(_Rounded):
    _torch_handler_name, sign = "add", "+"


class FloatMul(_Rounded):
    _torch_handler_name, sign = "mul", "*"


OPERATORS = {FloatAdd: operator.add, FloatMul: operator.mul}


@contextlib.contextmanager
def rounding_each_step() -> Iterator[None]:
    spellings = {"add": FloatAdd, "sub": lambda a, b: FloatAdd(a, -b), "mul": FloatMul}
    with contextlib.ExitStack() as stack:
        for name, spell in spellings.items():
            stack.enter_context(patch(SymNode, name, _round(get_private(SymNode, name), spell)))
        yield


def _round(exact: _Method, spell: Callable[[sympy.Expr, sympy.Expr], sympy.Expr]) -> _Method:
    def method(a: SymNode, b: SymNode) -> SymNode:
        result = exact(a, b)
        # The tracer calls this again, with itself turned off.
        if result.pytype is not float or get_proxy_mode():
            return result
        expression = spell(a.expr, b.expr)
        return SymNode(expression, result.shape_env, float, result.hint, fx_node=result.fx_node)

    return method

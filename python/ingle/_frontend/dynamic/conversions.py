"""Lets `int`, `float`, `len`, `isinstance` and `type` take numbers that only a run knows.

Python makes `int(x)` give a true int whatever `x` says, which would fix a size at its value in the
trace. So the traced code must call another function. But a global named `int` would also change
`type(x) is int` and `dtype=int`, and other threads would see it. The code's module therefore gets a
key that equals "int" only while this thread loads that name in order to call it.
"""

import dis
import sys
import threading
import types
from collections.abc import Callable, Iterable
from typing import Any

import torch

from ingle._frontend.compat.symbols import python_type_of
from ingle._frontend.compat.tensors import is_fake

_SYMBOLS = (torch.SymInt, torch.SymFloat)
# These modules work out the symbols. They need no stand-ins, which would make them far slower.
_ALGEBRA = ("sympy.", "mpmath.", "torch.fx.experimental.")
_LOAD_GLOBAL, _LOAD_ATTR, _CACHE = (dis.opmap[op] for op in ("LOAD_GLOBAL", "LOAD_ATTR", "CACHE"))


def _convert(builtin: type, symbolic: Callable[[Any], Any]) -> Callable[..., Any]:
    def convert(*args: Any, **options: Any) -> Any:
        if options or len(args) != 1:
            return builtin(*args, **options)
        (value,) = args
        if _is_traced(value) and not value.is_complex():
            value = (value.long() if value.dtype == torch.bool else value).item()
        elif isinstance(value, torch.SymBool):
            value = bool(value)
        return symbolic(value) if isinstance(value, _SYMBOLS) else builtin(value)

    return convert


def _is_traced(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and is_fake(value)


def _len(value: Any, /) -> Any:
    return value.shape[0] if _is_traced(value) and value.dim() else len(value)


def _isinstance(value: Any, kinds: Any, /) -> bool:
    """A symbol also passes for the number that eager has in its place."""
    if isinstance(value, kinds):
        return True
    is_symbol = isinstance(value, (*_SYMBOLS, torch.SymBool))
    return is_symbol and isinstance(python_type_of(value)(), kinds)


def _type(*args: Any, **options: Any) -> Any:
    if len(args) == 1 and isinstance(args[0], (*_SYMBOLS, torch.SymBool)):
        return python_type_of(args[0])
    if len(args) == 3:
        # A new class belongs to the module whose code calls `type`.
        args = (*args[:2], {"__module__": sys._getframe(1).f_globals.get("__name__"), **args[2]})
    return type(*args, **options)


_STAND_INS: dict[str, Callable[..., Any]] = {
    "int": _convert(int, torch.sym_int),
    "float": _convert(float, torch.sym_float),
    "len": _len,
    "isinstance": _isinstance,
    "type": _type,
}


class _Callee(str):
    """The name of a global, which is found only by the calls that this thread makes."""

    def __init__(self, name: str) -> None:
        self._thread = threading.get_ident()

    def __eq__(self, other: object) -> bool:
        return threading.get_ident() == self._thread and _loads_callee(sys._getframe(1))

    __hash__ = str.__hash__


def _loads_callee(frame: types.FrameType) -> bool:
    """The low bit of the instruction's argument says that a call follows."""
    code, place = frame.f_code.co_code, frame.f_lasti
    if code[place] != _LOAD_GLOBAL or not code[place + 1] & 1:
        return False
    # It may be the call of an attribute, as in `int.from_bytes(*args)`.
    following = (code[later] for later in range(place + 2, len(code), 2))
    return next(op for op in following if op not in (_CACHE, dis.EXTENDED_ARG)) != _LOAD_ATTR


class SymbolicConversions:
    """Goes around a traced call, and must see a frame of each piece of code before that runs."""

    def __init__(self) -> None:
        self._added: dict[tuple[int, str], tuple[dict[str, Any], _Callee]] = {}

    def __enter__(self) -> None:
        # A recurrent layer takes `int` of the batch of a packed sequence.
        self._add(vars(torch.nn.modules.rnn), ["int"])

    def __exit__(self, *_: object) -> None:
        for scope, key in self._added.values():
            scope.pop(key, None)

    def redirect(self, frame: types.FrameType) -> None:
        if not str(frame.f_globals.get("__name__")).startswith(_ALGEBRA):
            self._add(frame.f_globals, frame.f_code.co_names)

    def _add(self, scope: dict[str, Any], names: Iterable[str]) -> None:
        for name in names:
            if name in _STAND_INS and name not in scope and (id(scope), name) not in self._added:
                key = _Callee(name)
                self._added[id(scope), name], scope[key] = (scope, key), _STAND_INS[name]

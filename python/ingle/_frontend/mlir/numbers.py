"""Writes arithmetic on the ints, floats and bools that only a run knows, such as sizes."""

import functools
import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import sympy
import torch

from ingle._frontend.compat.patches import rounding
from ingle._frontend.compat.symbols import sympy_functions as functions
from ingle._frontend.locations import Location
from ingle._frontend.mlir import text
from ingle._frontend.mlir.text import Block, Value

BOOL, INT, FLOAT = "!torch.bool", "!torch.int", "!torch.float"

# For each Python function, its op and the type of the result, unless that is the operands'.
_OPS: dict[Any, tuple[str, str | None]] = {
    **{getattr(operator, n): (f"aten.{n}", None) for n in ("add", "sub", "mul", "floordiv", "neg")},
    **{getattr(operator, n): (f"aten.{n}", BOOL) for n in ("eq", "ne", "lt", "le", "gt", "ge")},
    operator.mod: ("aten.remainder", None),
    operator.truediv: ("aten.div", FLOAT),
    operator.pow: ("aten.pow", FLOAT),
    operator.abs: ("prim.abs", None),
    operator.and_: ("aten.__and__", None),
    operator.or_: ("aten.__or__", None),
    operator.xor: ("aten.__xor__", None),
    math.floor: ("aten.floor", INT),
    math.ceil: ("aten.ceil", INT),
    math.trunc: ("aten.Int", INT),
    round: ("aten.round", FLOAT),
    torch.sym_int: ("aten.Int", INT),
    torch.sym_float: ("aten.Float", FLOAT),
    torch.sym_sqrt: ("aten.sqrt", FLOAT),
    torch.sym_max: ("prim.max", None),
    torch.sym_min: ("prim.min", None),
}
_TAKING_BOOLS = (operator.and_, operator.or_, operator.xor, operator.eq, operator.ne)
_SHIFTS = {operator.lshift: operator.mul, operator.rshift: operator.floordiv}
_OTHERS = (torch.sym_not, operator.not_, torch.sym_ite, operator.pos, *_SHIFTS)

_SYMPY_FUNCTIONS: dict[Any, Any] = {
    **rounding.OPERATORS,
    sympy.Add: operator.add,
    sympy.Mul: operator.mul,
    sympy.Eq: operator.eq,
    sympy.Ne: operator.ne,
    sympy.Lt: operator.lt,
    sympy.Le: operator.le,
    sympy.Gt: operator.gt,
    sympy.Ge: operator.ge,
    sympy.And: operator.and_,
    sympy.Or: operator.or_,
    sympy.Not: torch.sym_not,
    sympy.Abs: operator.abs,
    functions.ToFloat: torch.sym_float,
    functions.TruncToInt: math.trunc,
    functions.RoundToInt: round,
    functions.OpaqueUnaryFn_sqrt: torch.sym_sqrt,
    functions.BitwiseFn_bitwise_and: operator.and_,
    functions.BitwiseFn_bitwise_or: operator.or_,
    **dict.fromkeys((sympy.Pow, functions.PowByNatural, functions.FloatPow), operator.pow),
    **dict.fromkeys((sympy.Mod, functions.Mod, functions.PythonMod), operator.mod),
    **dict.fromkeys((functions.FloorDiv, functions.CleanDiv), operator.floordiv),
    **dict.fromkeys((functions.IntTrueDiv, functions.FloatTrueDiv), operator.truediv),
    **dict.fromkeys((sympy.floor, functions.FloorToInt), math.floor),
    **dict.fromkeys((sympy.ceiling, functions.CeilToInt), math.ceil),
    **dict.fromkeys((sympy.Max, functions.Max), torch.sym_max),
    **dict.fromkeys((sympy.Min, functions.Min), torch.sym_min),
}


def is_number_op(function: Any, arguments: Sequence[Any]) -> bool:
    has_digits = function is round and any(digits is not None for digits in arguments[1:])
    return (function in _OPS or function in _OTHERS) and not has_digits


class NumberWriter:
    def __init__(self, block: Block, location: Location) -> None:
        self._block, self._location = block, location

    def call(self, function: Any, operands: Sequence[Value]) -> Value:
        """Follows Python, but that a power or a rounded number is a float."""
        if function in _OTHERS:
            return self._call_other(function, operands)
        types = {value.type for value in operands}
        type = FLOAT if FLOAT in types else INT
        if types == {BOOL} and function in _TAKING_BOOLS:
            type = BOOL
        name, result = _OPS[function]
        converted = [self.convert(value, type) for value in operands]
        value = self._define(f"{name}.{type.removeprefix('!torch.')}", converted, result or type)
        if function is operator.pow and type == INT:
            limit = self._block.constant(2.0**53, self._location)
            is_exact = self.call(operator.lt, [self.call(operator.abs, [value]), limit])
            self.check(is_exact, "a power of ints that vary must be below 2**53; use a tensor")
        return value

    def _call_other(self, function: Any, operands: Sequence[Value]) -> Value:
        first, *rest = operands
        if function is operator.pos:
            return first
        if function is torch.sym_ite:
            return self._choose(first, *rest)
        if function in _SHIFTS:
            power = self.call(operator.pow, [self._block.constant(2, self._location), *rest])
            return self.call(_SHIFTS[function], [first, self.convert(power, INT)])
        return self._define("aten.__not__", [self.convert(first, BOOL)], BOOL)

    def _choose(self, condition: Value, *values: Value) -> Value:
        result = self._block.new_value("chosen", values[0].type)
        branches = [[f"torch.prim.If.yield {text.typed([value])}"] for value in values]
        self._block.add([result], text.conditional(condition, [result], *branches), self._location)
        return result

    def convert(self, value: Value, type: str) -> Value:
        if value.type == type:
            return value
        name = type.removeprefix("!torch.").capitalize()
        return self._define(f"aten.{name}.{value.type.removeprefix('!torch.')}", [value], type)

    def evaluate(self, expression: Any, symbols: Mapping[sympy.Symbol, Value]) -> Value:
        if expression in symbols:
            return symbols[expression]
        if isinstance(expression, sympy.logic.boolalg.BooleanAtom):
            return self._block.constant(bool(expression), self._location)
        if expression.is_Number:
            number = int(expression) if expression.is_Integer else float(expression)
            return self._block.constant(number, self._location)
        if isinstance(expression, sympy.Piecewise):
            (chosen, condition), *rest = expression.args
            parts = [condition, chosen, sympy.Piecewise(*rest)]
            return self._choose(*(self.evaluate(part, symbols) for part in parts))
        if expression.func not in _SYMPY_FUNCTIONS:
            raise text.Unspellable(f"the size {expression}; make the axes that it uses static")
        function = _SYMPY_FUNCTIONS[expression.func]
        operands = [self.evaluate(argument, symbols) for argument in expression.args]
        if len(operands) == 1:
            result = self.call(function, operands)
        else:
            result = functools.reduce(lambda *pair: self.call(function, pair), operands)
        return self.convert(result, INT) if getattr(expression, "is_integer", False) else result

    def check(self, condition: Value, message: str, shown: Sequence[Value] = ()) -> None:
        """Each "{}" in `message` stands for the next of `shown`."""
        words = self._block.constant(message, self._location)
        if shown:
            operands = [words, *shown]
            op = f"torch.aten.format({text.names(operands)}) : {text.types(operands)} -> !torch.str"
            words = self._block.define("message", "!torch.str", op, self._location)
        op = f"torch.aten._assert_scalar {text.typed([condition, words])}"
        self._block.add([], op, self._location)

    def _define(self, name: str, operands: Sequence[Value], type: str) -> Value:
        op = f"torch.{name} {text.typed(operands)} -> {type}"
        return self._block.define(name.split(".")[1].strip("_").lower(), type, op, self._location)

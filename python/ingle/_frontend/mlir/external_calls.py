"""Writes the calls of custom ops that are bound to C functions."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import sympy
import torch
from torch.fx import Node

from ingle._frontend.compat.ops import OpOverload, schema_of
from ingle._frontend.compat.pytree import tree_leaves
from ingle._frontend.compat.symbols import expression_of, free_unbacked_symbols
from ingle._frontend.decompositions.table import name_of
from ingle._frontend.external import CFunction
from ingle._frontend.locations import Location
from ingle._frontend.mlir import text
from ingle._frontend.mlir.numbers import BOOL, FLOAT, INT, NumberWriter
from ingle._frontend.mlir.text import Block, Value
from ingle._frontend.tensors import static_extents

# What the function gets for each kind of number in a schema.
_NUMBERS = {
    "IntType": (INT, torch.int64),
    "SymIntType": (INT, torch.int64),
    "FloatType": (FLOAT, torch.float64),
    "BoolType": (BOOL, torch.bool),
}


class Bindings:
    """The bound ops, and the files of those that have been written."""

    def __init__(self, externals: Mapping[OpOverload, CFunction]) -> None:
        self.externals = externals
        self.used_sources: dict[str, None] = {}

    def use(self, op: OpOverload) -> str:
        """The symbol of an op's function."""
        self.used_sources |= dict.fromkeys(self.externals[op].sources)
        return self.externals[op].symbol


class CallWriter:
    """`operand` gives the value of an op's argument, and `evaluate` that of a trace's symbol."""

    def __init__(
        self,
        block: Block,
        location: Location,
        operand: Callable[[Any], Value],
        evaluate: Callable[[NumberWriter, Any], Value],
    ) -> None:
        self._block, self._location = block, location
        self._operand, self._evaluate = operand, evaluate
        self._numbers = NumberWriter(block, location)

    def write(self, node: Node, symbol: str, arguments: dict[str, Any]) -> list[Value]:
        """Gives each tensor that the op returns, be they in a tuple or in a list."""
        op = node.target
        assert isinstance(op, OpOverload)
        examples = tree_leaves(node.meta["val"])
        operands = [self._pass(arguments[p.name], p.type) for p in schema_of(op).arguments]
        sizes = self._find_sizes(node, name_of(op), examples)
        types = (text.tensor_type("vtensor", example) for example in examples)
        results = [self._block.new_value(node.name, type) for type in types]
        self._block.add(
            results,
            f"torch.external {text.quote(symbol)}({text.names(operands)})"
            + (f" [{text.names(sizes)}]" if sizes else "")
            + f" for {text.quote(name_of(op))}"
            + f" : ({text.types(operands)}) -> ({text.types(results)})",
            self._location,
        )
        return results

    def _pass(self, argument: Any, type: Any) -> Value:
        if argument is None:
            return self._operand(None)
        if isinstance(type, torch.OptionalType):
            type = type.getElementType()
        if isinstance(type, torch.ListType):
            return self._pack(argument, type.getElementType())
        if type.kind() in _NUMBERS:
            return self._numbers.convert(self._operand(argument), _NUMBERS[type.kind()][0])
        return self._operand(argument)

    def _pack(self, numbers: Sequence[Any], element: Any) -> Value:
        """Makes a tensor of a list."""
        type, dtype = _NUMBERS[element.kind()]
        items = [self._pass(number, element) for number in numbers]
        name, options = "tensor", [dtype, None, False]
        if not items:  # aten.tensor takes no empty list.
            name, options = "zeros", [dtype, None, None, None]
            type, items = INT, [self._operand(0)]
        listed = f"!torch.list<{type.removeprefix('!torch.')}>"
        operands = [self._block.define("list", listed, text.list_of(items, listed), self._location)]
        operands += map(self._operand, options)
        result = text.tensor_type("vtensor", torch.empty((), dtype=dtype), [len(numbers)])
        op = f"torch.aten.{name} {text.typed(operands)} -> {result}"
        return self._block.define("numbers", result, op, self._location)

    def _find_sizes(self, node: Node, name: str, examples: list[torch.Tensor]) -> list[Value]:
        """The length of each axis of the results that varies."""
        wanted = [length for example in examples for _, length in _varying_axes(example)]
        known = self._read_lengths(node) if wanted else {}
        # What an argument does not show by itself may follow from the method's arguments.
        for symbol in sorted({s for n in wanted for s in _find_unknown(n, known)}, key=str):
            if not free_unbacked_symbols(symbol):
                known[symbol] = self._evaluate(self._numbers, symbol)
        if node.meta.get("unbacked_bindings") or any(_find_unknown(n, known) for n in wanted):
            raise text.Unspellable(
                f"{name}: the size of a result depends on tensor values; return one of the "
                "largest size, and the length that is used as another tensor"
            )
        return [self._numbers.evaluate(length, known) for length in wanted]

    def _read_lengths(self, node: Node) -> dict[sympy.Expr, Value]:
        """The values of the arguments' sizes, and of the ints among them."""
        known = {}
        for source in node.all_input_nodes:
            example = source.meta["val"]
            if isinstance(example, torch.SymInt):
                known[expression_of(example)] = self._operand(source)
            elif isinstance(example, torch.Tensor):
                for axis, length in _varying_axes(example):
                    operands = [self._operand(source), self._operand(axis)]
                    op = f"torch.aten.size.int {text.typed(operands)} -> {INT}"
                    known[length] = self._block.define("size", INT, op, self._location)
        return known


def _varying_axes(example: torch.Tensor) -> list[tuple[int, sympy.Expr]]:
    shape: Any = example.shape
    extents = enumerate(static_extents(example))
    return [(axis, expression_of(shape[axis])) for axis, extent in extents if extent is None]


def _find_unknown(length: sympy.Expr, known: Mapping[sympy.Expr, Value]) -> set[sympy.Symbol]:
    if length in known:
        return set()
    if length.is_Symbol:
        return {length}
    return {symbol for part in length.args for symbol in _find_unknown(part, known)}

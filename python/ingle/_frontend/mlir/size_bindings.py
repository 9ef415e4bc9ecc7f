"""Writes what a method's text says of its arguments' sizes."""

from collections.abc import Sequence

import sympy

from ingle._frontend.dynamic.shapes import Extent, Range, Shape, Shapes, describe_range
from ingle._frontend.locations import Location
from ingle._frontend.mlir import text
from ingle._frontend.mlir.numbers import NumberWriter
from ingle._frontend.mlir.text import Block, Value


def declared_extents(shape: Shape) -> list[int | None]:
    return [extent if isinstance(extent, int) else None for extent in shape]


def bind_shapes(
    block: Block, shapes: Shapes, inputs: Sequence[Value], location: Location
) -> dict[sympy.Symbol, Value]:
    """Returns the value of each size. The compiled code checks the inputs against them."""
    values = {}
    for symbol, (least, most) in shapes.box.items():
        if shapes.is_number(symbol):
            continue
        bounds = f"{{min_val = {least}, max_val = {most}}}"
        example = f"{{ingle.example_size = {shapes.sizes[symbol].example}}}"
        op = f"torch.symbolic_int {text.quote(symbol.name)} {bounds} {example} : !torch.int"
        values[symbol] = block.define(symbol.name, "!torch.int", op, location)
    for index, (input, shape) in enumerate(zip(inputs, shapes.tensors, strict=True)):
        symbols = list(dict.fromkeys(e.symbol for e in shape if isinstance(e, Extent)))
        if index in shapes.numbers:
            values |= dict.fromkeys(symbols, input)
        elif symbols:
            operands = f"{input.name}, [{text.names(values[symbol] for symbol in symbols)}]"
            op = f"torch.bind_symbolic_shape {operands}, {_spell_map(shape, symbols)}"
            block.add([], f"{op} : {input.type}", location)
    return values


def check_number(writer: NumberWriter, shapes: Shapes, index: int, input: Value, name: str) -> None:
    """An int has no axis to be bound to, so the compiled code must be told to check its range."""
    value = shapes.tensors[index][0]
    least, most = (value, value) if isinstance(value, int) else shapes.sizes[value.symbol].range
    number = sympy.Symbol("number")
    fits = writer.evaluate((number >= least) & (number <= most), {number: input})
    allowed = describe_range(Range(least, most))
    writer.check(fits, f"'{name}' is {{}}, but the model was compiled for {allowed}", [input])


def _spell_map(shape: Shape, symbols: list[sympy.Symbol]) -> str:
    def spell(extent: int | Extent) -> str:
        if isinstance(extent, int):
            return str(extent)
        scale = f" * {extent.scale}" if extent.scale != 1 else ""
        offset = (
            f" {'+' if extent.offset > 0 else '-'} {abs(extent.offset)}" if extent.offset else ""
        )
        return f"s{symbols.index(extent.symbol)}{scale}{offset}"

    parameters = ", ".join(f"s{index}" for index in range(len(symbols)))
    return f"affine_map<()[{parameters}] -> ({', '.join(map(spell, shape))})>"

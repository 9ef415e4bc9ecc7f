"""Spells names, types, constants and locations in the syntax of the `torch` dialect."""

import contextlib
import math
import re
import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ingle._frontend.locations import Location
from ingle._frontend.names import Names
from ingle._frontend.names import quote as quote
from ingle._frontend.tensors import DTYPES, bits_of, explain_unspellable, has_data, static_extents

_MEMORY_FORMATS = {
    torch.contiguous_format: 0,
    torch.preserve_format: 1,
    torch.channels_last: 2,
    torch.channels_last_3d: 3,
}


class Unspellable(Exception):
    """The dialect has no type or constant for a value. The message is a noun phrase."""


@dataclass(frozen=True)
class Value:
    """An SSA value: its name, with the `%`, and its type."""

    name: str
    type: str


def loc(location: Location) -> str:
    source = f"{quote(location.file)}:{location.line}:0" if location.file else "unknown"
    if location.origin:
        source = f"fused<{quote(location.origin)}>[{source}]"
    return f"loc({quote(location.path)}({source}))" if location.path else f"loc({source})"


def new_weight_names() -> Names:
    # MLIR and safetensors each give one of these a meaning of its own.
    return Names(["__elided__", "__metadata__"])


class Block:
    """A sequence of ops, with distinct names for their results."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._names = Names()
        self._constants: dict[str, Value] = {}

    def new_value(self, hint: str, type: str) -> Value:
        return Value("%" + self._names.take(identifier(hint)), type)

    def add(self, results: list[Value], op: str, location: Location | None = None) -> None:
        start = f"{names(results)} = " if results else ""
        self.lines.append(f"{start}{op} {loc(location)}" if location else start + op)

    def define(self, hint: str, type: str, op: str, location: Location | None = None) -> Value:
        """Adds an op with one result."""
        result = self.new_value(hint, type)
        self.add([result], op, location)
        return result

    def cast(self, tensor: Value, type: str, location: Location) -> Value:
        """The same tensor, with more or fewer of its extents known."""
        if tensor.type == type:
            return tensor
        op = f"torch.tensor_static_info_cast {typed([tensor])} to {type}"
        return self.define(tensor.name[1:], type, op, location)

    @contextlib.contextmanager
    def nested(self) -> Iterator[list[str]]:
        """Gathers the ops that are added meanwhile in a list of their own, for a region."""
        outer = self.lines, self._constants
        self.lines, self._constants = [], dict(self._constants)
        yield self.lines
        self.lines, self._constants = outer

    def constant(self, value: object, location: Location) -> Value:
        if isinstance(value, complex):
            parts = [self.constant(part, location) for part in (value.real, value.imag)]
            number = self.new_value("complex", "!torch.number")
            self.add([number], operator("torch.aten.Complex.float", parts, [number]), location)
            return number
        kind, literal = _constant(value)
        op = f"torch.constant.{kind.lower()} {literal}".rstrip()
        if op not in self._constants:
            hint = {"int": f"int{literal}", "bool": literal}.get(kind, kind.lower())
            self._constants[op] = self.define(hint, f"!torch.{kind}", op, location)
        return self._constants[op]


def names(values: Iterable[Value]) -> str:
    return ", ".join(value.name for value in values)


def types(values: Iterable[Value]) -> str:
    return ", ".join(value.type for value in values)


def typed(values: Sequence[Value]) -> str:
    return f"{names(values)} : {types(values)}" if values else ""


def parameters(values: Iterable[Value]) -> str:
    return ", ".join(f"{value.name}: {value.type}" for value in values)


def list_of(items: Sequence[Value], type: str) -> str:
    return f"torch.prim.ListConstruct {names(items)} : ({types(items)}) -> {type}"


def operator(name: str, operands: Sequence[Value], results: Iterable[Value]) -> str:
    """An op in the generic form, which needs no record."""
    type = f"({types(operands)}) -> ({types(results)})"
    return f"torch.operator {quote(name)}({names(operands)}) : {type}"


def loop(
    operands: Sequence[Value],
    results: Iterable[Value],
    arguments: Iterable[Value],
    body: Iterable[str],
) -> str:
    """The operands are the most trips, the first condition, and the first carried values."""
    start = f"torch.prim.Loop {names(operands[:2])}, init({names(operands[2:])})"
    type = f" : ({types(operands)}) -> ({types(results)})"
    return region(start, [f"^bb0({parameters(arguments)}):", *body], type)


def conditional(
    condition: Value, results: Iterable[Value], then: Iterable[str], otherwise: Iterable[str]
) -> str:
    start = f"torch.prim.If {condition.name} -> ({types(results)})"
    return region(region(start, then, " else"), otherwise)


def region(start: str, lines: Iterable[str], end: str = "") -> str:
    return "\n".join(
        [start + " {", *("  " + line.replace("\n", "\n  ") for line in lines), "}" + end]
    )


def identifier(text: str) -> str:
    """Makes any text legal after `%` or `@`. Different texts may give the same result."""
    name = re.sub(r"[^A-Za-z0-9_.]", "_", text)
    return name if re.match(r"[A-Za-z_]", name) else "_" + name


def tensor_type(
    kind: str, tensor: torch.Tensor, extents: Sequence[int | None] | None = None
) -> str:
    """The `!torch.tensor` or `!torch.vtensor` type of a tensor, or of one with other extents."""
    extents = static_extents(tensor) if extents is None else extents
    sizes = ",".join("?" if size is None else str(size) for size in extents)
    return f"!torch.{kind}<[{sizes}],{_element_type(tensor)}>"


def builtin_tensor_type(tensor: torch.Tensor) -> str:
    return f"tensor<{''.join(f'{size}x' for size in tensor.shape)}{_element_type(tensor)}>"


def splat(tensor: torch.Tensor) -> str | None:
    """The literal of a tensor's elements, if all have the same bits."""
    if not tensor.numel() or not has_data(tensor):
        return None
    bits = bits_of(tensor)
    for part in bits.unbind(-1) if tensor.is_complex() else [bits]:
        lowest, highest = (int(value) for value in part.aminmax())
        if lowest != highest:
            return None
    return dense(tensor[(0,) * tensor.dim()])


def dense(tensor: torch.Tensor) -> str:
    """The literal of a tensor's elements. Floats are written as their bits."""
    is_float = tensor.is_floating_point() or tensor.is_complex()
    numbers = bits_of(tensor) if is_float else tensor
    digits = 2 * numbers.element_size()

    def spell(item: Any, depth: int) -> str:
        if not isinstance(item, list):
            return f"0x{item % 16**digits:0{digits}X}" if is_float else str(item).lower()
        items = ", ".join(spell(each, depth + 1) for each in item)
        return f"({items})" if depth == tensor.dim() else f"[{items}]"

    return spell(numbers.tolist(), 0)


def _element_type(tensor: torch.Tensor) -> str:
    if fault := explain_unspellable(tensor):
        raise Unspellable(fault)
    return DTYPES[tensor.dtype][0]


def _constant(value: object) -> tuple[str, str]:
    """Gives a constant's type, without `!torch.`, and its literal."""
    match value:
        case None:
            return "none", ""
        case bool():
            return "bool", str(value).lower()
        case int() if -(2**63) <= value < 2**63:
            return "int", str(int(value))
        case float():
            return "float", _float_literal(float(value))
        case str():
            return "str", quote(value)
        case torch.device():
            return "Device", quote(str(value))
        case torch.dtype() if value in DTYPES:
            return "int", str(DTYPES[value][1])
        case torch.memory_format():
            return "int", str(_MEMORY_FORMATS[value])
        case torch.strided:
            return "int", "0"
        case torch.quint8 | torch.qint8 | torch.qint32:
            raise Unspellable(
                f"a tensor of dtype {value}; round with torch.fake_quantize_per_tensor_affine, or "
                "quantize the float module with prepare_pt2e and convert_pt2e of torchao"
            )
        case torch.Generator():
            raise Unspellable(
                "a torch.Generator, since a model has one generator of its own; leave out "
                "generator=, and call seed() on the model"
            )
    raise Unspellable(f"the argument {value!r}; use floats, int64 and dense tensors")


def _float_literal(value: float) -> str:
    if not math.isfinite(value):
        return "0x" + struct.pack(">d", value).hex().upper()
    # repr reads back exactly, but MLIR needs a point before the exponent.
    digits, e, exponent = repr(value).partition("e")
    return f"{digits}{'' if '.' in digits else '.0'}{e}{exponent}"

"""Spells names, types, constants and locations in the syntax of the `torch` dialect."""

import contextlib
import math
import re
import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ingle._frontend.compat.symbols import expression_of, hint_of, was_unbacked

# Each dtype's element type, and its code in PyTorch's ScalarType.
DTYPES = {
    torch.uint8: ("ui8", 0),
    torch.int8: ("si8", 1),
    torch.int16: ("si16", 2),
    torch.int32: ("si32", 3),
    torch.int64: ("si64", 4),
    torch.float16: ("f16", 5),
    torch.float32: ("f32", 6),
    torch.float64: ("f64", 7),
    torch.complex32: ("complex<f16>", 8),
    torch.complex64: ("complex<f32>", 9),
    torch.complex128: ("complex<f64>", 10),
    torch.bool: ("i1", 11),
    torch.bfloat16: ("bf16", 15),
    torch.float8_e5m2: ("f8E5M2", 23),
    torch.float8_e4m3fn: ("f8E4M3FN", 24),
    torch.float8_e5m2fnuz: ("f8E5M2FNUZ", 25),
    torch.float8_e4m3fnuz: ("f8E4M3FNUZ", 26),
}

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


@dataclass(frozen=True)
class Place:
    """Where an op came from. The root module's path is empty, as is an unknown file."""

    path: str = ""
    file: str = ""
    line: int = 0
    # The op that was decomposed, if this is one of its steps.
    origin: str = ""

    def location(self) -> str:
        source = f"{quote(self.file)}:{self.line}:0" if self.file else "unknown"
        if self.origin:
            source = f"fused<{quote(self.origin)}>[{source}]"
        return f"loc({quote(self.path)}({source}))" if self.path else f"loc({source})"

    def error(self, message: str) -> str:
        """Lays out a message as the compiler does its own."""
        start = f"{self.file}:{self.line}: " if self.file else ""
        note = f"\n{start}note: in module '{self.path}'" if self.path else ""
        return f"{start}error: {message}{note}"


class Names:
    """Hands out distinct names, adding a number to one that is taken."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._last_suffix = dict.fromkeys(reserved, 0)

    def take(self, wanted: str) -> str:
        name = wanted
        while name in self._last_suffix:
            self._last_suffix[wanted] += 1
            name = f"{wanted}_{self._last_suffix[wanted]}"
        self._last_suffix[name] = 0
        return name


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

    def add(self, results: list[Value], op: str, place: Place | None = None) -> None:
        start = f"{names(results)} = " if results else ""
        self.lines.append(f"{start}{op} {place.location()}" if place else start + op)

    def define(self, hint: str, type: str, op: str, place: Place | None = None) -> Value:
        """Adds an op with one result."""
        result = self.new_value(hint, type)
        self.add([result], op, place)
        return result

    def cast(self, tensor: Value, type: str, place: Place) -> Value:
        """The same tensor, with more or fewer of its extents known."""
        if tensor.type == type:
            return tensor
        op = f"torch.tensor_static_info_cast {typed([tensor])} to {type}"
        return self.define(tensor.name[1:], type, op, place)

    @contextlib.contextmanager
    def nested(self) -> Iterator[list[str]]:
        """Gathers the ops that are added meanwhile in a list of their own, for a region."""
        outer = self.lines, self._constants
        self.lines, self._constants = [], dict(self._constants)
        yield self.lines
        self.lines, self._constants = outer

    def constant(self, value: object, place: Place) -> Value:
        kind, literal = _constant(value)
        op = f"torch.constant.{kind.lower()} {literal}".rstrip()
        if op not in self._constants:
            hint = {"int": f"int{literal}", "bool": literal}.get(kind, kind.lower())
            self._constants[op] = self.define(hint, f"!torch.{kind}", op, place)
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


def join_path(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def valid_unicode(text: str) -> str:
    """Writes out lone surrogates, which neither UTF-8 nor a weights file can hold."""
    return text.encode(errors="backslashreplace").decode()


def quote(text: str) -> str:
    escaped = re.sub(
        rb'[^ -~]|["\\]', lambda byte: b"\\%02X" % ord(byte[0]), valid_unicode(text).encode()
    )
    return f'"{escaped.decode()}"'


def identifier(text: str) -> str:
    """Makes any text legal after `%` or `@`. Different texts may give the same result."""
    name = re.sub(r"[^A-Za-z0-9_.]", "_", text)
    return name if re.match(r"[A-Za-z_]", name) else "_" + name


def static_extents(tensor: torch.Tensor) -> list[int | None]:
    """A symbolic extent counts if guards have fixed it, but not if only an assertion has.

    One that was 1 while tracing always has such a guard, since only a static 1 broadcasts.
    """

    def static(size: Any) -> int | None:
        if isinstance(size, int):
            return size
        if was_unbacked(size):
            return None
        if (expression := expression_of(size)).is_number:
            return int(expression)
        return 1 if hint_of(size) == 1 else None

    return list(map(static, tensor.shape))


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
    if not tensor.numel() or tensor.is_complex() or not has_data(tensor):
        return None
    lowest, highest = (int(value) for value in _bits(tensor).aminmax())
    if lowest != highest:
        return None
    return dense(tensor[(0,) * tensor.dim()])


def dense(tensor: torch.Tensor) -> str:
    """The literal of a real tensor's elements. Floats are written as their bits."""
    digits = 2 * tensor.element_size()

    def spell(item: Any) -> str:
        if isinstance(item, list):
            return f"[{', '.join(map(spell, item))}]"
        return f"0x{item % 16**digits:0{digits}X}" if is_float else str(item).lower()

    is_float = tensor.is_floating_point()
    return spell((_bits(tensor) if is_float else tensor).tolist())


def _bits(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().resolve_neg().view(getattr(torch, f"int{8 * tensor.element_size()}"))


def has_data(tensor: torch.Tensor) -> bool:
    """Not so on the meta device, nor for a fake tensor, whose memory is there."""
    return tensor.untyped_storage().device.type != "meta"


def is_spellable(tensor: torch.Tensor) -> bool:
    return tensor.layout == torch.strided and not tensor.is_nested and tensor.dtype in DTYPES


def _element_type(tensor: torch.Tensor) -> str:
    if tensor.dtype not in DTYPES:
        raise Unspellable(f"a tensor of dtype {tensor.dtype}; convert it with .to()")
    if not is_spellable(tensor):
        raise Unspellable("a sparse or nested tensor; use a dense one")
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
    raise Unspellable(f"the argument {value!r}; use real numbers, int64 and dense tensors")


def _float_literal(value: float) -> str:
    if not math.isfinite(value):
        return "0x" + struct.pack(">d", value).hex().upper()
    # repr reads back exactly, but MLIR needs a point before the exponent.
    digits, e, exponent = repr(value).partition("e")
    return f"{digits}{'' if '.' in digits else '.0'}{e}{exponent}"

"""Writes the lines of a function in the `torch` dialect, with ONNX's ops as `torch.operator`."""

import contextlib
import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ingle._frontend.names import quote

Array = np.ndarray[Any, Any]

# For each of NumPy's names, the element type and PyTorch's code.
DTYPES = {
    "uint8": ("ui8", 0),
    "int8": ("si8", 1),
    "int16": ("si16", 2),
    "int32": ("si32", 3),
    "int64": ("si64", 4),
    "float16": ("f16", 5),
    "float32": ("f32", 6),
    "float64": ("f64", 7),
    "bool": ("i1", 11),
    "bfloat16": ("bf16", 15),
}
INT = "!torch.int"


class Unsupported(Exception):
    """The present node cannot be compiled. The message says why, and does not name it."""


class Ref(NamedTuple):
    """An SSA value."""

    name: str
    type: str


def tensor_type(dtype: np.dtype[Any], shape: Sequence[object]) -> str:
    if dtype.name not in DTYPES:
        name = "string" if dtype.kind in "OU" else dtype.name
        raise Unsupported(f"tensors of {name} are not supported, only of {', '.join(DTYPES)}")
    sizes = ",".join(str(size) if isinstance(size, int) else "?" for size in shape)
    return f"!torch.vtensor<[{sizes}],{DTYPES[dtype.name][0]}>"


def names(refs: Sequence[Ref]) -> str:
    return ", ".join(ref.name for ref in refs)


def types(refs: Sequence[Ref]) -> str:
    return ", ".join(ref.type for ref in refs)


def _spell_attribute(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_spell_attribute, value))}]"
    if isinstance(value, float):
        return f"0x{struct.pack('>f', value).hex()} : f32"
    return quote(value) if isinstance(value, str) else f"{int(value)} : si64"


class Body:
    """The ops of a function. Equal ops with no effect are written once."""

    def __init__(self, file: str) -> None:
        self.lines: list[str] = []
        self._file = f"{quote(file)}:0:0"
        self._location = f"loc({self._file})"
        self._count = 0
        self._known: dict[str, Ref] = {}
        # How a message names each node. The converter's errors give the index.
        self.nodes: list[str] = []

    def begin_node(self, op: str, name: str, description: str) -> None:
        self.nodes.append(description)
        self._location = f"loc({quote(name)}(fused<{quote(f'onnx.{op}')}>[{self._file}]))"

    def new_ref(self, type: str) -> Ref:
        self._count += 1
        return Ref(f"%v{self._count}", type)

    def add(self, op: str, result_types: Sequence[str] = ()) -> list[Ref]:
        results = [self.new_ref(type) for type in result_types]
        self.lines.append(f"{names(results)}{' = ' if results else ''}{op} {self._location}")
        return results

    def define(self, op: str, type: str) -> Ref:
        if op not in self._known:
            [self._known[op]] = self.add(op, [type])
        return self._known[op]

    @contextlib.contextmanager
    def region(self) -> Iterator[list[str]]:
        """Gathers the ops that are added meanwhile in a list of their own."""
        outer = self.lines, self._known
        self.lines, self._known = [], dict(self._known)
        yield self.lines
        self.lines, self._known = outer

    def constant(self, value: bool | int | float | str | None) -> Ref:
        if value is None:
            return self.define("torch.constant.none", "!torch.none")
        kind = type(value).__name__
        if isinstance(value, float):
            literal = "0x" + struct.pack(">d", value).hex()
        else:
            literal = quote(value) if isinstance(value, str) else str(value).lower()
        return self.define(f"torch.constant.{kind} {literal}", f"!torch.{kind}")

    def splat(self, array: Array) -> Ref:
        """A tensor whose elements all have the same bits."""
        type = tensor_type(array.dtype, array.shape)
        element = DTYPES[array.dtype.name][0]
        if not array.size:
            literal = ""
        elif array.dtype.kind in "biu":
            literal = str(array.flat[0]).lower()
        else:
            literal = f"0x{array.view(f'u{array.itemsize}').flat[0]:X}"
        builtin = f"tensor<{''.join(f'{size}x' for size in array.shape)}{element}>"
        return self.define(f"torch.vtensor.literal(dense<{literal}> : {builtin}) : {type}", type)

    def list_of(self, items: Sequence[Ref]) -> Ref:
        type = f"!torch.list<{'int' if all(item.type == INT for item in items) else 'vtensor'}>"
        op = f"torch.prim.ListConstruct {names(items)} : ({types(items)}) -> {type}"
        return self.define(op, type)

    def torch_op(self, op: str, operands: Sequence[Ref], type: str) -> Ref:
        return self.define(f"torch.{op} {names(operands)} : {types(operands)} -> {type}", type)

    def torch_results(self, op: str, operands: Sequence[Ref], results: Sequence[str]) -> list[Ref]:
        """As `torch.operator`, which torch-mlir neither checks nor rewrites."""
        type = f"({types(operands)}) -> ({', '.join(results)})"
        return self.add(f'torch.operator "torch.{op}"({names(operands)}) : {type}', results)

    def onnx_op(
        self,
        op: str,
        operands: Sequence[Ref],
        attributes: Mapping[str, Any],
        result_types: Sequence[str],
        regions: Sequence[Sequence[str]] = (),
    ) -> list[Ref]:
        entries = [f"torch.onnx.{name} = {_spell_attribute(v)}" for name, v in attributes.items()]
        entries.append(f"onnx.node = {len(self.nodes) - 1}")
        bodies = ", ".join("{\n" + "\n".join(lines) + "\n}" for lines in regions)
        return self.add(
            f'torch.operator "onnx.{op}"({names(operands)}) {{{", ".join(entries)}}} '
            f": ({types(operands)}) -> ({', '.join(result_types)}) {bodies}",
            result_types,
        )

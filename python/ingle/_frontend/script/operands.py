"""What the writer knows of each value in a TorchScript graph."""

from dataclasses import dataclass
from typing import Any

from ingle._frontend.mlir.text import Value
from ingle._frontend.script.objects import Instance


@dataclass(frozen=True)
class Constant:
    """A value that the importer knows. It becomes an op only where one uses it."""

    value: Any
    type: Any


@dataclass(frozen=True)
class Module:
    """An SSA value that is known to be one instance."""

    value: Value
    instance: Instance


@dataclass(frozen=True)
class Borrowed:
    """A list or dict of the caller's. A compiled model cannot change it."""

    value: Value


Operand = Value | Constant | Module | Borrowed

# The nodes whose results are their operand, or parts of it.
PARTS = {
    "prim::unchecked_cast",
    "prim::TupleUnpack",
    "prim::TupleIndex",
    "prim::ListUnpack",
    "aten::__getitem__",
}


def borrow(value: Value) -> Operand:
    return Borrowed(value) if "list<" in value.type or "dict<" in value.type else value


def read_constant(value: Any) -> Constant:
    is_function = value.type().kind() == "FunctionType"
    return Constant(None if is_function else value.toIValue(), value.type())

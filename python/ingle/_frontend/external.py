"""A custom op's C function, as its user describes it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from ingle._errors import Error

if TYPE_CHECKING:
    from ingle._frontend.compat.ops import OpOverload

Source = str | os.PathLike[str]

_NUMBER_KINDS = ("IntType", "SymIntType", "FloatType", "BoolType")


class External:
    """Binds a `torch.library` custom op to a C function, for the `externals` of `compile`.

    The op's fake implementation gives the shapes and dtypes of its results.

    Args:
        op: What `torch.library.custom_op` returned, `torch.ops.mine.clip`, or `"mine::clip"`.
        symbol: The name of the function, which is as `ingle-c/External.h` states.
        source: The C file, object file or archive that defines it, or a list of such files.

    Raises:
        Error: If the op takes or returns what the function cannot.
    """

    def __init__(self, op: Any, symbol: str, source: Source | Sequence[Source]) -> None:
        self._op = _find_overload(op)
        self._name: str = self._op.name()  # type: ignore[no-untyped-call]
        if problem := _find_problem(self._op):
            raise Error(f"cannot bind {self._name} to a C function: {problem}")
        if not (isinstance(symbol, str) and symbol.isascii() and symbol.isidentifier()):
            raise Error(f"symbol is {symbol!r}; give the name of a C function")
        self._symbol = symbol
        paths: Sequence[Any] = source if isinstance(source, list | tuple) else [source]
        if not paths or not all(isinstance(p, str | os.PathLike) and os.fspath(p) for p in paths):
            raise Error(f"source is {source!r}; give the path of a C file, an object or an archive")
        self._sources = [os.path.realpath(os.fsdecode(path)) for path in paths]

    def __repr__(self) -> str:
        return f"ingle.External({self._name!r}, {self._symbol!r}, {self._sources!r})"


class CFunction(NamedTuple):
    symbol: str
    sources: list[str]


def check_externals(externals: Sequence[External]) -> dict[OpOverload, CFunction]:
    """Each op's function."""
    if not isinstance(externals, list | tuple) or not all(
        isinstance(external, External) for external in externals
    ):
        raise Error(f"externals is {externals!r}; give [ingle.External(op, symbol, source)]")
    bindings: dict[OpOverload, External] = {}
    for external in externals:
        if bindings.setdefault(external._op, external) is not external:
            raise Error(f"externals binds {external._name} twice; keep one")
    return {op: CFunction(bound._symbol, bound._sources) for op, bound in bindings.items()}


def _find_overload(given: Any) -> OpOverload:
    import torch

    from ingle._frontend.compat.ops import CustomOpDef, OpOverload, OpOverloadPacket, overload_of

    op = overload_of(given) if isinstance(given, CustomOpDef) else given
    if isinstance(op, str) and "::" in op:
        op = torch.ops
        for part in given.replace("::", ".").split("."):
            op = getattr(op, part, None)
    if isinstance(op, OpOverloadPacket):
        first, *others = op.overloads()  # type: ignore[no-untyped-call]
        if others:
            raise Error(f"{op} has several overloads; give one, such as torch.ops.{op}.{first}")
        op = getattr(op, first)
    if not isinstance(op, OpOverload):
        raise Error(
            f"op is {given!r}; give an op that torch.library has defined, or its name, such as "
            '"mine::clip"'
        )
    return op


def _find_problem(op: OpOverload) -> str | None:
    from ingle._frontend.compat.decomposing import is_composite
    from ingle._frontend.compat.ops import schema_of

    schema = schema_of(op)
    if op.namespace in ("aten", "prim", "prims"):
        return "it is one of PyTorch's own; call it from a torch.library.custom_op, and bind that"
    if is_composite(op):
        return (
            "tracing replaces it by the ops that it is written with; define it with "
            "torch.library.custom_op"
        )
    if schema.is_mutable:
        return "it changes its arguments; have it return new tensors"
    if any(result.alias_info for result in schema.returns):
        return "it returns a view of an argument; have it return new tensors"
    results = [str(result.type) for result in schema.returns]
    if set(results) != {"Tensor"} and results != ["List[Tensor]"]:
        return f"it returns {', '.join(results) or 'nothing'}; have it return only tensors"
    for parameter in schema.arguments:
        # In `type`, a dtype or a layout looks like an int.
        type = parameter.real_type
        if not _can_pass(type):
            return (
                f"its argument '{parameter.name}' is {type}; use tensors, ints, floats, bools, "
                "lists of numbers and None"
            )
    return None


def _can_pass(type: Any) -> bool:
    if type.kind() == "OptionalType":
        type = type.getElementType()
    if type.kind() == "ListType":
        return type.getElementType().kind() in _NUMBER_KINDS
    return type.kind() in ("TensorType", "NumberType", *_NUMBER_KINDS)

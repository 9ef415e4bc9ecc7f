"""The classes and schemas of PyTorch's ops."""

from typing import Any

from ingle._frontend.compat.version import get_private, private_names

with private_names():
    from torch._library.custom_ops import CustomOpDef
    from torch._ops import HigherOrderOperator, OperatorBase, OpOverload, OpOverloadPacket

__all__ = [
    "CustomOpDef",
    "HigherOrderOperator",
    "OpOverload",
    "OpOverloadPacket",
    "OperatorBase",
    "overload_of",
    "schema_of",
    "short_name_of",
]


def schema_of(op: object) -> Any:
    """The `FunctionSchema` of an `OpOverload`."""
    return get_private(op, "_schema")


def short_name_of(target: object) -> str:
    """`add` for `aten.add.Tensor`, and nothing for a node's target that is no `OpOverload`."""
    name: str = get_private(target, "_opname") if isinstance(target, OpOverload) else ""
    return name


def overload_of(definition: CustomOpDef) -> Any:
    """The op that `torch.library.custom_op` defined."""
    return get_private(definition, "_opoverload")

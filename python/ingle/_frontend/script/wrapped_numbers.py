"""Finds the numbers that `torch.jit.trace` recorded as tensors, and the ops that take them."""

from typing import Any

import torch

from ingle._frontend.compat.script import list_overloads
from ingle._frontend.script.operands import Constant, Operand


def is_wrapped_number(operand: Operand) -> bool:
    """A trace records the 2 of `x * 2` as a tensor that promotes like a number.

    TorchScript runs any int64 or float64 constant of rank 0 that way, such as a loaded one.
    """
    if not isinstance(operand, Constant) or operand.type.kind() != "TensorType":
        return False
    value = operand.value
    if isinstance(value, torch.Tensor):
        return not value.dim() and value.dtype in (torch.int64, torch.float64)
    return isinstance(value, int | float)


def is_plain_number(operand: Operand) -> bool:
    is_tensor = isinstance(operand, Constant) and isinstance(operand.value, torch.Tensor)
    return is_wrapped_number(operand) and not is_tensor


def find_scalar_overload(schema: Any, are_numbers: list[bool]) -> Any:
    """Where an op has a number in a tensor's place, finds its overload that takes one there."""
    if not any(are_numbers):
        return None
    wanted = [
        "number" if is_number else str(parameter.type)
        for parameter, is_number in zip(schema.arguments, are_numbers, strict=False)
    ] + [str(result.type) for result in schema.returns]
    overloads = list_overloads(schema.name)
    return next(
        (o for o in overloads if [str(p.type) for p in (*o.arguments, *o.returns)] == wanted), None
    )

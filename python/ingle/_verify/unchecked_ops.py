"""Keeps made-up inputs from the kernels of torchvision that would read outside their tensors."""

from collections.abc import Sequence
from typing import Any

from ingle._frontend.compat.ops import OpOverload, short_name_of

_TAKING_REGIONS = ("roi_align", "roi_pool", "ps_roi_align", "ps_roi_pool")


def check_operands(op: OpOverload, args: Sequence[Any]) -> None:
    name = short_name_of(op) if op.namespace == "torchvision" else ""
    if name in _TAKING_REGIONS:
        count, images = len(args[0]), args[1][:, 0]
        if not ((images > -1) & (images < count)).all():
            raise IndexError(f"a region of {name} is in none of the {count} images")
    elif name == "deform_conv2d" and args[2].isnan().any():
        raise ValueError("an offset of deform_conv2d is NaN")

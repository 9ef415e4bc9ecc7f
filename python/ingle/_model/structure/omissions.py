"""Stands in for the optional tensors that a call leaves out.

The compiled method still takes them. It gets tensors for which eager is known to compute what it
does without them, such as a mask of ones.
"""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from ingle._errors import Error
from ingle._model.structure.trees import Tree, is_tensor

FILLS = ("zeros", "ones", "positions")


def make_fill(fill: str, shape: Sequence[int], dtype: str) -> np.ndarray[Any, Any]:
    if fill == "positions":
        return np.broadcast_to(np.arange(shape[-1]), shape).astype(dtype, order="C")
    return np.full(shape, FILLS.index(fill), dtype)


def make_stand_in(stand_in: Tree, inputs: Sequence[Any]) -> Any:
    """Each axis has a fixed length, or that of another input's axis up to a limit."""
    shape = []
    for axis in stand_in["shape"]:
        if isinstance(axis, int):
            shape.append(axis)
            continue
        lengths = getattr(inputs[axis["input"]], "shape", ())
        # The runtime refuses an input of the wrong rank.
        shape.append(lengths[axis["axis"]] if axis["axis"] < len(lengths) else 1)
        if shape[-1] > axis["most"]:
            raise Error(
                f"argument '{stand_in['keyword']}' is missing, and may be left out only while its "
                f"axis {len(shape) - 1} has at most {axis['most']} elements, not {shape[-1]}"
            )
    return make_fill(stand_in["fill"], shape, stand_in["dtype"])


def widen(value: Any) -> Any:
    """An int32 tensor as int64, and anything else as it is."""
    if isinstance(value, np.ndarray):
        return value.astype(np.int64) if value.dtype.name == "int32" else value
    is_narrow = is_tensor(value) and value.dtype == sys.modules["torch"].int32
    return value.long() if is_narrow else value

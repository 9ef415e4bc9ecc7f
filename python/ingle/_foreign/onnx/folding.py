"""Works out the ops on small constants, and those on the sizes of tensors.

A graph computes shapes with ordinary ops on tensors of integers. The types of later tensors depend
on those, and so does the compiler's knowledge of which sizes are equal.
"""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from onnx import NodeProto
from onnx.reference import ReferenceEvaluator

from ingle._foreign.onnx.audited import OPSET
from ingle._foreign.onnx.text import Array, Unsupported
from ingle._foreign.onnx.values import (
    MAX_FOLDED,
    Extent,
    Size,
    Tensor,
    are_natural,
    constant,
    maximum,
    minimum,
)

# More floats than this may be a weight, which must stay quantized and keep its name.
_MAX_FOLDED_FLOATS = 16

_EVALUATED = """
    Abs Add And Cast Ceil Clip Concat Div Equal Floor Gather Greater GreaterOrEqual Less LessOrEqual
    Max Min Mod Mul Neg Not Or Reciprocal Sqrt Sub Transpose Where Xor
"""
# The ops that only move elements, and which of their inputs hold those.
_MOVED = {"Concat": slice(None), "Gather": slice(1), "Transpose": slice(1), "Where": slice(1, 3)}


class _Unknown(Exception):
    """Only the run can tell."""


def _divide(a: Extent, b: Extent) -> Extent:
    # ONNX rounds toward zero.
    if not are_natural(a, b):
        raise _Unknown
    return a // b


def _are_equal(a: Extent, b: Extent) -> bool:
    if a == b or not (isinstance(a, Size) or isinstance(b, Size)):
        return a == b
    if any(are_natural(x) and isinstance(y, int) and y < 0 for x, y in [(a, b), (b, a)]):
        return False
    raise _Unknown


_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "Add": operator.add,
    "Div": _divide,
    "Equal": _are_equal,
    "Max": maximum,
    "Min": minimum,
    "Mod": operator.mod,
    "Mul": operator.mul,
    "Neg": operator.neg,
    "Sub": operator.sub,
}


def can_fold(op: str, inputs: Sequence[Tensor | None]) -> bool:
    return op in _EVALUATED.split() and all(x.is_folded for x in inputs if x)


def fold(
    node: NodeProto,
    inputs: Sequence[Tensor | None],
    attributes: Mapping[str, Any],
    dtype: np.dtype[Any],
    shape: Sequence[Extent | None],
) -> Tensor | None:
    """The result of a node, which has this dtype and shape, if it can be known."""
    arrays = [x.data for x in inputs if x and x.data is not None]
    sizes = [size for size in shape if isinstance(size, int)]
    limit = MAX_FOLDED if dtype.name in ("int64", "bool") else _MAX_FOLDED_FLOATS
    if len(sizes) != len(shape) or math.prod(sizes) > limit:
        return None
    if node.op_type in ("Div", "Mod") and dtype.kind in "iu" and 0 in arrays[1].ravel().tolist():
        return None  # The call fails, where NumPy would give 0.
    if all(array.dtype != object for array in arrays):
        return constant(_evaluate(node, arrays).reshape(sizes), dtype)
    if node.op_type in _MOVED:
        return _move(node, arrays, dtype, sizes)
    if node.op_type == "Cast":
        keeps_values = dtype == np.int64 or (dtype == np.int32 and are_natural(*arrays[0].flat))
        return constant(arrays[0], dtype) if keeps_values else None
    if node.op_type not in _ARITHMETIC or (attributes.get("fmod") and not _all_natural(arrays)):
        return None
    function = np.frompyfunc(_ARITHMETIC[node.op_type], len(arrays), 1)
    try:
        return constant(function(*(array.astype(object) for array in arrays)), dtype)
    except _Unknown:
        return None


def _all_natural(arrays: Sequence[Array]) -> bool:
    return all(are_natural(*array.flat) for array in arrays)


def _evaluate(node: NodeProto, arrays: Sequence[Array]) -> Array:
    feeds = dict(zip(filter(None, node.input), arrays, strict=True))
    try:
        with np.errstate(all="ignore"):
            results: Any = ReferenceEvaluator(node, opsets={"": OPSET}).run(None, feeds)
    except (ArithmeticError, IndexError, RuntimeError, TypeError, ValueError) as error:
        raise Unsupported(f"it fails on its constants: {error}") from None
    return np.asarray(results[0])


def _move(
    node: NodeProto, arrays: list[Array], dtype: np.dtype[Any], shape: list[int]
) -> Tensor | None:
    """Runs the op on the elements' numbers, and then looks those up."""
    elements: list[Extent] = []
    for index in range(len(arrays))[_MOVED[node.op_type]]:
        array = arrays[index]
        arrays[index] = np.arange(array.size).reshape(array.shape) + len(elements)
        elements += array.ravel().tolist()
    if any(array.dtype == object for array in arrays):
        return None
    return constant(np.array(elements, object)[_evaluate(node, arrays).reshape(shape)], dtype)

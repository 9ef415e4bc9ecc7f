"""States an op of an old opset as the newest would.

onnx.version_converter needs the types of the whole graph first, and changes what Resize means.
"""

from typing import Any

import numpy as np

from ingle._foreign.onnx.graph import Graph
from ingle._foreign.onnx.shapes import reshape
from ingle._foreign.onnx.text import Unsupported
from ingle._foreign.onnx.values import Tensor, constant

# Before this opset, arithmetic had other rules for broadcasting.
OLDEST_OPSET = 7

_REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod SumSquare"

# For each op, the opset in which some attributes became inputs, and those attributes in order.
_BECAME_INPUTS = {
    "Clip": (11, ["min", "max"]),
    "Dropout": (12, ["ratio"]),
    "Pad": (11, ["pads", "value"]),
    "ReduceSum": (13, ["axes"]),
    "Slice": (10, ["starts", "ends", "axes"]),
    "Split": (13, ["split"]),
    "Squeeze": (13, ["axes"]),
    "TopK": (10, ["k"]),
    "Unsqueeze": (13, ["axes"]),
    "Upsample": (9, ["scales"]),
} | {f"Reduce{kind}": (18, ["axes"]) for kind in _REDUCTIONS.split()}


def upgrade(
    g: Graph, op: str, opset: int, inputs: list[Any], attributes: dict[str, Any], count: int
) -> str:
    """Changes the inputs and the attributes, and returns the op's new name."""
    since, names = _BECAME_INPUTS.get(op, (0, []))
    for name in names if opset < since else ():
        value = attributes.pop(name, None)
        dtype = np.float32 if name in ("ratio", "scales") else np.int64
        dtype = inputs[0].dtype if name in ("min", "max", "value") else dtype
        with np.errstate(over="ignore"):
            inputs.append(
                None if value is None else constant([value] if name == "k" else value, dtype)
            )

    if op == "Split" and opset < 18 and not any(inputs[1:]):
        attributes["num_outputs"] = count
    elif op == "BatchNormalization" and opset < 14:
        if not attributes.pop("spatial", 1) or count > 1:
            raise Unsupported("in this opset it must be spatial, and have one output")
    elif op == "GridSample" and opset < 20:
        attributes["mode"] = attributes["mode"].removeprefix("bi")
    elif op == "GroupNormalization" and opset < 21:
        inputs[1:] = [_repeat_for_channels(g, inputs[0], vector) for vector in inputs[1:]]
    elif op == "Scatter":
        return "ScatterElements"
    elif op == "Upsample" or (op == "Resize" and opset < 11):
        _upgrade_resize(inputs, attributes)
        return "Resize"
    return op


def flattens_input(op: str, opset: int) -> bool:
    """Whether the op works on all the axes from its `axis` on, as if they were one."""
    return op in ("Softmax", "LogSoftmax", "Hardmax") and opset < 13


def _repeat_for_channels(g: Graph, x: Tensor, vector: Tensor) -> Tensor:
    groups = vector.shape[0]
    repeated = g.op("Tile", reshape(g, vector, [groups, 1]), constant([1, x.shape[1] // groups]))
    return reshape(g, repeated, [x.shape[1]])


def _upgrade_resize(inputs: list[Any], attributes: dict[str, Any]) -> None:
    """These opsets leave open where the outputs lie. This is where ONNX Runtime puts them."""
    if attributes["mode"] == "nearest" and (inputs[1].require_constant("scales") < 1).any():
        raise Unsupported("its opset leaves open which elements it keeps; export with opset 11 on")
    attributes |= {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    inputs.insert(1, None)

"""Estimates whether a call would take long, next to the time that compiling it takes."""

import math
from typing import Any

import torch
from torch.fx import Node

from ingle._frontend.compat.ops import short_name_of
from ingle._frontend.compat.symbols import hint_of
from ingle._frontend.export.trace import Trace
from ingle._verify.sandbox import find_tensors

# Rough rates of eager on one core, per second.
_PRODUCTS, _ELEMENTS = 3e10, 2e9
# A CPU may have no instructions for products of other dtypes.
_SLOW_DTYPE = 30
# About a twentieth of what compiling takes, in seconds.
_ALLOWED, _ALLOWED_PER_NODE = 0.02, 0.001
# State is copied and compared, and its methods are called twice.
_STATE_PASSES, _STATEFUL_CALLS = 10, 3
_CONTRACTIONS = ("linear", "matmul", "mm", "mv", "einsum", "tensordot", "inner", "cdist")


def is_heavy(trace: Trace, state: list[torch.Tensor]) -> bool:
    modules = trace.exported.graph_module.modules()
    nodes = [node for module in modules for node in module.graph.nodes]
    calls = [node for node in nodes if node.op == "call_function"]
    seconds = sum(map(_estimate, calls))
    seconds += sum(map(math.prod, trace.shapes)) * _STATE_PASSES / _ELEMENTS
    seconds += sum(_count(node.meta["val"]) for node in trace.results) * _STATE_PASSES / _ELEMENTS
    if state:
        seconds += sum(map(_count, state)) * _STATE_PASSES / _ELEMENTS
        seconds *= _STATEFUL_CALLS
    return seconds > _ALLOWED + _ALLOWED_PER_NODE * len(calls)


def _estimate(node: Node) -> float:
    name = short_name_of(node.target)
    operands = find_tensors([source.meta.get("val") for source in node.all_input_nodes])
    results = find_tensors(node.meta.get("val"))
    if not results or getattr(node.target, "is_view", False):
        return 0
    read = [] if name in ("embedding", "index", "index_select", "gather") else operands
    rate = _PRODUCTS / (1 if results[0].dtype in (torch.float32, torch.float64) else _SLOW_DTYPE)
    products = _count_products(name, operands, results[0]) if len(operands) > 1 else 0
    return sum(map(_count, read + results)) / _ELEMENTS + products / rate


def _count_products(name: str, operands: list[torch.Tensor], result: torch.Tensor) -> float:
    first, second = operands[:2]
    if "conv" in name and second.dim():
        return max(_count(first), _count(result)) * _count(second) / _length(second.shape[0])
    if "attention" in name:
        return 2 * _count(first) * _length(second.shape[-2])
    if name.startswith(("lstm", "gru", "rnn")):
        return _count(first) / _length(first.shape[-1]) * sum(map(_count, operands[1:]))
    if name.endswith(_CONTRACTIONS):
        # That is m * k * n for two matrices, and more than the truth for batches of them.
        *_, smaller, larger = sorted(map(_count, operands))
        return math.sqrt(smaller * larger * _count(result))
    return 0


def _count(tensor: torch.Tensor) -> int:
    return math.prod(map(_length, tensor.shape))


def _length(length: Any) -> int:
    known: Any = hint_of(length) if isinstance(length, torch.SymInt) else length
    return int(known or 1)

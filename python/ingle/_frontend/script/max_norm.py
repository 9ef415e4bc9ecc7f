"""Puts back the step by which an embedding with `max_norm` rescales its weight.

TorchScript does not know that the step writes, and drops it from `F.embedding` and
`F.embedding_bag` as dead code.
"""

import functools
import re
from typing import Any

import torch
from torch import Tensor

# Both take the indices, the weight, max_norm and norm_type at the same places.
_EMBEDDING = re.compile(
    r"__torch__\.torch\.nn\.functional\.(___torch_mangle_\d+\.)?embedding(_bag)?"
)


def _rescale(weight: Tensor, indices: Tensor, max_norm: float | None, norm_type: float) -> Tensor:
    if max_norm is not None:
        weight.copy_(torch.ops.aten.embedding_renorm(weight, indices, max_norm, norm_type))
    return weight


@functools.cache
def _script_rescale() -> Any:
    return torch.jit.script(_rescale).inlined_graph


def restore_max_norm(graph: Any) -> None:
    """Does so for the graph's own calls, which must not be inlined yet."""
    for call in graph.findAllNodes("prim::CallFunction"):
        if not _EMBEDDING.fullmatch(call.inputsAt(0).type().annotation_str):
            continue
        _, indices, weight, _, max_norm, norm_type, *_ = call.inputs()
        if max_norm.type().kind() != "NoneType":
            with graph.insert_point_guard(call):
                graph.insertGraph(_script_rescale(), [weight, indices, max_norm, norm_type])
                call.replaceInput(4, graph.insertConstant(None))


def is_left_of_max_norm(node: Any) -> bool:
    """Whether this is the op that `F.embedding` runs just before the step, and only then."""
    return node.kind() == "aten::contiguous" and "Note [embedding_renorm" in node.sourceRange()

"""Compiles in the zero points that are the same for a whole tensor, as symmetric ones are.

The compiler never sees the value of a weight, so it would have to allow for any zero point: that
costs a sum over each row of the input, and keeps a padded convolution in floats. The graph checks
what was assumed, so a checkpoint with other values gives an error.
"""

from collections.abc import Iterable

import torch
from torch.export import ExportedProgram
from torch.fx import Graph, Node

from ingle._frontend.compat import internal_ops
from ingle._frontend.compat.ops import short_name_of
from ingle._frontend.compat.tensors import is_fake, untraced
from ingle._frontend.tensors import has_data

aten = torch.ops.aten

# Where the ops whose short names start so have their zero points among their arguments.
_PLACES = {
    "quantized_decomposed": {"quantize_per": 2, "dequantize_per": 2},
    "aten": {"fake_quantize_per": 2},
    "torchao": {"quantize_affine": 3, "dequantize_affine": 3},
}
_MESSAGE = (
    "these weights have other zero points, or other settings of fake quantization, than the "
    "module that was compiled; load them into the module, and compile it again"
)


def pin_zero_points(program: ExportedProgram, switches: Iterable[torch.Tensor]) -> None:
    """The graph also checks that `switches` keep their values."""
    graph, assumed = program.graph, set(map(id, switches))
    uses = {node: place for node in graph.nodes if (place := _find_place(node))}
    if not uses and not assumed:
        return
    tensors = program.state_dict | program.constants
    specs = program.graph_signature.input_specs
    inputs = graph.find_nodes(op="placeholder")
    holds = []
    with graph.inserting_before(next(node for node in graph.nodes if node.op != "placeholder")):
        for node, spec in zip(inputs, specs, strict=True):
            tensor = tensors.get(spec.target) if spec.target else None
            readers = [
                user for user in node.users if user in uses and user.args[uses[user]] is node
            ]
            if not isinstance(tensor, torch.Tensor) or not (readers or id(tensor) in assumed):
                continue
            if (value := _find_only_value(tensor)) is None:
                continue
            holds.append(_call(graph, aten.all.default, _call(graph, aten.eq.Scalar, node, value)))
            for reader in readers:
                filled = _call(graph, aten.full.default, [*tensor.shape], value, dtype=tensor.dtype)
                reader.update_arg(uses[reader], filled)
        if holds:
            everything = _call(graph, aten.all.default, _call(graph, aten.stack.default, holds))
            _call(graph, internal_ops.assert_async.msg, everything, _MESSAGE)
    program.graph_module.recompile()


def _find_place(node: Node) -> int | None:
    for start, place in _PLACES.get(getattr(node.target, "namespace", ""), {}).items():
        if short_name_of(node.target).startswith(start) and place < len(node.args):
            return place
    return None


def _find_only_value(tensor: torch.Tensor) -> float | None:
    with untraced():
        if is_fake(tensor) or not has_data(tensor) or not tensor.numel():
            return None
        first = tensor.flatten()[0]
        return first.item() if (tensor == first).all() else None


def _call(graph: Graph, op: object, *args: object, **kwargs: object) -> Node:
    return graph.call_function(op, args, kwargs)  # type: ignore[arg-type]

"""Tells whether a trace depends on the type of a `max` or `min` of an int and a float.

Python gives the winner with its own type. A trace gives a float, unless it is asked to keep types.
"""

import operator

import torch
from torch.fx import GraphModule, Node

from ingle._frontend.compat.ops import OpOverload


def shows_type_of_extreme(root: GraphModule) -> bool:
    """Whether a tensor's dtype, or a result's type, may depend on a maximum's being a float."""
    floats: set[Node] = set()
    modules = (m for m in root.modules() if isinstance(m, GraphModule))
    for node in (node for module in modules for node in module.graph.nodes):
        takes_one = not floats.isdisjoint(node.all_input_nodes)
        example = node.meta.get("val")
        if isinstance(example, torch.SymFloat):
            is_extreme = node.target in (torch.sym_max, torch.sym_min)
            if is_extreme or (takes_one and node.target is not operator.truediv):
                floats.add(node)
        elif takes_one and not _ignores_type(node):
            return True
    return False


def _ignores_type(node: Node) -> bool:
    """Whether the node gives the same for a number as an int and as a float."""
    result = node.meta.get("val")
    if not isinstance(node.target, OpOverload):
        return isinstance(result, int | torch.SymInt | torch.SymBool)
    if node.target is torch.ops.aten.div.Tensor or getattr(result, "dtype", None) == torch.bool:
        return True
    operands = (operand.meta.get("val") for operand in node.all_input_nodes)
    return any(isinstance(x, torch.Tensor) and x.is_floating_point() for x in operands)

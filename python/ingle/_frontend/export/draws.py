"""Tells random ops apart, of which two with the same operands still give different numbers."""

import itertools

import torch
from torch.export import ExportedProgram
from torch.fx import GraphModule, Node

# A key of a node's custom metadata, which the steps of its decomposition inherit.
_PLACE = "ingle_draw"


def may_draw(node: Node) -> bool:
    return torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())


def number_draws(program: ExportedProgram) -> None:
    """Comes before decomposition, which drops those that one path or another does not use."""
    places = itertools.count()

    def visit(module: GraphModule) -> None:
        for node in module.graph.nodes:
            if may_draw(node):
                node.meta["custom"] = node.meta.get("custom", {}) | {_PLACE: next(places)}
            elif node.op == "get_attr":
                inner = getattr(module, node.target, None)
                if isinstance(inner, GraphModule):
                    visit(inner)

    visit(program.graph_module)


def find_draw(node: Node) -> int | None:
    """The place among the call's random ops of the one that the node is, or is a step of."""
    place: int | None = node.meta.get("custom", {}).get(_PLACE)
    return place

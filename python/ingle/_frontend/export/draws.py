"""Tells random ops apart, of which two with the same operands still give different numbers."""

import contextlib
import itertools
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import Graph, GraphModule, Node

from ingle._frontend.compat.ops import schema_of
from ingle._frontend.compat.patches.export import keeping_nodes

# A key of a node's custom metadata, which the steps of its decomposition inherit.
_PLACE = "ingle_draw"
# An op that has one of these arguments draws nothing if it is False or 0.
_SWITCHES = ("train", "training", "dropout", "dropout_p")


def may_draw(node: Node) -> bool:
    return torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())


def _draws(node: Node) -> bool:
    if not may_draw(node):
        return False
    parameters = schema_of(node.target).arguments
    given = dict(zip((p.name for p in parameters), node.args, strict=False)) | node.kwargs
    return all(given.get(p.name, p.default_value) != 0 for p in parameters if p.name in _SWITCHES)


def _list_graphs(module: Any) -> list[Graph]:
    return [inner.graph for inner in module.modules() if isinstance(inner, GraphModule)]


def has_draws(graph: Graph) -> bool:
    """Those in its branches and loops count too."""
    return any(_draws(node) for inner in _list_graphs(graph.owning_module) for node in inner.nodes)


def keeping_draws(program: ExportedProgram) -> contextlib.AbstractContextManager[None]:
    """Goes around decomposition, which would drop a draw whose numbers nothing reads.

    Such a draw still moves the generator on. So all paths, and eager in `verify`, count alike.
    """
    return keeping_nodes(_draws) if has_draws(program.graph) else contextlib.nullcontext()


def drop_draws_if_all_unread(program: ExportedProgram) -> None:
    """Then the model needs no generator. Many toss a coin to skip a layer only in training."""
    if not has_draws(program.graph):
        return
    graphs, needed = _list_graphs(program.graph_module), set[Node]()
    for node in (node for graph in graphs for node in reversed(graph.nodes)):
        if node.is_impure(impure_random=False) or not needed.isdisjoint(node.users):
            needed.add(node)
    if not any(map(_draws, needed)):
        for graph in graphs:
            graph.eliminate_dead_code(needed.__contains__)


def number_draws(program: ExportedProgram) -> None:
    """Comes before decomposition, after which one path may lack some that another has."""
    places = itertools.count()

    def visit(module: GraphModule) -> None:
        for node in module.graph.nodes:
            if may_draw(node):
                node.meta["custom"] = node.meta.get("custom", {}) | {_PLACE: next(places)}
            elif node.op == "get_attr":
                inner = getattr(module, str(node.target), None)
                if isinstance(inner, GraphModule):
                    visit(inner)

    visit(program.graph_module)


def find_draw(node: Node) -> int | None:
    """The place among the call's random ops of the one that the node is, or is a step of."""
    place: int | None = node.meta.get("custom", {}).get(_PLACE)
    return place

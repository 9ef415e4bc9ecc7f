"""Writes the graphs along one path, and computes only once what they have in common.

Each graph starts at the method's arguments. So an op that a probe has computed already, in a scope
that encloses the graph's, is not written again.
"""

import collections
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg

from ingle._frontend.compat.pytree import tree_leaves
from ingle._frontend.export.draws import find_draw, may_draw
from ingle._frontend.export.equivalence import name_placeholders
from ingle._frontend.export.trace import TracedGraph
from ingle._frontend.mlir import text
from ingle._frontend.mlir.fx import TraceWriter
from ingle._frontend.mlir.text import Value


@dataclass(frozen=True)
class Computed:
    """What the probes so far have computed."""

    # Two nodes have one number if they apply the same op to the same operands.
    numbers: dict[Hashable, int] = field(default_factory=dict)
    values: dict[int, list[Value]] = field(default_factory=dict)


class PathWriter(TraceWriter):
    def __init__(self, computed: Computed, trace: TracedGraph, *others: Any) -> None:
        super().__init__(trace, *others)
        self._before = computed
        self._node_numbers = _number_nodes(trace, computed.numbers)
        # For the graphs that follow this one.
        self.computed = Computed(computed.numbers, dict(computed.values))

    def _write_call(self, node: Node) -> list[Value]:
        if node not in self._node_numbers:
            return super()._write_call(node)
        number = self._node_numbers[node]
        if number not in self._before.values:
            self.computed.values[number] = super()._write_call(node)
            return self.computed.values[number]
        example = node.meta.get("val")
        examples = example if isinstance(example, list | tuple) else [example]
        # This path may know an extent that the probe did not.
        return [
            self._block.cast(value, text.tensor_type("vtensor", item), self._location)
            if isinstance(item, torch.Tensor)
            else value
            for value, item in zip(self._before.values[number], examples, strict=False)
        ]


def _number_nodes(trace: TracedGraph, numbers: dict[Hashable, int]) -> dict[Node, int]:
    names, found = name_placeholders(trace), dict[Node, int]()
    draws = collections.Counter[Hashable]()
    for node in trace.graph.nodes:
        key: Hashable = names.get(node, node)
        if node.op == "get_attr":
            key = _spell_subgraph(node)
        elif node.op == "call_function":
            operands = map_arg((node.args, node.kwargs), lambda n: f"%{found[n]}")
            examples = tree_leaves(node.meta.get("val"))
            kinds = [(t.dim(), t.dtype) for t in examples if isinstance(t, torch.Tensor)]
            key = node.target, repr(operands), *kinds
            if may_draw(node):
                # Not by its operands, since a path may know a size that the probe did not.
                key = key if (place := find_draw(node)) is None else (node.target, place)
                draws[key] += 1
                key = key, draws[key]
        found[node] = numbers.setdefault(key, len(numbers))
    return found


def _spell_subgraph(node: Node) -> Hashable:
    """A function of `torch.cond` or `torch.while_loop`."""
    function = getattr(node.graph.owning_module, str(node.target), None)
    if not isinstance(function, GraphModule):
        return node
    graphs = [module.graph for module in function.modules() if isinstance(module, GraphModule)]
    has_draws = any(may_draw(step) for graph in graphs for step in graph.nodes)
    return node if has_draws else tuple(map(str, graphs))

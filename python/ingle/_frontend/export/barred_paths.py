"""Gives up the paths that change Python values, where only sizes lead to them.

A dynamic RoPE rebuilds its table for a long sequence, and keeps that for later calls, which a model
cannot do. It still serves every shorter sequence. The test is on a tensor of positions, so it shows
as a branch on a value, and not as a guard on the length.
"""

from dataclasses import replace

import torch

from ingle._frontend.export.draws import may_draw
from ingle._frontend.export.paths import Fork, Raise, Tree, find_traces
from ingle._frontend.export.trace import Trace, TracedGraph
from ingle._frontend.module.checks import list_names


def bar_changes(tree: Tree) -> Tree:
    """A tree in which those paths raise."""
    if not isinstance(tree, Fork):
        return tree
    sides = [bar_changes(tree.if_true), bar_changes(tree.if_false)]
    if all(map(find_traces, sides)) and _reads_only_sizes(tree.probe):
        for index, (side, other) in enumerate((sides, sides[::-1])):
            usual = {name for trace in find_traces(other) for name in _find_changes(trace)}
            extras = [_find_changes(trace) - usual for trace in find_traces(side)]
            if all(extras):
                message = (
                    "at these sizes the module changes Python values, which a model cannot keep: "
                    f"{list_names(sorted(extras[0]))}"
                )
                sides[index] = Raise(message, tree.location)
                break
    return replace(tree, if_true=sides[0], if_false=sides[1])


def _find_changes(trace: Trace) -> set[str]:
    return {name for name, is_new in trace.notes.changes.items() if is_new}


def _reads_only_sizes(probe: TracedGraph) -> bool:
    needed = set(probe.results)
    for node in reversed(probe.graph.nodes):
        if node in needed and node.target is not torch.ops.aten.sym_size.int:
            if node.op == "placeholder" or may_draw(node):
                return False
            needed.update(node.all_input_nodes)
    return True

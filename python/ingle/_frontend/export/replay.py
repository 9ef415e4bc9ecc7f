"""Runs an FX graph inside a trace, for frontends that start from a graph and not from a module."""

from collections.abc import Mapping
from typing import Any

import torch
from torch.fx import Graph, Interpreter, Node
from torch.fx.traceback import preserve_node_meta


def replay(owner: torch.nn.Module, graph: Graph, values: Mapping[Node, Any]) -> Any:
    """The graph's flat results. `values` has its inputs, and any other nodes that are not to run.

    The traced ops keep the module paths and lines of the graph's nodes.
    """
    interpreter = Interpreter(owner, garbage_collect_values=False, graph=graph)
    interpreter.extra_traceback = False
    with preserve_node_meta():
        return interpreter.run(initial_env=dict(values), enable_io_processing=False)

"""Turns a graph of Dynamo's into a module and an example call, which import as any others do."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import sympy
import torch
from torch.export import Dim
from torch.fx import GraphModule, Node

from ingle._frontend.export.replay import replay
from ingle._frontend.method import Method

# While a module is traced, the names `max` and `min` stand for other functions.
_EXTREMES: dict[Any, Any] = {
    torch.sym_max: lambda a, b: max(a, b),
    torch.sym_min: lambda a, b: min(a, b),
}


@dataclass
class Roles:
    """What the inputs of a graph become. The values are those of one call."""

    arguments: dict[Node, Any]
    # For each argument, the axes that vary, with Dynamo's expression for their length.
    axes: dict[Node, dict[int, sympy.Expr]]
    # Ints that are the length of an argument's axis.
    lengths: dict[Node, tuple[Node, int]]
    weights: dict[Node, torch.Tensor]
    # Any other role comes first.
    constants: dict[Node, Any]


def make_module(
    source: GraphModule, roles: Roles, select: Callable[[Sequence[Any]], list[Any]]
) -> tuple[torch.nn.Module, Method]:
    """The module returns what `select` makes of the results. Its weights go by the nodes' names."""
    _restore_extremes(source)
    module = torch.nn.Module().eval()
    for node, weight in roles.weights.items():
        # With no data, the library cannot depend on values, or on which weights are tied.
        empty = torch.empty_strided(
            weight.shape, weight.stride(), dtype=weight.dtype, device="meta"
        )
        module.register_buffer(node.name, empty)

    def forward(*args: Any) -> list[Any]:
        values = roles.constants | dict(zip(roles.arguments, args, strict=True))
        values |= {node: getattr(module, node.name) for node in roles.weights}
        values |= {node: values[owner].shape[axis] for node, (owner, axis) in roles.lengths.items()}
        return select(replay(source, source.graph, values))

    forward.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [inspect.Parameter(n.name, inspect.Parameter.POSITIONAL_ONLY) for n in roles.arguments]
    )
    module.forward = forward
    shapes = [
        Dim.DYNAMIC
        if type(value) is int
        else {axis: _declare(length) for axis, length in roles.axes[node].items()} or None
        for node, value in roles.arguments.items()
    ]
    return module, Method(list(roles.arguments.values()), None, shapes)


def _restore_extremes(source: GraphModule) -> None:
    """Dynamo makes a float of `max(n, 2.5)`, where Python gives the greater with its own type."""
    graphs = (module.graph for module in source.modules() if isinstance(module, GraphModule))
    for node in (node for graph in graphs for node in graph.nodes):
        # A line that names `sym_max` asks for the float.
        if node.target not in _EXTREMES or node.target.__name__ in (node.stack_trace or ""):
            continue
        operands = (a.meta.get("example_value") if isinstance(a, Node) else a for a in node.args)
        if len({isinstance(operand, float | torch.SymFloat) for operand in operands}) == 2:
            node.target = _EXTREMES[node.target]


def _declare(length: sympy.Expr) -> Any:
    # Dynamo makes other graphs for the lengths 0 and 1.
    return Dim(length.name, min=2) if length.is_Symbol else Dim.DYNAMIC(min=2)

"""The graph that export is recording, as seen from inside the module's call."""

import operator
from typing import Any

import torch
from torch.fx import Graph, Node

from ingle._frontend.compat.ops import OpOverload
from ingle._frontend.compat.symbols import expression_of
from ingle._frontend.compat.version import get_private, private_names

with private_names():
    from torch.fx.experimental.proxy_tensor import get_proxy_mode, get_proxy_slot


class Recording:
    def __init__(self) -> None:
        self._tracer = get_private(get_proxy_mode(), "tracer")
        self.graph: Graph = self._tracer.graph

    def is_on(self) -> bool:
        """It is off inside an op, and inside the functions of `torch.cond`."""
        return getattr(get_proxy_mode(), "tracer", None) is self._tracer

    def find_node(self, tensor: torch.Tensor) -> Node | None:
        """None if an op is running, or if export knows the tensor's value by itself."""
        slot = get_proxy_slot(tensor, self._tracer, None) if self.is_on() else None
        if not slot or slot.constant is not None or get_private(tensor, "constant") is not None:
            return None
        node: Node = slot.proxy.node
        return node

    def read_attribute(self, node: Node) -> Any:
        return operator.attrgetter(str(node.target))(self._tracer.root)

    def can_compute(self, condition: torch.SymBool) -> bool:
        """Whether ops that are recorded already give all of its symbols."""
        known = get_private(self._tracer, "sympy_expr_tracker")
        return all(symbol in known for symbol in expression_of(condition).free_symbols)

    def abandon_op(self, condition: torch.SymBool) -> None:
        """Forgets the op that is running, which asked for this condition."""
        last = next(iter(reversed(self.graph.nodes)))
        if isinstance(last.target, OpOverload) and "val" not in last.meta:
            self.graph.erase_node(last)
        get_private(condition.node.shape_env, "pending_fresh_unbacked_symbols").clear()

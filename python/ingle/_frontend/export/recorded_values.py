"""Finds what the ops that are recorded so far show of a tensor's value.

Those ops may still write in place, so a tensor's value is that of its node and of every later
write to its memory.
"""

import collections
from collections.abc import Hashable
from typing import Any

import torch
from torch.fx import Node
from torch.fx.node import map_arg

from ingle._frontend.compat.ops import OpOverload, schema_of, short_name_of
from ingle._frontend.compat.pytree import tree_leaves
from ingle._frontend.compat.recording import Recording
from ingle._frontend.compat.tensors import is_fake, untraced
from ingle._frontend.export.draws import may_draw
from ingle._frontend.module.state import untraced_storage_id
from ingle._frontend.tensors import has_data


class RecordedValues:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._keys: dict[Hashable, int] = {}
        self._numbers: dict[Node, int] = {}
        # For each storage, the ops that have written to it.
        self._writers: dict[int, list[Node]] = collections.defaultdict(list)

    def identify(self, node: Node) -> Hashable:
        """The same for two tensors only if they now hold the same elements in every call."""
        self._catch_up()
        return self._identify(node)

    def compute(self, node: Node) -> torch.Tensor | None:
        """The tensor, if it depends on no argument, weight or size that varies."""
        self._catch_up()
        needed, pending = set[Node](), [node]
        while pending:
            if (step := pending.pop()) in needed:
                continue
            if not (_is_repeatable(step) or self._is_literal(step)):
                return None
            needed.add(step)
            pending += step.all_input_nodes
            pending += (w for storage in _find_storages(step) for w in self._writers[storage])
        values: dict[Node, Any] = {}
        with untraced():
            for step in sorted(needed):
                try:
                    values[step] = self._run(step, values)
                except Exception:
                    return None  # The compiled op fails in its turn.
        tensor: torch.Tensor = values[node]
        return tensor

    def _run(self, node: Node, values: dict[Node, Any]) -> Any:
        if node.op == "get_attr":
            return self._recording.read_attribute(node).clone()
        target: Any = node.target
        args, kwargs = map_arg((node.args, node.kwargs), values.__getitem__)
        result = target(*args, **kwargs)
        if isinstance(result, torch.Tensor) and result.dtype != node.meta["val"].dtype:
            raise TypeError("autocast has been switched on or off since")
        return result

    def _is_literal(self, node: Node) -> bool:
        """Weights and state are inputs of the graph, so a real tensor in it is a constant."""
        value = self._recording.read_attribute(node) if node.op == "get_attr" else None
        return isinstance(value, torch.Tensor) and not is_fake(value) and has_data(value)

    def _identify(self, node: Node) -> Hashable:
        # Not a count of writes: two copies of one tensor may each have had another.
        return self._numbers[node], *(
            w for s in _find_storages(node) for w in self._writers[s][-1:]
        )

    def _catch_up(self) -> None:
        for node in self._recording.graph.nodes:
            if node in self._numbers:
                continue
            key: Hashable = node
            if _is_repeatable(node):
                key = node.target, repr(map_arg((node.args, node.kwargs), self._spell))
            self._numbers[node] = self._keys.setdefault(key, len(self._keys))
            for written in _find_written(node):
                for storage in _find_storages(written):
                    self._writers[storage].append(node)

    def _spell(self, node: Node) -> str:
        return f"%{self._identify(node)}"


def _is_repeatable(node: Node) -> bool:
    """Whether the same operands are sure to give the same result."""
    if node.op != "call_function":
        return False
    if not isinstance(op := node.target, OpOverload):
        return getattr(op, "__module__", "") == "_operator"
    return op.namespace == "aten" and not may_draw(node) and "empty" not in short_name_of(op)


def _find_storages(node: Node) -> list[int]:
    leaves = tree_leaves(node.meta.get("val"))
    tensors = (leaf for leaf in leaves if isinstance(leaf, torch.Tensor))
    return [untraced_storage_id(tensor) for tensor in tensors if tensor.layout == torch.strided]


def _find_written(node: Node) -> list[Node]:
    if not isinstance(node.target, OpOverload) or not schema_of(node.target).is_mutable:
        return []
    parameters = schema_of(node.target).arguments
    given = dict(zip((p.name for p in parameters), node.args, strict=False)) | dict(node.kwargs)
    leaves = tree_leaves([given.get(p.name) for p in parameters if p.is_write])
    return [leaf for leaf in leaves if isinstance(leaf, Node)]

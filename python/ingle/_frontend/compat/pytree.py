"""Flattens and maps nested containers of tensors, in the order that torch.export uses."""

from typing import Any

from ingle._frontend.compat.version import private_names

with private_names():
    from torch.utils._pytree import (
        SUPPORTED_NODES,
        tree_flatten,
        tree_leaves,
        tree_map_only,
        tree_unflatten,
    )

__all__ = ["Rule", "find_rule", "tree_flatten", "tree_leaves", "tree_map_only", "tree_unflatten"]


class Rule:
    """The functions that a class was registered with."""

    def __init__(self, cls: type) -> None:
        self._node = SUPPORTED_NODES[cls]

    def take_apart(self, value: Any) -> tuple[dict[Any, Any], Any]:
        """Its children, by name if each has one, and its context."""
        children, context = self._node.flatten_fn(value)
        children, with_keys = list(children), self._node.flatten_with_keys_fn
        keys = [key for key, _ in with_keys(value)[0]] if with_keys else []
        names = [getattr(key, "name", getattr(key, "key", None)) for key in keys]
        is_named = len({name for name in names if isinstance(name, str)}) == len(children)
        return dict(zip(names, children, strict=True) if is_named else enumerate(children)), context

    def put_together(self, children: list[Any], context: Any) -> Any:
        return self._node.unflatten_fn(children, context)


def find_rule(cls: type) -> Rule | None:
    return Rule(cls) if cls in SUPPORTED_NODES else None

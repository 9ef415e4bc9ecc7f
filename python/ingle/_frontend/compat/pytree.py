"""Flattens and maps nested containers of tensors, in the order that torch.export uses."""

from ingle._frontend.compat.version import private_names

with private_names():
    from torch.utils._pytree import tree_flatten, tree_leaves, tree_map_only, tree_unflatten

__all__ = ["tree_flatten", "tree_leaves", "tree_map_only", "tree_unflatten"]

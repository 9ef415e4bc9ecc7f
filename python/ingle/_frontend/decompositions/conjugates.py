"""Eager conjugates or negates a view by a flag, which PyTorch's functional form mishandles."""

from collections.abc import Iterator

from torch import Tensor
from torch.fx import GraphModule, Node

from ingle._errors import Error
from ingle._frontend.compat.ops import OpOverload, schema_of
from ingle._frontend.compat.pytree import tree_leaves
from ingle._frontend.decompositions.rules import aten
from ingle._frontend.locations import Location, location_of


def resolve_conjugates(module: GraphModule) -> None:
    """Has a copy stand for each conjugated tensor, and refuses a write that tells them apart."""
    nodes = list(module.graph.nodes)
    flagged = [node for node in nodes if _is_conjugated(node)]
    if not flagged:
        return
    views = _find_views(nodes, flagged)
    places = {node: place for place, node in enumerate(nodes)}
    for write in nodes:
        for target in _list_written(write):
            for view in filter(lambda view: _share_memory(view, target), views):
                last_use = max(map(places.__getitem__, view.users), default=0)
                if view is target or places[view] < places[write] < last_use:
                    message = (
                        "cannot write to a tensor through its conj(), or while that is in use; "
                        "call conj_physical(), which makes a new tensor"
                    )
                    raise Error((location_of(write) or Location()).error(message))
    for node in flagged:
        users = list(node.users)
        if not users:
            continue
        with module.graph.inserting_before(min(users, key=places.__getitem__)):
            copy = module.graph.call_function(aten.resolve_conj.default, (node,))
        copy.meta.update(node.meta)
        for user in users:
            user.replace_input_with(node, copy)
    module.recompile()


def _is_conjugated(node: Node) -> bool:
    value = node.meta.get("val")
    return isinstance(value, Tensor) and value.is_conj()


def _find_views(nodes: list[Node], flagged: list[Node]) -> set[Node]:
    """The flagged nodes, and those that are views of them."""
    views = set(flagged)
    for node in nodes:
        if any(n in views and _share_memory(n, node) for n in node.all_input_nodes):
            views.add(node)
    return views


def _share_memory(first: Node, second: Node) -> bool:
    def list_memory(node: Node) -> list[object]:
        values = tree_leaves(node.meta.get("val"))
        return [value.untyped_storage() for value in values if isinstance(value, Tensor)]

    return any(a is b for a in list_memory(first) for b in list_memory(second))


def _list_written(node: Node) -> Iterator[Node]:
    if not isinstance(node.target, OpOverload):
        return
    for index, parameter in enumerate(schema_of(node.target).arguments):
        if parameter.is_write:
            value = node.args[index] if index < len(node.args) else node.kwargs.get(parameter.name)
            yield from (leaf for leaf in tree_leaves(value) if isinstance(leaf, Node))

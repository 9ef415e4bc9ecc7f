"""Rules for ops that speak of a tensor's memory. Compiled tensors have only their elements."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule, Node

from ingle._errors import Error
from ingle._frontend.compat.decomposing import disable_proxy_modes_tracing
from ingle._frontend.compat.ops import OpOverload, schema_of
from ingle._frontend.compat.pytree import tree_leaves
from ingle._frontend.decompositions.rules import aten, decomposes
from ingle._frontend.locations import Location, location_of
from ingle._frontend.module.state import repeats_elements
from ingle._frontend.tensors import static_extents


def anchor_strided_views(module: GraphModule) -> None:
    """Makes each `as_strided` read the tensor that owns the memory, not a view of a part of it."""
    for op in (aten.as_strided.default, aten.as_strided_copy.default):
        for node in module.graph.find_nodes(op="call_function", target=op):
            view, size, stride, *rest = node.args
            offset = node.kwargs.get("storage_offset", rest[0] if rest else None)
            if offset is None:
                offset = view.meta["val"].storage_offset()
            if isinstance(offset, int | Node):
                node.args, node.kwargs = (find_owner(view), size, stride, offset), {}
    module.recompile()


def drop_idle_resizes(module: GraphModule) -> None:
    """Eager keeps the strides of a tensor that is resized to its own shape. PyTorch's functional
    form of a resize always gives row-major ones, whatever `memory_format` says."""
    for op in (aten.resize_.default, aten.resize_as_.default):
        for node in module.graph.find_nodes(op="call_function", target=op):
            source, wanted = node.args[0], node.kwargs.get("memory_format")
            before, after = source.meta["val"], node.meta["val"]
            if wanted is None and before.shape == after.shape:
                node.replace_all_uses_with(source)
                module.graph.erase_node(node)
            elif not after.is_contiguous():
                message = f"cannot compile a resize to {wanted}; use reshape, and then contiguous"
                raise Error((location_of(node) or Location()).error(message))
    module.recompile()


def size_out_arguments(module: GraphModule) -> None:
    """Eager resizes a tensor that is passed as `out=`. PyTorch's functional form leaves it the old
    shape, and later ops go by that. So the op gets a new tensor, of the result's shape."""
    for node in list(module.graph.nodes):
        if not isinstance(node.target, OpOverload) or node.target.namespace != "aten":
            continue
        names = (argument.name for argument in schema_of(node.target).arguments if argument.is_out)
        for name, after in zip(names, tree_leaves(node.meta.get("val")), strict=False):
            if not isinstance(after, Tensor):
                continue
            out, shape = node.kwargs[name], static_extents(after)
            if static_extents(out.meta["val"]) == shape:
                continue
            if None in shape or out.op != "call_function" or find_owner(out) is not out:
                message = f"cannot resize the tensor that is passed as {name}=; use the op's result"
                raise Error((location_of(node) or Location()).error(message))
            with module.graph.inserting_before(node):
                layout = shape, list(after.stride())
                options: dict[str, Any] = {"dtype": after.dtype, "device": after.device}
                sized = module.graph.call_function(aten.empty_strided.default, layout, options)
            sized.meta.update(out.meta, val=after)
            node.update_kwarg(name, sized)
    module.recompile()


def find_owner(view: Node) -> Node:
    """The first node whose value has the memory of this one."""
    example = view.meta["val"]

    def shares_memory(node: Node) -> bool:
        other = node.meta.get("val")
        if not isinstance(other, Tensor) or other.dtype != example.dtype:
            return False
        return other.untyped_storage() is example.untyped_storage()

    owner: Node = next(filter(shares_memory, view.graph.nodes))
    return owner


def _as_memory(x: Tensor) -> Tensor:
    """The elements in the order of their addresses, which must have no gaps."""
    ordered = x.permute(x.dim_order())
    if not ordered.is_contiguous():
        raise NotImplementedError("the tensor has gaps, or repeats elements")
    return ordered.view(-1)


@decomposes(aten.as_strided.default)
def as_strided(
    x: Tensor, size: Sequence[int], stride: Sequence[int], storage_offset: int | None = None
) -> Tensor:
    if 0 in size:
        return x.new_zeros(size)
    start = 0 if storage_offset is None else storage_offset - x.storage_offset()
    reach = 1 + sum((count - 1) * step for count, step in zip(size, stride, strict=True))
    if start < 0 or start + reach > x.numel():
        raise NotImplementedError("the view reaches outside the tensor")
    # Each dimension slides a window over what the later ones reach, so subscripts stay affine.
    view = _as_memory(x)[start : start + reach]
    for count, step in zip(size, stride, strict=True):
        reach -= (count - 1) * step
        view = view.unfold(-1, reach, step) if step else view.unsqueeze(-2)
    return view.squeeze(-1).expand(size)


@decomposes(aten.as_strided_scatter.default)
def as_strided_scatter(
    x: Tensor,
    values: Tensor,
    size: Sequence[int],
    stride: Sequence[int],
    storage_offset: int | None = None,
) -> Tensor:
    with disable_proxy_modes_tracing():
        is_ambiguous = repeats_elements(x.new_empty_strided(size, stride))
    if is_ambiguous or x.storage_offset() != 0:
        raise NotImplementedError("an element is written twice, or the memory starts earlier")
    positions = as_strided(torch.arange(x.numel()), size, stride, storage_offset)
    memory = _as_memory(x).index_put([positions], values.to(x.dtype))
    return as_strided(memory, x.shape, x.stride())


@decomposes(aten.unfold_backward.default)
def write_through_unfold(*_arguments: Any) -> Tensor:
    """PyTorch makes this of a write to windows, although it zeroes what lies between them."""
    raise NotImplementedError("a write through unfold")


@decomposes(aten.resize.default)
def resize(x: Tensor, size: Sequence[int], *, memory_format: Any = None) -> Tensor:
    if memory_format not in (None, torch.contiguous_format):
        raise NotImplementedError("another memory format")
    return torch.constant_pad_nd(_as_memory(x), (0, math.prod(size) - x.numel())).view(size)

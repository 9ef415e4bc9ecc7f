"""Finds the int64 inputs for which int32 would give the same results."""

import operator

import torch
from torch.export.graph_signature import InputKind
from torch.fx import Node

from ingle._frontend.compat import internal_ops
from ingle._frontend.compat.ops import OpOverload, short_name_of
from ingle._frontend.compat.pytree import tree_leaves
from ingle._frontend.export.trace import Trace

# Their results have the values of their operands, and so cannot overflow.
_MOVES = {
    *("alias", "clone", "contiguous", "detach", "expand", "flatten", "reshape", "view", "to"),
    *("permute", "t", "transpose", "squeeze", "unsqueeze", "unflatten", "flip", "roll", "repeat"),
    *("select", "slice", "narrow", "split", "split_with_sizes", "chunk", "unbind", "cat", "stack"),
    *("index", "index_select", "masked_select", "new_ones", "new_zeros", "ones_like", "zeros_like"),
}
# Their results have the same dtype and values for either width.
_READERS = {
    *("embedding", "argmax", "argmin", "nonzero", "sum", "cumsum", "any", "all", "sym_size"),
    *("eq", "ne", "lt", "le", "gt", "ge", "logical_not", "logical_and", "logical_or", "sym_numel"),
    short_name_of(internal_ops.assert_tensor_metadata.default),
}
_LARGEST_INT32 = 2**31 - 1


def find_widenable(trace: Trace) -> set[int]:
    """Python code that tests a dtype does not show here."""
    if trace.notes.path.copies_integer_dtypes:
        return set()
    nodes = trace.exported.graph.find_nodes(op="placeholder")
    pairs = zip(nodes, trace.exported.graph_signature.input_specs, strict=True)
    inputs = [node for node, spec in pairs if spec.kind == InputKind.USER_INPUT]
    excluded = {*trace.call.shapes.numbers, *trace.new_inputs}
    return {
        index
        for index, node in enumerate(inputs[: len(trace.inputs)])
        if _is_wide(node) and index not in excluded and _may_be_narrow(node)
    }


def _is_wide(node: Node) -> bool:
    values = tree_leaves(node.meta.get("val"))
    return any(getattr(value, "dtype", None) == torch.int64 for value in values)


def _may_be_narrow(start: Node) -> bool:
    pending, seen = [start], {start}
    while pending:
        node = pending.pop()
        for user in (user for user in node.users if user not in seen):
            if user.target is operator.getitem or _inherits_width(user, node):
                seen.add(user)
                pending.append(user)
            elif not _ignores_width(user):
                return False
    return True


def _inherits_width(user: Node, operand: Node) -> bool:
    is_move = short_name_of(user.target) in _MOVES and operand in tree_leaves(user.args[0])
    return is_move and _is_wide(user) and torch.int64 not in tree_leaves((user.args, user.kwargs))


def _ignores_width(user: Node) -> bool:
    if not isinstance(user.target, OpOverload) or user.target is torch.ops.aten.view.dtype:
        return False
    name, constants = short_name_of(user.target), tree_leaves((user.args, user.kwargs))
    # Eager would wrap such a number to the tensor's dtype.
    if any(type(item) is int and abs(item) > _LARGEST_INT32 for item in constants):
        return False
    # A move that is left converts the tensor, or takes it for an index.
    if name in _MOVES or name in _READERS:
        return True
    return torch.Tag.pointwise in user.target.tags and _gives_floats(user)


def _gives_floats(node: Node) -> bool:
    value = node.meta.get("val")
    return isinstance(value, torch.Tensor) and value.is_floating_point()

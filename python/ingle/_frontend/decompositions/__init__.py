"""Rewrites each op that has no lowering as ops that have one, as far as that goes."""

import functools

from torch.export import ExportedProgram
from torch.fx import GraphModule

from ingle._frontend.compat import internal_ops
from ingle._frontend.compat.decomposing import without_autograd_rules
from ingle._frontend.compat.patches.devices import few_devices
from ingle._frontend.decompositions.conjugates import resolve_conjugates
from ingle._frontend.decompositions.rules import MISTYPED, aten
from ingle._frontend.decompositions.strides import (
    anchor_strided_views,
    drop_idle_resizes,
    size_out_arguments,
)
from ingle._frontend.decompositions.table import build_table, list_overridden_ops


def decompose(program: ExportedProgram) -> ExportedProgram:
    """Also makes the program functional."""
    table = build_table()
    for module in program.graph_module.modules():
        if isinstance(module, GraphModule):
            resolve_conjugates(module)
            drop_idle_resizes(module)
            size_out_arguments(module)
            anchor_strided_views(module)
            _forget_wrong_dtypes(module)
            _wrap_dims_of_runs(module)
    with without_autograd_rules(list_overridden_ops()), few_devices():
        functional: ExportedProgram = program.run_decompositions(table)
    return functional


def _forget_wrong_dtypes(module: GraphModule) -> None:
    """Export asserts the dtype that it saw before each cast, and a rule may mend that dtype."""
    find = functools.partial(module.graph.find_nodes, op="call_function")
    if any(find(target=op) for op in MISTYPED):
        for node in find(target=internal_ops.assert_tensor_metadata.default):
            module.graph.erase_node(node)
        module.recompile()


def _wrap_dims_of_runs(module: GraphModule) -> None:
    """PyTorch traces `unique_consecutive` to a wrong shape if its dimension is -1."""
    for node in module.graph.find_nodes(op="call_function", target=aten.unique_consecutive.default):
        if node.args[3:] == (-1,):
            node.update_arg(3, node.args[0].meta["val"].dim() - 1)
            module.recompile()

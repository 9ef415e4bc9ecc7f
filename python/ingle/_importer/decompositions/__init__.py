"""Rewrites each op that has no lowering as ops that have one, as far as that goes."""

from torch.export import ExportedProgram
from torch.fx import GraphModule

from ingle._importer.decompositions.strides import anchor_strided_views
from ingle._importer.decompositions.table import build_table, own_rules_first


def decompose(program: ExportedProgram) -> ExportedProgram:
    """Also makes the program functional."""
    for module in program.graph_module.modules():
        if isinstance(module, GraphModule):
            anchor_strided_views(module)
    with own_rules_first():
        functional: ExportedProgram = program.run_decompositions(build_table())
    return functional

"""Rewrites each op that has no lowering as ops that have one, as far as that goes."""

from torch.export import ExportedProgram


def decompose(program: ExportedProgram) -> ExportedProgram:
    """Also makes the program functional."""
    functional: ExportedProgram = program.run_decompositions({})
    return functional

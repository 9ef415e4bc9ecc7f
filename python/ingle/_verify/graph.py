"""Runs the graph that export gave, with PyTorch's own ops."""

from typing import Any

import torch
from torch.export.graph_signature import InputKind
from torch.fx import Interpreter

from ingle._frontend.compat.patches.global_hooks import no_global_hooks_on_wrappers
from ingle._frontend.export.decisions import is_marker
from ingle._frontend.export.stand_ins import original_of
from ingle._frontend.export.trace import Trace
from ingle._frontend.tensors import has_data, is_spellable
from ingle._model.structure import Scalar, apply_updates, is_tensor
from ingle._verify.comparison import Outcome
from ingle._verify.eager import copy_tensor, default_settings
from ingle._verify.outcome import describe_call
from ingle._verify.sandbox import Backups, Sandbox, TooManyOps, run_op


class GraphFailure(Exception):
    """An op or an assertion failed, as it would in the compiled model."""


class _Interpreter(Interpreter):
    def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
        return original_of(target)(*args, **kwargs)


def _skip_markers(op: Any, args: Any, kwargs: Any) -> Any:
    return None if is_marker(op, args) else run_op(op, args, kwargs)


def run_graph(
    trace: Trace, inputs: list[torch.Tensor], most_ops: int, *, steered: bool = False
) -> tuple[Outcome, dict[str, torch.Tensor]]:
    """The call's outcome, and the state that it writes. It starts from the module's state.

    It fails if the values take another path than the trace's, unless it is `steered`.
    """
    program, inputs = trace.exported, list(map(copy_tensor, inputs))
    lifted = {attribute: attribute.holders[0].get() for attribute in trace.lifted}
    state = {attribute: copy_tensor(lifted[attribute]) for attribute in trace.new_state}
    given = iter([*inputs, *(lifted | state).values()])
    # Those without data have been replaced since.
    now = {id(attribute.tensor): attribute.holders[0].get() for attribute in trace.call.attributes}
    tensors = {
        name: tensor
        if not is_spellable(tensor) or has_data(tensor)
        else now.get(id(tensor), tensor)
        for name, tensor in (program.state_dict | program.constants).items()
    }
    operands = [
        next(given) if spec.kind == InputKind.USER_INPUT else tensors[spec.target]
        for spec in program.graph_signature.input_specs
    ]
    interpreter, sandbox = (
        _Interpreter(program.graph_module),
        Sandbox(Backups(()), _skip_markers if steered else run_op, most_ops),
    )
    try:
        with default_settings(), no_global_hooks_on_wrappers(), sandbox:
            outputs = iter(interpreter.run(*operands, enable_io_processing=False))
    except (Exception, TooManyOps) as error:
        raise GraphFailure from error

    def fill(leaf: Any) -> Any:
        if isinstance(leaf, Scalar):
            return next(outputs).item()
        return next(outputs) if is_tensor(leaf) else leaf

    results = [(key, fill(leaf)) for key, leaf in trace.notes.result]
    arguments = trace.call.make_arguments(inputs)
    apply_updates(arguments, trace.notes.updates, fill)
    state |= zip(trace.notes.assigned, outputs, strict=True)
    outcome = describe_call(results, *arguments)
    return outcome, {attribute.name: value for attribute, value in state.items()}

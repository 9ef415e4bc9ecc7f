"""Makes an eager call whose `Dataflow` is recorded."""

import contextlib
from collections.abc import Hashable, Iterable

import torch

from ingle._frontend.tensors import has_data
from ingle._model.structure import find_leaves
from ingle._verify.dataflow import Computation, Dataflow
from ingle._verify.dry_run import zeros_like
from ingle._verify.eager import Eager, replace_attribute
from ingle._verify.trials import Arguments, Trials


class LostState(Exception):
    """The call has left no tensor in the attribute of this name, which is state."""


def start_dataflow(eager: Eager) -> Dataflow:
    held = (attribute.holders[0].get() for attribute in eager.attributes)
    return Dataflow(tensor for tensor in held if tensor is not None and has_data(tensor))


def record_call(
    fork: Eager,
    dataflow: Dataflow,
    trials: Trials,
    arguments: Arguments,
    inputs: Iterable[tuple[Hashable, torch.Tensor]],
) -> Computation:
    """The call's state counts as more inputs, and is left as it was."""
    notes, inputs = trials.trace.notes, list(inputs)
    state = [attribute for attribute in fork.attributes if fork.find_state_name(attribute)]
    with contextlib.ExitStack() as undo:
        twins = []
        for attribute in state:
            if (tensor := attribute.holders[0].get()) is None:
                raise LostState(attribute.name)
            twins.append((attribute.name, zeros_like(tensor)))
            replace_attribute(undo, attribute, tensor, twins[-1][1])
        dataflow.start([*inputs, *twins], takes_numbers=notes.path.has_unknown_numbers)
        # It reads elements with no op.
        if "tolist" in notes.path.functions:
            dataflow.note_numbers()
        with trials.steering.steering():
            result = fork.call(trials.trace.call.name, *arguments, dataflow, trials.most_ops)
        for site, tested in trials.steering.tested:
            dataflow.note_test(site, tested)
        outcome = find_leaves(result, "result") + [(str(name), x) for name, x in inputs]
        for attribute in state:
            if any(holder.get() is None for holder in attribute.holders):
                raise LostState(attribute.name)
            outcome += [(holder.name, holder.get()) for holder in attribute.holders]
        if notes.updates:
            outcome += find_leaves(arguments, "arguments")
        return dataflow.end(outcome)

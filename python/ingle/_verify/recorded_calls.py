"""Makes an eager call whose `Dataflow` is recorded."""

import contextlib
import functools
from collections.abc import Hashable, Iterable

import torch

from ingle._frontend.compat.modules import non_persistent_buffers_of
from ingle._frontend.compat.patches.eager import noting_raw_reads
from ingle._frontend.tensors import has_data
from ingle._model.structure import find_leaves
from ingle._verify.dataflow import Computation, Dataflow
from ingle._verify.dry_run import zeros_like
from ingle._verify.eager import Eager, replace_attribute
from ingle._verify.python_tests import PythonTests, unnoted
from ingle._verify.trials import Arguments, Trials


class LostState(Exception):
    """The call has left no tensor in the attribute of this name, which is state."""


def start_dataflow(eager: Eager, *, keeps_tables: bool = False) -> Dataflow:
    """Its weights are the tensors that a checkpoint may replace.

    With `keeps_tables`, a buffer whose elements differ, such as `inv_freq`, is a constant instead.
    """
    layers = list(eager.module.modules())
    weights: list[torch.Tensor] = [p for layer in layers for p in layer.parameters(recurse=False)]
    for layer in layers:
        for name, buffer in layer.named_buffers(recurse=False):
            is_saved = name not in non_persistent_buffers_of(layer)
            if is_saved and not (keeps_tables and _is_table(buffer)):
                weights.append(buffer)
    return Dataflow(t for t in weights if has_data(t) and t.layout == torch.strided)


def _is_table(buffer: torch.Tensor) -> bool:
    if not (has_data(buffer) and buffer.layout == torch.strided and buffer.numel()):
        return False
    return bool((buffer != buffer[(0,) * buffer.ndim]).any())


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
        tests, compute = PythonTests(), functools.partial(unnoted, dataflow)
        call = trials.trace.call
        # They matter only where a size may decide them.
        noting = tests.noting() if call.shapes.sizes else None
        with trials.steering.steering(), noting_raw_reads(dataflow.note_raw_read):
            result = fork.call(call.name, *arguments, compute, trials.most_ops, noting)
        for site, tested in trials.steering.tested:
            dataflow.note_test(site, tested)
        outcome = find_leaves(result, "result") + [(str(name), x) for name, x in inputs]
        for attribute in state:
            if any(holder.get() is None for holder in attribute.holders):
                raise LostState(attribute.name)
            outcome += [(holder.name, holder.get()) for holder in attribute.holders]
        if notes.updates:
            outcome += find_leaves(arguments, "arguments")
        return dataflow.end(outcome, tests.made)

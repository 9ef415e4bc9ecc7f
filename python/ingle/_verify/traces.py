"""Checks a module's traces against its own calls in eager, before they are compiled.

A light call is made in both, and the outcomes are compared. A heavy one, or one whose weights have
no data, is made only if the module's Python code takes another path in eager than in the trace.
"""

import contextlib
import functools
from collections.abc import Mapping

import torch

from ingle._errors import Error
from ingle._frontend.export.methods import trace_methods
from ingle._frontend.export.trace import Trace
from ingle._frontend.method import Method
from ingle._frontend.module.checkpoint import CheckpointNames
from ingle._model.structure import Demands
from ingle._verify.argument_demands import find_demands
from ingle._verify.comparison import Comparison, Outcome
from ingle._verify.cost_estimate import is_heavy
from ingle._verify.eager import Eager, EagerFailure, default_settings
from ingle._verify.graph import GraphFailure, run_graph
from ingle._verify.layers import explain_by_layers
from ingle._verify.nondeterminism import check_influences, check_repeats, check_seeding
from ingle._verify.outcome import EagerCall, describe_state
from ingle._verify.sandbox import find_tensors
from ingle._verify.single_thread import one_thread
from ingle._verify.synthetic_weights import lacks_weights, random_weights
from ingle._verify.trials import Inputs, Trials, is_blank, is_wild, resize
from ingle._verify.trusted_libraries import trusted_code_as_traced

# Code that tests a tensor's values mostly looks for large ones.
_LARGE = 1e3
_FACTORS = (-1, 0, _LARGE, -_LARGE, 1 / _LARGE)
_ADVICE = (
    "look there for code that acts otherwise while it is traced: a test of "
    "torch.compiler.is_exporting or is_compiling, of a tensor's type, or an error that is caught"
)


def check_traces(
    module: torch.nn.Module, traces: Mapping[str, list[Trace]], *, compare: bool = True
) -> dict[str, Demands]:
    """Returns what each method needs of its arguments. The caller holds `EXPORT_LOCK`."""
    everything = [Trials(trace) for group in traces.values() for trace in group]
    check_seeding([trials.trace for trials in everything])
    if not (compare or any(trials.trace.notes.influences for trials in everything)):
        return {}
    state = {a.name: a.tensor for trials in everything for a in trials.trace.new_state}
    eager = Eager(module, state)
    with default_settings(), one_thread():
        for trials in everything:
            check_influences(trials, eager)
        if not compare:
            return {}
        _Check(eager, list(state.values())).run(everything)
        return {name: _gather_demands(everything, traces[name], eager) for name in traces}


def _gather_demands(everything: list[Trials], traces: list[Trace], eager: Eager) -> Demands:
    """Those of each path, at the first sizes."""
    first, total = traces[0], Demands()
    for trials in everything:
        if trials.trace.call is first.call and trials.trace.shapes == first.shapes:
            for name, items in vars(find_demands(trials, traces, eager)).items():
                getattr(total, name).extend(i for i in items if i not in getattr(total, name))
    return total


class _Check:
    def __init__(self, eager: Eager, state: list[torch.Tensor]) -> None:
        self._eager, self._state = eager, state
        self._has_changed, self._lacks_weights = bool(state), lacks_weights(eager)
        self._diverging: list[Trials] = []
        self._light: list[Trials] = []

    def run(self, everything: list[Trials]) -> None:
        self._diverging = list(filter(self._may_take_another_path, everything))
        self._light = [trials for trials in everything if not is_heavy(trials.trace, self._state)]
        chosen = [
            trials
            for trials in everything
            if trials in self._diverging or (trials in self._light and not self._lacks_weights)
        ]
        if not chosen:
            return
        with random_weights(self._eager), contextlib.ExitStack() as undo:
            root = self._eager
            # What one call changes shows only in the next.
            for turn, trials in enumerate(chosen * 2):
                if turn == len(chosen) and not self._has_changed:
                    break
                call = self._check(trials)
                if call and self._has_changed and turn + 1 < 2 * len(chosen):
                    if self._eager is root:
                        self._eager = undo.enter_context(root.fork())
                    with contextlib.suppress(EagerFailure):
                        arguments = call.make_arguments()
                        self._eager.call(call.name, *arguments, most_ops=trials.most_ops)

    def _may_take_another_path(self, trials: Trials) -> bool:
        with trusted_code_as_traced():
            walk = trials.find_runnable(self._eager, exact=False)
        traced = trials.trace.notes.path
        numbers = not traced.has_unknown_numbers
        return walk.has_failed or (
            walk.path.digest(with_numbers=numbers) != traced.digest(with_numbers=numbers)
        )

    def _check(self, trials: Trials) -> EagerCall | None:
        """Returns a call that eager accepts. The example's values need not be of any use."""
        example = trials.make_inputs()
        call = self._compare(trials, example, "the example's values")
        if not call or any(is_wild(values) or is_blank(values) for values in example):
            made_up = (trials.make_inputs(noise=1, zeros=zeros) for zeros in (False, True))
            calls = (self._compare(trials, inputs, "random values") for inputs in made_up)
            call = next(filter(None, calls), call)
        if not call and trials.trace.decisions.made:
            return self._check_rare_path(trials, example)
        if call and call.fork.sandbox.reads_values:
            inputs = trials.make_inputs(noise=_LARGE)
            self._compare(trials, inputs, "large random values", checked=call)
        if call and trials in self._diverging and trials in self._light:
            # Two paths may agree on the example alone, as `x` and `x.relu()` can.
            for noise, source in ((1, "random values"), (_LARGE, "large random values")):
                self._compare(trials, trials.make_inputs(noise=noise), source, only_finite=True)
        return call

    def _check_rare_path(self, trials: Trials, example: Inputs) -> EagerCall | None:
        """For a path that neither the example nor ordinary random values take."""
        if trials.steering.is_possible:
            inputs = trials.make_inputs(noise=1)
            source = "random values, and each test of values made to go as in the trace"
            return self._compare(trials, inputs, source, steered=True)
        scaled = ([x * k if x.is_floating_point() else x for x in example] for k in _FACTORS)
        calls = (self._compare(trials, inputs, "the example's values, scaled") for inputs in scaled)
        return next(filter(None, calls), None) if trials in self._light else None

    def _compare(
        self,
        trials: Trials,
        inputs: Inputs,
        source: str,
        *,
        checked: EagerCall | None = None,
        only_finite: bool = False,
        steered: bool = False,
    ) -> EagerCall | None:
        """Goes no further if eager runs the ops of the call that is `checked` already."""
        trace, call = trials.trace, trials.prepare(self._eager, inputs, steered=steered)
        run = functools.partial(run_graph, trace, inputs, trials.most_ops, steered=steered)
        try:
            # Most values take another path, which the graph shows sooner.
            early = run() if trace.decisions.made else None
            reference = call.run()
            if checked and checked.fork.sandbox.ops == call.fork.sandbox.ops:
                return call
            actual, state = early or run()
        except (EagerFailure, GraphFailure):
            return None
        if steered and not trials.steering.was_followed:
            return None
        if only_finite and not (_is_finite(actual) and _is_finite(reference.outcome)):
            return call
        self._has_changed |= call.fork.changed_python_values
        comparison = Comparison()
        difference = comparison.find_difference(
            actual | describe_state(call.before | state), reference
        )
        # What varies between eager's calls is excused, but that must not be its Python code.
        if reference.has_sought_others:
            check_repeats(trials, self._eager)
        # Garbage may overflow in one of two kernels that are both right.
        if not difference or (any(map(is_wild, inputs)) and trials not in self._diverging):
            return call
        run_probe = functools.partial(self._run_probe, trials, inputs, steered)
        cause = explain_by_layers(call, trace.call.example, run_probe, comparison, _ADVICE)
        message = f"the traced graph of {call.name} differs from eager PyTorch: {difference}"
        shapes = ", ".join(str(list(shape)) for shape in trace.shapes)
        source += " and random weights" if self._lacks_weights else ""
        note = f"\nnote: with {source}, in the shapes {shapes}" if shapes else ""
        raise Error(f"{trace.location.error(message)}{note}\n{cause}")

    def _run_probe(
        self, trials: Trials, inputs: Inputs, steered: bool, name: str, call: Method
    ) -> Outcome:
        module = self._eager.module
        traces = trace_methods(module, {name: call}, CheckpointNames(module))[1][name]
        wanted = trials.trace.shapes, trials.trace.decisions.made
        trace = next((t for t in traces if (t.shapes, t.decisions.made) == wanted), traces[0])
        try:
            inputs = list(map(resize, inputs, trace.shapes))
            return run_graph(trace, inputs, 4 * trials.most_ops, steered=steered)[0]
        except GraphFailure as failure:
            raise Error(f"the graph fails: {failure.__cause__}") from None


def _is_finite(outcome: Outcome) -> bool:
    return all(bool(tensor.double().isfinite().all()) for tensor in find_tensors(outcome))

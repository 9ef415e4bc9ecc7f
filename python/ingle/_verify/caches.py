"""Refuses a module that changes Python values, unless no later call can tell.

Each trace starts from the module as the user gave it, so a model acts as if each call were the
first. That is right for a cache, a flag or hooks that a call sets up. To show that, eager makes a
round of calls, with several methods and sizes:

    example, other size, another size, example, ...

Each call must compute what it would as the first, and the first or second round must leave the
module as it found it. All later rounds would then repeat that one.

Where a later call makes a test that the first does not, a size may decide it. The module is then
traced again after a call, and the sizes of those traces are tried too.
"""

import contextlib
import itertools
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch.fx import Graph, Node
from torch.fx.node import map_arg

from ingle._errors import Error
from ingle._frontend.compat.symbols import hint_of, python_type_of
from ingle._frontend.effects.mutable_objects import SYMBOLIC, TensorPart, are_alike, holds
from ingle._frontend.effects.snapshot import Change
from ingle._frontend.export.changes import refuse_changes
from ingle._frontend.export.decisions import is_marker
from ingle._frontend.export.flat_call import snapshot_of_call
from ingle._frontend.export.methods import trace_methods
from ingle._frontend.export.size_cases import Cases
from ingle._frontend.export.trace import Trace
from ingle._frontend.method import Method
from ingle._frontend.module.checkpoint import CheckpointNames
from ingle._verify.dataflow import Computation, Dataflow
from ingle._verify.eager import Eager, EagerFailure, default_settings
from ingle._verify.other_sizes import find_neighbours, make_dry_inputs
from ingle._verify.recorded_calls import LostState, record_call, start_dataflow
from ingle._verify.single_thread import one_thread
from ingle._verify.synthetic_weights import random_weights
from ingle._verify.trials import Trials


class _Call(NamedTuple):
    trials: Trials
    shapes: tuple[tuple[int, ...], ...]

    def __str__(self) -> str:
        shapes = ", ".join(str(list(shape)) for shape in self.shapes)
        return self.trials.trace.call.name + (f" with the shapes {shapes}" if shapes else "")


def check_caches(
    module: torch.nn.Module, methods: Mapping[str, Cases], traces: Mapping[str, list[Trace]]
) -> None:
    """The caller holds `EXPORT_LOCK`."""
    everything = [trace for group in traces.values() for trace in group]
    if not (names := list(dict.fromkeys(n for trace in everything for n in trace.notes.changes))):
        return
    state = {attribute for trace in everything for attribute in trace.new_state}
    resized = everything[0].call.resized
    for attribute in (attribute for attribute in resized if attribute in state):
        raise Error(resized[attribute])
    eager = Eager(module, {attribute.name for attribute in state})
    try:
        with default_settings(), one_thread(), random_weights(eager):
            _Rounds(eager, traces, names).check(methods)
        return
    except _Remembers as found:
        names, reason = found.names, found.reason
    # The advice for state of another shape is the more specific.
    for attribute in (attribute for attribute in resized if attribute.name in names):
        raise Error(f"{resized[attribute]}\nnote: this is no cache, because {reason}")
    refuse_changes(names, reason)


class _Remembers(Exception):
    def __init__(self, names: list[str], reason: str) -> None:
        self.names, self.reason = names, reason


class _Rounds:
    def __init__(self, eager: Eager, traces: Mapping[str, list[Trace]], names: list[str]) -> None:
        self._eager, self._traces, self._names = eager, traces, names
        self._dataflow: Dataflow = start_dataflow(eager, keeps_tables=True)
        # What each call computes if it is the first, or None if it then fails.
        self._as_first: dict[_Call, Computation | None] = {}
        # Whether code that names a changed value also reads a number from a tensor. A later call
        # might then test that number where the first does not.
        self._may_test_numbers = False
        # Whether a later call has made a test in Python that it does not make as the first.
        self._has_late_tests = False

    def check(self, methods: Mapping[str, Cases]) -> None:
        examples, others = [], []
        for name, method in methods.items():
            if any(trace.notes.path.has_control_flow for trace in self._traces[name]):
                reason = "Ingle cannot see which of them torch.cond or torch.while_loop reads"
                raise _Remembers(self._names, reason)
            example, *rest = self._list_calls(method, self._traces[name])
            examples.append(example)
            self._check_round([example])
            others += self._interleave(example, rest)
        pairs = [call for pair in itertools.permutations(examples, 2) for call in pair]
        if calls := [call for call, _ in itertools.groupby([*pairs, *others])]:
            self._check_round(calls)
        if len(calls) > 2:
            # A counter of changes of size could come full circle in each of the long rounds.
            self._check_round(calls[:2] if len(calls) % 2 else calls[:3])
        for example in examples:
            if self._has_late_tests and methods[example.trials.trace.call.name].shapes.sizes:
                self._check_late_sizes(example, examples)
            self._check_paths(example.trials)

    def _interleave(self, example: _Call, others: list[_Call]) -> list[_Call]:
        """Each of those that eager can make comes just before or just after the example."""
        others = [call for call in others if self._run_as_first(call) is not None]
        return [c for i in range(0, len(others), 2) for c in (example, *others[i : i + 2])]

    def _check_late_sizes(self, example: _Call, earlier: list[_Call]) -> None:
        traces = self._trace_after([*earlier, example], example.trials.trace.call.example)
        found = dict.fromkeys(_Call(example.trials, tuple(trace.shapes)) for trace in traces)
        if calls := self._interleave(example, [call for call in found if call != example]):
            self._check_round([*earlier, *calls])

    def _trace_after(self, earlier: list[_Call], example: Method) -> list[Trace]:
        """Of the method that the last of the earlier calls is to."""
        name = earlier[-1].trials.trace.call.name
        with self._fork() as fork:
            for call in earlier:
                self._run(fork, call)
            try:
                names = CheckpointNames(fork.module)
                return trace_methods(fork.module, {name: example}, names)[1][name]
            except Error as error:
                raise _Remembers(self._names, f"a second call is refused: {error}") from None

    def _list_calls(self, method: Cases, traces: list[Trace]) -> list[_Call]:
        """The example's comes first."""
        shapes = method.shapes
        example = shapes.at(shapes.example)
        trials = Trials(next((t for t in traces if t.shapes == example), traces[0]))
        trials.find_runnable(self._eager)
        found = [example, *(t.shapes for t in traces), *map(shapes.at, find_neighbours(method))]
        calls = [_Call(trials, key) for key in dict.fromkeys(map(tuple, found))]
        for other in map(Trials, traces):
            if other.trace is not trials.trace and other.steering.is_possible:
                other.options = trials.options
                calls.append(_Call(other, tuple(other.trace.shapes)))
        return calls

    @contextlib.contextmanager
    def _fork(self) -> Iterator[Eager]:
        with self._eager.fork(dry=True) as fork, fork.keeping_caches():
            yield fork

    def _run(self, fork: Eager, call: _Call) -> Computation:
        inputs = make_dry_inputs(call.trials, call.shapes)
        arguments = call.trials.trace.call.make_arguments(inputs)
        try:
            return record_call(fork, self._dataflow, call.trials, arguments, enumerate(inputs))
        except LostState as lost:
            raise _Remembers([str(lost)], "other calls use that attribute as state") from None

    def _run_as_first(self, call: _Call) -> Computation | None:
        if call not in self._as_first:
            self._as_first[call] = None
            with self._fork() as fork, contextlib.suppress(EagerFailure):
                self._as_first[call] = self._run(fork, call)
        return self._as_first[call]

    def _check_round(self, calls: Sequence[_Call]) -> None:
        with self._fork() as fork:
            before = snapshot_of_call(fork.module, fork.activity)
            self._check_call(fork, calls[0], None)
            # A table may still grow in the first round.
            unsettled = self._go_round(fork, calls)
            if unsettled and calls[1:]:
                unsettled = self._go_round(fork, calls)
            readers = self._dataflow.number_readers
            self._may_test_numbers |= any(
                fork.activity.count_readers(n, readers) for n in self._names
            )
            if unsettled:
                # The user can find the value that the first call changes.
                names = [
                    name for name in self._names if _get_root(name) in map(_get_root, unsettled)
                ]
                raise _Remembers(names or unsettled, "they go on changing from call to call")
            if lost := [c.name for c in before.find_changes() if self._is_for_caller(c, fork)]:
                reason = "the module does not read them, so they must be meant for its caller"
                raise _Remembers(lost, f"{reason}; return them instead")

    def _go_round(self, fork: Eager, calls: Sequence[_Call]) -> list[str]:
        """From just after the first call to the same point. Gives the values that have changed."""
        start = snapshot_of_call(fork.module, fork.activity)
        for earlier, call in itertools.pairwise([*calls, calls[0]]):
            self._check_call(fork, call, earlier)
        return [change.name for change in start.find_changes() if not self._is_settled(change)]

    def _check_call(self, fork: Eager, call: _Call, earlier: _Call | None) -> None:
        try:
            computed = self._run(fork, call)
        except EagerFailure as failure:
            fault = f"fails in eager: {failure.__cause__!r}"
        else:
            first = self._as_first.setdefault(call, computed)
            if self._dataflow.has_read_leftovers:
                fault = "reads a tensor that an earlier call made from its inputs or at random"
            elif first and first.stands_for(computed):
                self._has_late_tests |= not first.tests >= computed.tests
                return
            else:
                fault = "computes something else than it would as the first call"
        raise _Remembers(self._names, f"{f'after {earlier}, ' if earlier else ''}{call} {fault}")

    def _is_for_caller(self, change: Change, fork: Eager) -> bool:
        """Whether it is a result that one function, such as a hook, leaves outside the module."""
        is_result = not change.is_own and holds(change.new, self._dataflow.comes_from_inputs)
        return is_result and fork.activity.count_readers(change.name) < 2

    def _is_settled(self, change: Change) -> bool:
        if isinstance(change.part, TensorPart):
            return self._dataflow.comes_from_inputs(change.part.target)
        return are_alike(change.old, change.new, self._dataflow.are_alike)

    def _check_paths(self, trials: Trials) -> None:
        """Eager cannot be sent down a path that depends on a number, so those are traced again."""
        call = trials.trace.call
        groups: dict[Any, list[Trace]] = {}
        for trace in self._traces[call.name]:
            groups.setdefault(tuple(trace.shapes), []).append(trace)
        for shapes, traces in groups.items():
            is_steered = all(Trials(trace).steering.is_possible for trace in traces)
            reads_lists = any("tolist" in trace.notes.path.functions for trace in traces)
            if (len(traces) == 1 or is_steered) and not (self._may_test_numbers or reads_lists):
                continue
            example = Method(*call.make_arguments(make_dry_inputs(trials, shapes)))
            later = self._trace_after([_Call(trials, shapes)], example)
            is_lasting = any(is_new for t in later for is_new in t.notes.changes.values())
            if is_lasting or _outline_paths(later) != _outline_paths(traces):
                reason = "on some path through its branches, a second call differs from the first"
                raise _Remembers(self._names, reason)


def _outline_paths(traces: list[Trace]) -> set[Hashable]:
    """What each path does with the inputs, and the tests of numbers that lead there."""
    return {
        (frozenset(trace.notes.path.digest_of_inputs()), *_find_tests(trace.exported.graph))
        for trace in traces
    }


def _find_tests(graph: Graph) -> Iterator[Hashable]:
    """The formula of each decision. All that has an axis looks alike in it."""
    formulas: dict[Node, Any] = {}
    for node in graph.nodes:
        value = node.meta.get("val")
        operands = repr(map_arg(node.args, formulas.get))
        if is_marker(node.target, node.args):
            yield operands
        elif isinstance(value, SYMBOLIC) and hint_of(value) is not None:
            formulas[node] = python_type_of(value)(hint_of(value))
        elif node.op == "call_function" and not getattr(value, "ndim", 0):
            formulas[node] = hash((node.target, operands))


def _get_root(name: str) -> str:
    return name.partition("[")[0]

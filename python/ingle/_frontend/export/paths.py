"""Traces each path that tensors' values can make a method take, and joins them in a tree.

    if x.isnan().any():                             Fork
        raise ValueError("NaN")                   /      \\
    if x.norm() > 1:                     x / x.norm()      x
        return x / x.norm()
    return x

Each leaf is a trace of the whole call. A fork has a probe, which is a trace of the call up to the
test. The first test needs no fork: the other side only raises, so its marker gets the message.

A leaf cannot serve as a probe, because PyTorch uses what it learns of a size at a test to simplify
the ops before the test too.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch

from ingle._errors import Error
from ingle._frontend.compat.patches.export import silencing_failed_ops
from ingle._frontend.dynamic.regions import Region
from ingle._frontend.dynamic.symbolic import NeedsTypes, SymbolicSizes
from ingle._frontend.export.constant_scalars import needs_a_value
from ingle._frontend.export.decisions import Decision, Decisions, refuse_many, reword_markers
from ingle._frontend.export.failures import ModuleFailure, describe_if_eager_raises
from ingle._frontend.export.flat_call import FlatCall
from ingle._frontend.export.trace import Trace, TracedGraph, trace_call, trace_probe
from ingle._frontend.locations import Location

# Each is traced and compiled. Those that only raise do not count.
_MOST_PATHS = 32
_MOST_RAISES = 512


@dataclass
class Raise:
    message: str
    location: Location


@dataclass
class Fork:
    # Its one result is the condition.
    probe: TracedGraph
    location: Location
    if_true: "Tree"
    if_false: "Tree"


Tree = Trace | Raise | Fork


def find_graphs(tree: Tree) -> Iterator[TracedGraph]:
    if isinstance(tree, Fork):
        yield from (*find_graphs(tree.if_true), *find_graphs(tree.if_false), tree.probe)
    elif isinstance(tree, Trace):
        yield tree


def find_traces(tree: Tree) -> list[Trace]:
    return [graph for graph in find_graphs(tree) if isinstance(graph, Trace)]


@dataclass
class Paths:
    tree: Tree
    # The sizes at which the tree holds.
    region: Region

    @property
    def traces(self) -> list[Trace]:
        return find_traces(self.tree)


class ReadsValues(Exception):
    """The method's Python code reads a tensor's value, and was not to."""


def trace_paths(
    module: torch.nn.Module, call: FlatCall, sizes: SymbolicSizes, *, may_read: bool
) -> Paths:
    paths = _Search(module, call, sizes, may_read).run()
    if _find_misfit(paths.tree):
        # The call has learnt meanwhile which numbers among its results vary.
        paths = _Search(module, call, sizes, may_read).run()
    if fork := _find_misfit(paths.tree):
        message = (
            "the method's results differ in rank, dtype or structure between the two sides of this "
            "branch on a tensor's value; return the same kinds of results from both"
        )
        raise Error(fork.location.error(message))
    return paths


def _find_misfit(tree: Tree) -> Fork | None:
    """An innermost fork whose sides cannot be the results of one function."""
    if not isinstance(tree, Fork):
        return None
    if inner := _find_misfit(tree.if_true) or _find_misfit(tree.if_false):
        return inner
    traces = find_traces(tree)
    return tree if traces and traces[0].outline() != traces[-1].outline() else None


class _Search:
    def __init__(
        self, module: torch.nn.Module, call: FlatCall, sizes: SymbolicSizes, may_read: bool
    ) -> None:
        self._module, self._call, self._sizes = module, call, sizes
        self._may_read, self._in_ops = may_read, False
        self._regions: list[Region] = []
        self._paths, self._raises = 0, list[Error]()

    def run(self) -> Paths:
        try:
            tree = self._explore([])
        except _AskedInOp:
            self._in_ops, self._paths, self._raises = True, 0, []
            tree = self._explore([])
        if not find_traces(tree):
            raise self._raises[0]
        guards = {g.condition: g for region in reversed(self._regions) for g in region.guards}
        return Paths(tree, Region(self._regions[0].box, list(guards.values())))

    def _explore(self, answers: list[bool]) -> Tree:
        """All the paths that start with these answers."""
        decisions = Decisions(answers, in_ops=self._in_ops)
        tree: Tree = self._follow(decisions)
        for index in reversed(range(len(answers), len(decisions.made))):
            before = [decision.answer for decision in decisions.made[:index]]
            tree = self._join(before, decisions.made[index], self._explore([*before, True]), tree)
        return tree

    def _follow(self, decisions: Decisions) -> Trace | Raise:
        end: Trace | Raise
        try:
            with silencing_failed_ops():
                end = trace_call(self._module, self._call, self._sizes, decisions)
            self._paths += 1
        except NeedsTypes:
            raise
        except Error as error:
            end = self._accept(error, decisions)
            self._raises.append(error)
        self._check_may_read(decisions)
        self._regions.append(self._sizes.find_region())
        if self._paths > _MOST_PATHS or len(self._raises) > _MOST_RAISES:
            most = _MOST_PATHS if self._paths > _MOST_PATHS else _MOST_RAISES
            excess = f"takes more than {most} paths, depending on tensors' values"
            raise refuse_many(excess, _find_most_common(decisions.made))
        return end

    def _check_may_read(self, decisions: Decisions) -> None:
        if (decisions.made or decisions.has_read_a_number) and not self._may_read:
            raise ReadsValues

    def _accept(self, error: Error, decisions: Decisions) -> Raise:
        """Raises again, unless the error is the module's own answer to values of some kind."""
        self._check_may_read(decisions)
        if self._may_read and decisions.has_declined_an_op and needs_a_value(error):
            raise _AskedInOp from None
        if not decisions.made:
            raise error
        raised = decisions.raised and describe_if_eager_raises(decisions.raised)
        if raised and isinstance(error, ModuleFailure):
            return Raise(*raised)
        last = decisions.made[-1]
        place = f"{last.location.file}:{last.location.line}: " if last.location.file else ""
        note = f"{place}note: on a path where a test of values on this line gives {last.answer}"
        raise type(error)(f"{error}\n{note}") from error.__cause__

    def _join(self, before: list[bool], decision: Decision, if_true: Tree, if_false: Tree) -> Tree:
        for side, other in (if_true, if_false), (if_false, if_true):
            if isinstance(side, Raise) and not decision.is_assumed and find_traces(other):
                for graph in find_graphs(other):
                    reword_markers(graph.graph, len(before), side.message)
                return other
        decisions = Decisions(before, stops=True, in_ops=self._in_ops)
        probe = trace_probe(self._module, self._call, self._sizes, decisions)
        self._regions.append(self._sizes.find_region())
        return Fork(probe, decision.location, if_true, if_false)


class _AskedInOp(Exception):
    """An op cannot be traced unless it knows more of a size that comes from data."""


def _find_most_common(decisions: Sequence[Decision]) -> Location:
    """A loop's test comes again and again."""
    locations = [decision.location for decision in decisions]
    return max(reversed(locations), key=locations.count)

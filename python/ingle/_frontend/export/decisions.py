"""Takes one path through Python code that branches on tensors' values.

A decision is a test whose outcome only a run can know. Each gets its answer from a list, and leaves
a marker in the graph: an assertion that the test comes out that way.
"""

import contextlib
import dis
import itertools
import sys
import traceback
import types
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.fx import Graph

from ingle._errors import Error
from ingle._frontend.compat import internal_ops
from ingle._frontend.compat.patches.texts import spelling_values
from ingle._frontend.compat.patches.values import (
    deciding_conditions,
    mending_values,
    reading_tensors,
)
from ingle._frontend.compat.recording import Recording
from ingle._frontend.compat.symbols import ShapeEnvironment, assume, expression_of
from ingle._frontend.compat.tensors import DisableTorchFunction, untraced
from ingle._frontend.effects.mutable_objects import SYMBOLIC
from ingle._frontend.effects.watch import MACHINERY, unwatched
from ingle._frontend.export.recorded_values import RecordedValues
from ingle._frontend.locations import Location, location_of_caller

# On one path, checks included. It ends a loop that the answers would keep going.
_MOST_DECISIONS = 256
_PACKAGE_FOLDER = f"{Path(__file__).parents[2]}/"
# A marker's message, until the exception of the other side replaces it.
_MARKER = "a test of values came out otherwise when it was repeated; it is number "

# A file and a line.
Site = tuple[str, int]


@dataclass(frozen=True)
class Decision:
    answer: bool
    location: Location
    # Whether PyTorch was told the answer. It may then rely on it anywhere in the graph, even
    # before the test.
    is_assumed: bool


class _Stop(BaseException):
    """Leaves the module's code. It must not catch this."""


class Decisions:
    """Those of one call. The first get `answers`, and the rest False.

    If it `stops`, the call instead ends at the next decision, and returns that one's condition.
    PyTorch's own tests inside an op count only with `in_ops`, since many have a way to go on.
    """

    def __init__(
        self, answers: Sequence[bool] = (), *, stops: bool = False, in_ops: bool = False
    ) -> None:
        self._answers, self._stops, self._in_ops = answers, stops, in_ops
        self.made: list[Decision] = []
        # What each `bool(tensor)` gave. None if the path also depends on another kind of test.
        self.truths: list[tuple[Site, bool]] | None = []
        # What the module's call raised.
        self.raised: Exception | None = None
        self.has_declined_an_op = False
        # Whether it has taken a number from a tensor that is not known to be constant.
        self.has_read_a_number = False
        self._known: dict[Hashable, int] = {}
        self._stopped_at: tuple[torch.Tensor | torch.SymBool, Location] | None = None

    def run(
        self, call: Callable[..., Sequence[torch.Tensor]], *args: Any
    ) -> Sequence[torch.Tensor]:
        """Export must be tracing."""
        self._recording = Recording()
        self._values = RecordedValues(self._recording)
        with contextlib.suppress(_Stop):
            try:
                with (
                    mending_values(),
                    spelling_values(MACHINERY),
                    reading_tensors(self._read_item, self._read_truth),
                    deciding_conditions(lambda test: unwatched(self._decide_symbols, test)),
                ):
                    outputs = call(*args)
            except Exception as error:
                self.raised = error
                raise
            except SystemExit as leaving:
                self.raised = RuntimeError(f"the module calls exit({leaving.code!r})")
                raise self.raised.with_traceback(leaving.__traceback__) from None
            if not self._stops:
                return outputs
            raise self._refuse_running_on()
        assert self._stopped_at
        return [_as_tensor(self._stopped_at[0]).clone()]

    def _refuse_running_on(self) -> Error:
        if not self._stopped_at:
            return Error("the module's Python code takes another path each time that it is called")
        message = (
            "cannot compile a branch on a tensor's value under an `except` that catches "
            "everything; write `except Exception`"
        )
        return Error(self._stopped_at[1].error(message))

    def _read_item(self, original: Any, tensor: torch.Tensor) -> Any:
        if torch.compiler.is_dynamo_compiling():
            return original(tensor)
        value = unwatched(self._read_constant, tensor)
        # A bool that only a run knows is neither of Python's two.
        if value is None and tensor.dtype == torch.bool and _caller_has_is_true():
            value = unwatched(self._decide_flag, tensor)
        number = original(tensor) if value is None else value
        self.has_read_a_number |= isinstance(number, SYMBOLIC)
        return number

    def _decide_flag(self, tensor: torch.Tensor) -> bool | None:
        if not self._recording.find_node(tensor):
            return None
        self.truths = None
        return self._decide_tensor(tensor)

    def _read_constant(self, tensor: torch.Tensor) -> Any:
        node = self._recording.find_node(tensor)
        if not node or (value := self._values.compute(node)) is None:
            return None
        with untraced():
            return value.item()

    def _read_truth(self, original: Any, tensor: torch.Tensor) -> bool:
        if torch.compiler.is_dynamo_compiling() or not self._recording.find_node(tensor):
            return bool(original(tensor))
        answer: bool = unwatched(self._decide_tensor, tensor)
        if self.truths is not None:
            self.truths.append((find_site(), answer))
        return answer

    def _decide_tensor(self, tensor: torch.Tensor) -> bool:
        assume(tensor.numel() == 1, lambda: "only a tensor of one element is true or false")
        if (value := self._read_constant(tensor)) is not None:
            return bool(value)
        with DisableTorchFunction():
            return self._decide(tensor if tensor.dtype == torch.bool else tensor != 0, False)

    def _decide_symbols(self, condition: torch.SymBool) -> bool | None:
        is_in_op = not self._recording.is_on()
        if is_in_op and not (_is_about_ints(condition) and self._recording.can_compute(condition)):
            return None
        if is_in_op and not self._in_ops:
            self.has_declined_an_op = True
            return None
        self.truths = None
        is_assumed = is_in_op or (_is_about_ints(condition) and not _is_flag(condition))
        with DisableTorchFunction():
            answer = self._decide(condition if is_in_op else _as_tensor(condition), is_assumed)
        if is_assumed:
            assume(condition if answer else torch.sym_not(condition))
        return answer

    def _decide(self, condition: torch.Tensor | torch.SymBool, is_assumed: bool) -> bool:
        """An op cannot record others while it runs, so its condition stays symbolic."""
        index = len(self.made)
        if isinstance(condition, torch.Tensor) and (node := self._recording.find_node(condition)):
            index = self._known.setdefault(self._values.identify(node), index)
        if index == len(self.made):
            self._add(condition, is_assumed)
        answer = self.made[index].answer
        if isinstance(condition, torch.Tensor):
            holds = condition if answer else condition.logical_not()
            internal_ops.assert_async.msg(holds, f"{_MARKER}{index}")
        return answer

    def _add(self, condition: torch.Tensor | torch.SymBool, is_assumed: bool) -> None:
        index, location = len(self.made), location_of_caller()
        if index == len(self._answers) and self._stops:
            if isinstance(condition, torch.SymBool):
                self._recording.abandon_op(condition)
            self._stopped_at = self._stopped_at or (condition, location)
            raise _Stop
        if index == _MOST_DECISIONS:
            raise refuse_many(f"makes more than {index} tests of tensors' values", location)
        answer = index < len(self._answers) and self._answers[index]
        self.made.append(Decision(answer, location, is_assumed))


def _as_tensor(condition: Any) -> torch.Tensor:
    if isinstance(condition, torch.Tensor):
        return condition
    return torch.scalar_tensor(condition, dtype=torch.bool)


def _is_about_ints(condition: torch.SymBool) -> bool:
    """PyTorch knows no NaN, so it must draw no conclusions about floats."""
    return all(symbol.is_integer for symbol in expression_of(condition).free_symbols)


def _is_flag(condition: torch.SymBool) -> bool:
    """Whether it is the `item()` of a bool, of which PyTorch has no use for the value."""
    bounds = ShapeEnvironment(condition).find_bounds
    return all(bounds(symbol) == (0, 1) for symbol in expression_of(condition).free_symbols)


def refuse_many(excess: str, location: Location) -> Error:
    return Error(
        f"{location.error(f'the module {excess}; this line has one of its branches')}\n"
        "note: write a loop whose length comes from data with torch.while_loop, and a branch that "
        "comes many times with torch.where or torch.cond; or compile torch.jit.script(module)"
    )


def _caller_has_is_true() -> bool:
    """Whether any of the module's functions that are running has `is True` or `is False`."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    in_call = itertools.takewhile(lambda frame: frame.f_code is not Decisions.run.__code__, frames)
    codes = (f.f_code for f in in_call if not f.f_code.co_filename.startswith(MACHINERY))
    return any(
        second.opname == "IS_OP" and type(first.argval) is bool
        for code in codes
        for first, second in itertools.pairwise(dis.get_instructions(code))
    )


def find_site() -> Site:
    """The innermost line that is running outside Ingle."""
    frame: types.FrameType | None = sys._getframe(1)
    while frame and frame.f_code.co_filename.startswith(_PACKAGE_FOLDER):
        frame = frame.f_back
    return (frame.f_code.co_filename, frame.f_lineno) if frame else ("", 0)


def is_marker(op: object, args: Sequence[Any]) -> bool:
    return op is internal_ops.assert_async.msg and args[1].startswith(_MARKER)


def reword_markers(graph: Graph, index: int, message: str) -> None:
    """Gives the markers of one decision another message."""
    for node in graph.find_nodes(op="call_function", target=internal_ops.assert_async.msg):
        if node.args[1] == f"{_MARKER}{index}":
            node.update_arg(1, message)

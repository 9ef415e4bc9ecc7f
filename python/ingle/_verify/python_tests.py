"""Notes the places at which the Python code of a call chooses what to do.

An eager call has plain ints for sizes, so it leaves no guards. But if it makes only tests that a
traced call makes too, it has no test of a size that the trace has missed.
"""

import contextlib
import dis
import functools
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

from ingle._frontend.effects.watch import MACHINERY, is_standard
from ingle._verify.trusted_libraries import is_trusted

# A function, and an offset in its bytecode.
Test = tuple[types.CodeType, int]


class PythonTests:
    def __init__(self) -> None:
        self.made: set[Test] = set()

    @contextlib.contextmanager
    def noting(self) -> Iterator[None]:
        # Python 3.12 reports opcodes only if some frame has asked for them beforehand.
        sys._getframe().f_trace_opcodes = True
        earlier = sys.gettrace()
        sys.settrace(self._enter)
        try:
            yield
        finally:
            sys.settrace(earlier)

    def _enter(self, frame: types.FrameType, event: str, argument: Any) -> Any:
        code = frame.f_code
        if code.co_filename.startswith(MACHINERY) or is_standard(code) or is_trusted(frame):
            return None
        if not (offsets := _find_tests(code)):
            return None

        def step(frame: types.FrameType, event: str, argument: Any) -> Any:
            if frame.f_lasti in offsets:
                self.made.add((code, frame.f_lasti))
            return step

        frame.f_trace_lines, frame.f_trace_opcodes = False, True
        return step


def unnoted(function: Callable[..., Any], /, *args: Any) -> Any:
    """Calls Ingle's own code, which would be much slower if each of its calls were seen."""
    earlier = sys.gettrace()
    sys.settrace(None)
    try:
        return function(*args)
    finally:
        sys.settrace(earlier)


@functools.lru_cache(maxsize=1024)
def _find_tests(code: types.CodeType) -> frozenset[int]:
    """All but the tests for `None`, which no size can decide."""
    offsets, start = set(), None
    for step in dis.get_instructions(code):
        # An instruction is reported at its first prefix.
        start = step.offset if start is None else start
        if step.opname == "EXTENDED_ARG":
            continue
        is_branch = "_IF_" in step.opname and not step.opname.endswith("NONE")
        is_choice = step.opname == "LOAD_GLOBAL" and step.argval in ("min", "max")
        if is_branch or is_choice or step.opname == "FOR_ITER":
            offsets.add(start)
        start = None
    return frozenset(offsets)

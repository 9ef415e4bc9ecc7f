"""Lets a number that only a run knows appear in a message, but not in a text that decides anything.

Its text is a stand-in, so `f"head{int(t)}" in self.heads` would be false in every call.
"""

import contextlib
import dis
import functools
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

import torch

from ingle._frontend.compat.patches.replacing import patch_for_this_thread
from ingle._frontend.compat.symbols import hint_of, python_type_of
from ingle._frontend.compat.tensors import FakeTensor

# What a text shows for a value that only a run knows.
UNKNOWN = "?"

_SYMBOLS = (torch.SymInt, torch.SymFloat, torch.SymBool)
_TESTS = ("COMPARE_OP", "CONTAINS_OP", "BINARY_SUBSCR")
_LOOKUPS = ("get", "getattr", "hasattr", "get_submodule", "startswith", "endswith")


@contextlib.contextmanager
def spelling_values(library_folders: tuple[str, ...]) -> Iterator[None]:
    """Code in these folders is taken to spell numbers for messages alone."""

    def spell(builtin: Callable[..., str], original: Any, value: Any, *spec: str) -> Any:
        if value.dim() if isinstance(value, FakeTensor) else hint_of(value) is not None:
            return original(value, *spec)
        # The frame in between is that of `for_this_thread`.
        frame = sys._getframe(2)
        if frame.f_code.co_filename.startswith(library_folders) or not _is_examined(frame):
            return UNKNOWN if any(spec) else original(value, *spec)
        number = value.item() if isinstance(value, FakeTensor) else value
        # Unless the tensor is constant, this fails as all does that needs a plain number.
        plain = python_type_of(number)(number) if isinstance(number, _SYMBOLS) else number
        return builtin(plain, *spec)

    with contextlib.ExitStack() as stack:
        for kinds, builtin in ((FakeTensor, *_SYMBOLS), format), (_SYMBOLS, repr):
            for kind in kinds:
                name, replacement = f"__{builtin.__name__}__", functools.partial(spell, builtin)
                stack.enter_context(patch_for_this_thread(kind, name, replacement))
        yield


def _is_examined(frame: types.FrameType) -> bool:
    """Whether the function compares or looks up the text, in place or through one variable."""
    steps = list(dis.get_instructions(frame.f_code))
    running = next(step for step in reversed(steps) if step.offset <= frame.f_lasti)
    last = max(i for i, step in enumerate(steps) if step is running or _computes(step, running))
    uses = [running]
    if (store := steps[last + 1]).opname == "STORE_FAST":
        uses += (s for s in steps if s.opname.startswith("LOAD_FAST") and s.argval == store.argval)
    names = (s for s in steps if s.opname.startswith("LOAD_") and s.argval in _LOOKUPS)
    lookups = {_span(name)[0] for name in names}
    return any(
        step.opname in _TESTS or (step.opname == "CALL" and _span(step)[0] in lookups)
        for step in steps
        if any(_computes(step, use) for use in uses)
    )


def _span(step: dis.Instruction) -> tuple[tuple[int, int], tuple[int, int]]:
    line, end_line, column, end_column = (n or 0 for n in step.positions or (0, 0, 0, 0))
    return (line, column), (end_line, end_column)


def _computes(step: dis.Instruction, part: dis.Instruction) -> bool:
    """Whether `step` is an operator, a call or an f-string whose source has `part` in it."""
    (start, end), (part_start, part_end) = _span(step), _span(part)
    is_operator = step.opname in (*_TESTS, "BINARY_OP", "BUILD_STRING", "CALL")
    return is_operator and step.offset > part.offset and start <= part_start < part_end <= end

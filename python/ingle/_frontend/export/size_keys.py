"""Lets a size that varies be the key of a cache, as in `self.masks[height, width]`.

A lookup that finds its key compares the two, which leaves a guard. One that misses compares
nothing, and so the trace would claim to miss at all sizes.
"""

import dis
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch

from ingle._frontend.compat.symbols import expression_of
from ingle._frontend.effects.watch import MACHINERY, unwatched

_LITERALS = ("BUILD_MAP", "BUILD_CONST_KEY_MAP", "BUILD_SET")
_TABLES = (dict, set, frozenset)


class SizeKeys:
    def __init__(self) -> None:
        self._hashed: list[torch.SymInt] = []

    def note(self, size: torch.SymInt, frame: types.FrameType) -> None:
        """Guards on whether the size is in the keys of any table that the running code names."""
        if not frame.f_code.co_filename.startswith(MACHINERY):
            self._hashed.append(size)
            for number in unwatched(_find_keys, frame):
                bool(size == number)

    def fix_others(self, *finders: Callable[[], list[Any]]) -> None:
        """A size that did not become a key was looked up in a table that may be out of sight."""
        new_keys = (key for find_new_keys in finders if self._hashed for key in find_new_keys())
        cached = {expression_of(size) for size in _find_numbers(new_keys, torch.SymInt)}
        for size in self._hashed:
            if expression_of(size) not in cached:
                size.__index__()


def _find_keys(frame: types.FrameType) -> list[int]:
    code = frame.f_code
    named = [*frame.f_locals.values(), *map(frame.f_globals.get, code.co_names), *code.co_consts]
    # As in `self.config.table`.
    for _ in range(2):
        owners = {id(o): o for item in named for o in (item, *type(item).__mro__)}
        scopes = [getattr(owner, "__dict__", {}) for owner in owners.values()]
        named += [scope[name] for scope in scopes for name in code.co_names if name in scope]
    keys = [key for table in named if isinstance(table, _TABLES) for key in table]
    if any(step.opname in _LITERALS and step.arg for step in dis.get_instructions(code)):
        keys += code.co_consts
    return sorted(set(_find_numbers(keys, int)))


def _find_numbers(keys: Iterable[Any], kind: type) -> Iterator[Any]:
    for key in keys:
        if type(key) is kind:
            yield key
        elif isinstance(key, tuple):
            yield from _find_numbers(key, kind)

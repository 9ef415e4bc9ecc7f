"""Tells the changes that the compiling thread made from those of other threads."""

import collections
import contextlib
import dis
import re
import threading
import time
import types
from typing import Any

import torch

from ingle._frontend.compat.modules import find_tables, is_dict_of_module
from ingle._frontend.compat.tensors import FakeTensor, untraced, weak_storage
from ingle._frontend.effects.mutable_objects import (
    AttributesPart,
    CellPart,
    Part,
)
from ingle._progress import PROGRESS_THREAD

# Code that has one of these may write an attribute that it does not name.
_INDIRECT = frozenset(("setattr", "delattr", "__setattr__", "__dict__", "vars", "globals"))
_MUTATORS = {
    *("add", "append", "appendleft", "extend", "extendleft", "insert", "setdefault", "update"),
    *("clear", "discard", "pop", "popitem", "popleft", "remove", "__setitem__", "__delitem__"),
    *("move_to_end", "reverse", "rotate", "sort"),
    *("difference_update", "intersection_update", "symmetric_difference_update"),
}
_CONTAINERS = (list, dict, set, collections.deque)


class Activity:
    """What this thread has run, as far as it was told, since the object was made."""

    def __init__(self) -> None:
        self._clocks = _read_other_threads_clocks()
        self.codes: list[types.CodeType] = []
        self._results: set[object] = set()
        # The id of a layer's `__dict__`, and a name.
        self._assigned: set[tuple[int, str]] = set()
        # The ids of those that it drew from.
        self.generators: set[int] = set()
        # By a container's id: where each call put an item, or None if it was not an append.
        self._mutations: dict[int, list[int | None]] = collections.defaultdict(list)

    def others_ran(self) -> bool:
        return _read_other_threads_clocks() != self._clocks

    def note_method(self, owner: object, name: str) -> None:
        """Notes a call of a built-in method."""
        if name in _MUTATORS and isinstance(owner, _CONTAINERS):
            is_append = name == "append" and isinstance(owner, list)
            self._mutations[id(owner)].append(len(owner) if is_append else None)

    def note_result(self, tensor: torch.Tensor) -> None:
        if tensor.layout == torch.strided:
            self._results.add(weak_storage(tensor))

    def has_made(self, value: Any) -> bool:
        """Whether a tensor or a symbol comes from this thread's trace, or from its eager calls."""
        if isinstance(value, FakeTensor) or not isinstance(value, torch.Tensor):
            return True
        with untraced():
            is_dense = value.layout == torch.strided
            return is_dense and weak_storage(value) in self._results

    def note_assignment(self, layer: object, name: str) -> None:
        self._assigned.add((id(vars(layer)), name))

    def note_registration(self, layer: object) -> None:
        """Notes that a layer has got a hook, a tensor or a child."""
        for table in find_tables(layer):
            self._mutations[id(table)].append(None)

    def find_appended(self, container: object) -> list[int] | None:
        """The indices of the items that this thread added, if it changed a list in no other way."""
        mutations = self._mutations.get(id(container), [None])
        return None if None in mutations else [i for i in mutations if i is not None]

    def may_have_read(self, path: str) -> bool:
        return bool(self.count_readers(path))

    def count_readers(self, path: str, among: set[types.CodeType] | None = None) -> int:
        """How many functions that ran have the last name in a path such as `layers.0.table[2]`."""
        name = ["", *re.findall(r"\w+", re.sub(r"\[.*?\]", "", path))][-1]
        return sum(
            name in (*code.co_names, *code.co_freevars, *code.co_consts) or name.startswith("__")
            for code in set(self.codes)
            if among is None or code in among
        )

    def may_have_changed(self, part: Part, key: Any) -> bool:
        if id(part.target) in self._mutations or id(part.target) in self.generators:
            return True
        if isinstance(part, AttributesPart | CellPart):
            name = part.path if isinstance(part, CellPart) else key
            # Each `setattr` of a layer has been noted.
            indirect = _INDIRECT - {"setattr"} if is_dict_of_module(part.saved) else _INDIRECT
            return (id(part.target), name) in self._assigned or any(
                name in _find_stores(code) or indirect.intersection(code.co_names)
                for code in self.codes
            )
        if not self.may_have_read(part.path):
            return False
        return not isinstance(part.target, _CONTAINERS) or any(map(_writes_items, self.codes))


def _read_other_threads_clocks() -> dict[int, int]:
    clocks = {}
    for thread in threading.enumerate():
        is_ours = thread is threading.current_thread() or thread.name == PROGRESS_THREAD
        if not is_ours and thread.native_id:
            # Linux's id for a thread's CPU clock. Python's function for it crashes if it has ended.
            with contextlib.suppress(OSError):
                clocks[thread.native_id] = time.clock_gettime_ns(~thread.native_id << 3 | 6)
    return clocks


def _find_stores(code: types.CodeType) -> set[str]:
    stores = re.compile("(STORE|DELETE)_(ATTR|GLOBAL|DEREF)")
    return {step.argval for step in dis.get_instructions(code) if stores.match(step.opname)}


def _writes_items(code: types.CodeType) -> bool:
    return "heapq" in code.co_names or any(
        step.opname in ("STORE_SUBSCR", "DELETE_SUBSCR", "STORE_SLICE")
        or (step.opname == "BINARY_OP" and step.argrepr.endswith("="))
        for step in dis.get_instructions(code)
    )

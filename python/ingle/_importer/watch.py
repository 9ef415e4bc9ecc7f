"""Watches the Python code that a call runs, in the user's files and in installed packages alike.

A graph cannot show that the code read a clock, filled a cache or caught an error.
"""

import contextlib
import datetime
import logging
import random
import sys
import sysconfig
import time
import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from ingle._importer.places import TORCH_FOLDER, place_of_caller
from ingle._importer.snapshot import Snapshot
from ingle._importer.snapshot.activity import Activity
from ingle._importer.snapshot.parts import RandomPart
from ingle._importer.text import Place

MACHINERY = (TORCH_FOLDER, f"{Path(__file__).parents[1]}/")
_STANDARD = (f"{sysconfig.get_path('stdlib')}/", "<frozen")
# What these read never comes back to their callers.
BOOKKEEPING = (f"{Path(logging.__file__).parent}/", "<frozen importlib")

_COUNTERS = ("time", "monotonic", "perf_counter", "process_time", "thread_time", "clock_gettime")
_CLOCKS = {
    *(getattr(time, name + unit) for name in _COUNTERS for unit in ("", "_ns")),
    *(time.localtime, time.gmtime, time.ctime, time.asctime, time.strftime),
}
_ENTROPY = ("urandom", "getrandom", "generate_time_safe")
_SET_ATTRIBUTE = torch.nn.Module.__setattr__.__code__
_TODAY = ("now", "utcnow", "today")


@dataclass
class Reading:
    """Where code read a clock or the system's entropy, and what held the function there."""

    name: str
    place: Place
    scopes: list[dict[str, Any]] = field(default_factory=list)


@dataclass
class Influences:
    """What a call read that will be another value in the next."""

    # By a function of `time` or `os`, or by a class of `datetime`.
    readings: dict[Any, Reading] = field(default_factory=dict)
    generators: list[RandomPart] = field(default_factory=list)
    # The names of other values that it, or another thread, changed.
    counters: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.readings or self.generators or self.counters)


class Watch:
    def __init__(self, activity: Activity) -> None:
        self._activity = activity
        self._codes: dict[int, types.CodeType] = {}
        self._constants: set[int] = set()
        self._variables = Snapshot({}, activity=activity)
        self.influences = Influences()

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        earlier: Any = sys.getprofile()
        sys.setprofile(self)
        try:
            yield
        finally:
            sys.setprofile(earlier if callable(earlier) else None)
            if earlier is not None and not callable(earlier):  # cProfile, before Python 3.12.
                earlier.enable()

    def finish(self) -> None:
        """Takes traced tensors out of the caches of packages, and rewinds generators."""
        self.influences.generators = self._variables.find_used_generators()
        self.influences.counters = self._variables.find_counters()
        self._variables.restore_caches_and_generators()

    def __call__(self, frame: types.FrameType, event: str, function: Any) -> None:
        if event == "call":
            if frame.f_code is _SET_ATTRIBUTE:
                self._activity.note_assignment(frame.f_locals["self"], frame.f_locals["name"])
            elif id(frame.f_code) not in self._codes:
                self._enter(frame)
        elif event == "c_call" and not frame.f_code.co_filename.startswith(MACHINERY):
            owner, name = function.__self__, function.__name__
            if isinstance(owner, types.ModuleType):
                if function in _CLOCKS or name in _ENTROPY:
                    self._note_reading(function, f"{owner.__name__}.{name}", frame)
            elif name in _TODAY and isinstance(owner, type) and issubclass(owner, datetime.date):
                self._note_reading(owner, f"{owner.__name__}.{name}", frame)
            elif isinstance(owner, random.Random) and name == "seed":
                self._note_reading(random.Random.seed, "random.seed", frame)
            elif isinstance(owner, random.Random):
                self._activity.generators.add(id(owner))
                self._variables.add_alone("random.Random", owner)
            else:
                self._activity.note_method(owner, name)

    def _enter(self, frame: types.FrameType) -> None:
        code = self._codes[id(frame.f_code)] = frame.f_code
        file = code.co_filename
        is_standard = file.startswith(_STANDARD) and "-packages/" not in file
        if not (is_standard or file.startswith(MACHINERY) or _is_bookkeeping(frame)):
            self._activity.codes.append(code)
            self._constants.update(map(id, code.co_consts))
            # A closure that this call made holds nothing that outlives the call.
            self._variables.add_variables(frame, with_closure=id(code) not in self._constants)

    def _note_reading(self, source: Any, name: str, frame: types.FrameType) -> None:
        if _is_bookkeeping(frame):
            return
        readings = self.influences.readings
        if source not in readings:
            readings[source] = Reading(name, place_of_caller())
        # As in `timeit.default_timer()`.
        named = map(frame.f_globals.get, frame.f_code.co_names)
        readings[source].scopes += [
            *(vars(item) for item in named if type(item) is types.ModuleType),
            frame.f_globals,
            getattr(frame.f_locals.get("self"), "__dict__", {}),
        ]


def _is_bookkeeping(frame: types.FrameType | None) -> bool:
    while frame and not frame.f_code.co_filename.startswith(MACHINERY):
        if frame.f_code.co_filename.startswith(BOOKKEEPING):
            return True
        frame = frame.f_back
    return False


def unwatched(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Calls PyTorch's own code, which would be much slower if each of its calls were seen."""
    watch = sys.getprofile()
    if not isinstance(watch, Watch):
        return function(*args, **kwargs)
    sys.setprofile(None)
    try:
        return function(*args, **kwargs)
    finally:
        sys.setprofile(watch)

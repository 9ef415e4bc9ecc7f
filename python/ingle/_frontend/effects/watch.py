"""Watches the Python code that a call runs, in the user's files and in installed packages alike.

A graph cannot show that the code read a clock, filled a cache or caught an error.
"""

import contextlib
import datetime
import functools
import logging
import random
import sys
import sysconfig
import time
import traceback
import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ingle._frontend.effects.mutable_objects import RandomPart
from ingle._frontend.effects.snapshot import Snapshot
from ingle._frontend.effects.thread_activity import Activity
from ingle._frontend.locations import TORCH_FOLDER, Location, location_of_caller, location_of_frames

MACHINERY = (TORCH_FOLDER, f"{Path(__file__).parents[2]}/")
_STANDARD = (f"{sysconfig.get_path('stdlib')}/", "<frozen")
# What these read never comes back to their callers.
BOOKKEEPING = (f"{Path(logging.__file__).parent}/", "<frozen importlib")

_COUNTERS = ("time", "monotonic", "perf_counter", "process_time", "thread_time", "clock_gettime")
TIMERS = {getattr(time, name + unit) for name in _COUNTERS for unit in ("", "_ns")}
_CLOCKS = {*TIMERS, time.localtime, time.gmtime, time.ctime, time.asctime, time.strftime}
_ENTROPY = ("urandom", "getrandom", "generate_time_safe")
_SEEDING = ("manual_seed", "set_rng_state", "set_state")
_SET_ATTRIBUTE = torch.nn.Module.__setattr__.__code__
# These change the tables of a layer, and are not watched since they are PyTorch's.
_REGISTRATIONS = {
    id(method.__code__)
    for name, method in vars(torch.nn.Module).items()
    if name.startswith(("register_", "add_module"))
}
TODAY = ("now", "utcnow", "today")
DATETIME64 = np.datetime64


@dataclass
class Reading:
    """Where code read a clock or the system's entropy, and what held the function there."""

    name: str
    location: Location
    scopes: list[dict[str, Any]] = field(default_factory=list)
    # The code that led there, whose functions may hold it in a closure or a default.
    codes: set[types.CodeType] = field(default_factory=set)
    partials: list[functools.partial[Any]] = field(default_factory=list)


@dataclass
class Influences:
    """What a call read that will be another value in the next."""

    # By a function of `time` or `os`, or by a class of dates.
    readings: dict[Any, Reading] = field(default_factory=dict)
    generators: list[RandomPart] = field(default_factory=list)
    # The names of other values that it, or another thread, changed.
    counters: list[str] = field(default_factory=list)
    # Where it seeded or rewound PyTorch's own generator. That matters only if the model draws.
    seeding: Location | None = None

    def __bool__(self) -> bool:
        return bool(self.readings or self.generators or self.counters)


class Watch:
    def __init__(
        self, activity: Activity, prepare: Callable[[types.FrameType], None] = lambda frame: None
    ) -> None:
        """`prepare` gets the first frame of each piece of watched code, before that runs."""
        self._activity, self._prepare = activity, prepare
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
        self.note_partials(self._variables)

    def find_new_keys(self) -> list[Any]:
        return self._variables.find_new_keys()

    def note_partials(self, snapshot: Snapshot) -> None:
        """A profiler is not told of the call that a partial makes."""
        for partial in snapshot.find_objects(functools.partial).values():
            if isinstance(partial.func, types.BuiltinFunctionType) and (
                found := _find_source(partial.func)
            ):
                self._get_reading(*found).partials.append(partial)

    def __call__(self, frame: types.FrameType, event: str, function: Any) -> None:
        if event == "call":
            if frame.f_code is _SET_ATTRIBUTE:
                self._activity.note_assignment(frame.f_locals["self"], frame.f_locals["name"])
            elif id(frame.f_code) in _REGISTRATIONS:
                self._activity.note_registration(frame.f_locals["self"])
            elif id(frame.f_code) not in self._codes:
                self._enter(frame)
        elif event == "c_call" and not frame.f_code.co_filename.startswith(MACHINERY):
            owner, name = function.__self__, function.__name__
            if found := _find_source(function):
                self._note_reading(*found, frame)
            elif isinstance(owner, random.Random) and name == "seed":
                self._note_reading(random.Random.seed, "random.seed", frame)
            elif isinstance(owner, random.Random):
                self._activity.generators.add(id(owner))
                self._variables.add_alone("random.Random", owner)
            elif owner is torch.default_generator and name in _SEEDING:
                self._note_seeding()
            else:
                self._activity.note_method(owner, name)

    def _enter(self, frame: types.FrameType) -> None:
        code = self._codes[id(frame.f_code)] = frame.f_code
        file = code.co_filename
        if code.co_name in _SEEDING and file == torch.random.__file__:
            self._note_seeding()
        if not (is_standard(code) or file.startswith(MACHINERY) or _is_bookkeeping(frame)):
            self._prepare(frame)
            self._activity.codes.append(code)
            self._constants.update(map(id, code.co_consts))
            # A closure that this call made holds nothing that outlives the call.
            self._variables.add_variables(frame, with_closure=id(code) not in self._constants)
            if _may_read_numpys_clock(frame):
                self._note_reading(DATETIME64, "numpy.datetime64", frame)

    def _note_seeding(self) -> None:
        # `fork_rng` is called through contextlib.
        frames = traceback.extract_stack()
        frames[:] = (frame for frame in frames if frame.filename != contextlib.__file__)
        self.influences.seeding = self.influences.seeding or location_of_frames(frames)

    def _get_reading(self, source: Any, name: str) -> Reading:
        readings = self.influences.readings
        if source not in readings:
            readings[source] = Reading(name, location_of_caller())
        return readings[source]

    def _note_reading(self, source: Any, name: str, frame: types.FrameType) -> None:
        if _is_bookkeeping(frame):
            return
        reading = self._get_reading(source, name)
        reading.scopes += _find_scopes(frame)
        reading.codes.update(_find_callers(frame))


def is_standard(code: types.CodeType) -> bool:
    return code.co_filename.startswith(_STANDARD) and "-packages/" not in code.co_filename


def _find_source(function: Any) -> tuple[Any, str] | None:
    """If this built-in function reads a clock or entropy: its key in `readings`, and its name."""
    owner, name = function.__self__, function.__name__
    if isinstance(owner, types.ModuleType) and (function in _CLOCKS or name in _ENTROPY):
        return function, f"{owner.__name__}.{name}"
    if name in TODAY and isinstance(owner, type) and issubclass(owner, datetime.date):
        return owner, f"{owner.__name__}.{name}"
    return None


def _may_read_numpys_clock(frame: types.FrameType) -> bool:
    """A profiler is not told of a call of a class, such as `np.datetime64("now")`."""
    code = frame.f_code
    return any(type(item) is str and item in TODAY for item in code.co_consts) and any(
        scope.get(name) is DATETIME64 for scope in _find_scopes(frame) for name in code.co_names
    )


def _find_scopes(frame: types.FrameType) -> list[dict[str, Any]]:
    # As in `timeit.default_timer()`.
    named = map(frame.f_globals.get, frame.f_code.co_names)
    return [
        *(vars(item) for item in named if type(item) is types.ModuleType),
        frame.f_globals,
        getattr(frame.f_locals.get("self"), "__dict__", {}),
    ]


def _find_callers(frame: types.FrameType | None) -> Iterator[types.CodeType]:
    while frame and not frame.f_code.co_filename.startswith(MACHINERY):
        yield frame.f_code
        frame = frame.f_back


def _is_bookkeeping(frame: types.FrameType) -> bool:
    return any(code.co_filename.startswith(BOOKKEEPING) for code in _find_callers(frame))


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

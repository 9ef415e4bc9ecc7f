"""Refuses a method whose path depends on a clock, a generator or a counter.

Code may read one of these only to log it. So the method runs again with other times and other
numbers, and is refused if any of its calls of PyTorch changes.
"""

import contextlib
import datetime
import functools
import itertools
import os
import random
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from ingle._errors import Error
from ingle._importer.checks import list_names
from ingle._importer.patches import for_this_thread
from ingle._importer.snapshot.parts import RandomPart
from ingle._importer.watch import Influences
from ingle._verify.eager import Eager
from ingle._verify.trials import Trials

# The past, the far future, and then steps that change every field of a date.
_LEAP = ((397 * 24 + 3) * 60 + 7) * 60 + 11.37
_STARTS = (1.0, 4e9, *(1.7e9 + step * _LEAP for step in range(6)))
# From one reading to the next.
_TICKS = (1e-4, 4321.9)
# The words from which a Mersenne Twister makes its least number and its greatest.
_EXTREME_WORDS = (0, 0x12DD9BB3)


def check_influences(trials: Trials, eager: Eager) -> None:
    influences = trials.trace.notes.influences
    if not influences:
        return
    options, usual = trials.find_runnable(eager)
    if usual.has_failed:
        raise _refuse(trials)
    inputs = trials.make_inputs(**options, hollow=True)
    for trial in range(len(_STARTS)):
        with _vary(influences, trial):
            walk = trials.walk(eager, inputs)
        # A clock that is still read was out of reach, so the trial shows nothing.
        if any(map(_is_clock, walk.influences.readings.keys() & influences.readings.keys())):
            raise _refuse(trials)
        if not walk.has_failed and walk.path.digest() != usual.path.digest():
            raise _refuse(trials)


def _refuse(trials: Trials) -> Error:
    influences = trials.trace.notes.influences
    names = [reading.name for reading in influences.readings.values()]
    names += [part.path for part in influences.generators] + influences.counters
    place = next((reading.place for reading in influences.readings.values()), trials.trace.place)
    return Error(
        place.error(
            f"the module depends on a value that changes from call to call, and reads "
            f"{list_names(names)}; a graph would keep the value that it had while compiling, so "
            "pass the value in as a tensor"
        )
    )


def _is_clock(source: Any) -> bool:
    return isinstance(source, type) or getattr(source, "__self__", None) is time


@contextlib.contextmanager
def _vary(influences: Influences, trial: int) -> Iterator[None]:
    clock = itertools.count(_STARTS[trial], _TICKS[trial % 2]).__next__
    with contextlib.ExitStack() as undo:
        for source, reading in influences.readings.items():
            scopes = [vars(time), vars(os), vars(datetime), *reading.scopes]
            _replace(undo, scopes, source, _make_stand_in(source, clock, trial))
            # A time in the past must not make the module wait for the present.
            _replace(undo, scopes, time.sleep, for_this_thread(time.sleep, lambda *_: None))
        for part in influences.generators:
            # Otherwise it was not rewound, since another thread may be drawing from it.
            if not part.changes():
                undo.callback(part.restore)
                _reseed(part, trial)
        yield


def _replace(undo: contextlib.ExitStack, scopes: Iterable[Any], old: object, new: object) -> None:
    for scope in scopes:
        for name in [name for name, value in list(scope.items()) if value is old]:
            undo.callback(scope.__setitem__, name, old)
            scope[name] = new


def _make_stand_in(source: Any, clock: Callable[[], float], trial: int) -> Any:
    if isinstance(source, type):
        return _make_date_class(source, clock)
    extremes = iter([b"\0", b"\xff"][trial : trial + 1])

    def read(original: Any, *args: Any) -> Any:
        name = original.__name__
        if name == "urandom":
            return next(extremes, b"") * args[0] or original(*args)
        if name in ("localtime", "gmtime", "ctime"):
            return original(*(args or [clock()]))
        if name in ("strftime", "asctime"):
            has_time = len(args) > (name == "strftime")
            return original(*args) if has_time else original(*args, time.localtime(clock()))
        return int(clock() * 1e9) if name.endswith("_ns") else clock()

    return for_this_thread(source, read) if _is_clock(source) or source is os.urandom else source


def _make_date_class(original: Any, clock: Callable[[], float]) -> type:
    class Same(type):
        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, original)

    def read(_: Any, *args: Any, **kwargs: Any) -> Any:
        return original.fromtimestamp(clock(), *args, **kwargs)

    methods = {
        name: staticmethod(for_this_thread(getattr(original, name), read))
        for name in ("now", "utcnow", "today")
        if hasattr(original, name)
    }
    return Same(original.__name__, (original,), methods)


def _reseed(part: RandomPart, trial: int) -> None:
    generator, words = part.target, list(_draw_words(trial))
    if trial < len(_EXTREME_WORDS):
        # Only the first few, since a loop may draw until it gets another number.
        words[:64] = [_EXTREME_WORDS[trial]] * 64
    if isinstance(generator, random.Random):
        generator.setstate((3, (*words, 0), None))
    elif not isinstance(generator, np.random.RandomState):
        generator.state = type(generator)(trial).state
    elif generator.get_state(legacy=False)["bit_generator"] == "MT19937":
        generator.set_state(("MT19937", np.array(words, np.uint32), 0, 0, 0.0))
    else:
        generator.random(trial + 1)


@functools.cache
def _draw_words(seed: int) -> tuple[int, ...]:
    return tuple(random.Random(seed).getstate()[1][:-1])

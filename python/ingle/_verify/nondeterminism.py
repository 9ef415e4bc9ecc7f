"""Refuses a method whose path depends on a clock, a generator or a counter.

Code may read one of these only to log it. So the method runs again with other times and other
numbers, and is refused if any of its calls of PyTorch changes.

PyTorch's own generator is another matter: the model has one too, but only its caller can seed it.
"""

import contextlib
import functools
import itertools
import random
from collections.abc import Iterator, Sequence

import numpy as np

from ingle._errors import Error
from ingle._frontend.effects.mutable_objects import RandomPart
from ingle._frontend.effects.watch import TIMERS
from ingle._frontend.export.draws import has_draws
from ingle._frontend.export.trace import Trace
from ingle._frontend.module.checks import list_names
from ingle._verify.clocks import Clocks, is_clock
from ingle._verify.eager import Eager
from ingle._verify.trials import Trials

# The past, the far future, and then steps that change every field of a date.
_LEAP = ((397 * 24 + 3) * 60 + 7) * 60 + 11.37
_STARTS = (1.0, 4e9, *(1.7e9 + step * _LEAP for step in range(6)))
# From one reading to the next.
_TICKS = (1e-4, 4321.9)
# The words from which a Mersenne Twister makes its least number and its greatest.
_EXTREME_WORDS = (0, 0x12DD9BB3)
_EXTREME_BYTES = (b"\0", b"\xff")
_REPEATS, _TIMER_TRIALS = 4, 3


def check_seeding(traces: Sequence[Trace]) -> None:
    """Eager would repeat its random numbers in each call, and a graph would not."""
    location = next(filter(None, (trace.notes.influences.seeding for trace in traces)), None)
    if location and any(has_draws(trace.graph) for trace in traces):
        message = "the module seeds or rewinds PyTorch's generator, which a model cannot do"
        raise Error(
            f"{location.error(message)}\nnote: call seed() on the model before each call, or keep "
            "numbers that never change in a buffer"
        )


def check_influences(trials: Trials, eager: Eager) -> None:
    influences = trials.trace.notes.influences
    if not influences:
        return
    usual = trials.find_runnable(eager)
    if usual.has_failed:
        raise _refuse(trials)
    clocks = Clocks(influences.readings)
    # Most code that reads a clock only times itself, and each trial costs a call.
    only_timers = not (influences.generators or influences.counters) and all(
        source in TIMERS for source in influences.readings
    )
    for trial, start in enumerate(_STARTS[:_TIMER_TRIALS] if only_timers else _STARTS):
        times = itertools.count(start, _TICKS[trial % 2])
        entropy = _EXTREME_BYTES[trial : trial + 1]
        with clocks.showing(times, entropy), _reseeded(influences.generators, trial):
            walk = trials.walk(eager)
        # A clock that is still read was out of reach, so the trial shows nothing.
        if any(map(is_clock, walk.influences.readings.keys() & influences.readings.keys())):
            raise _refuse(trials)
        if not walk.has_failed and walk.path.digest() != usual.path.digest():
            raise _refuse(trials)


def check_repeats(trials: Trials, eager: Eager) -> None:
    """Finds a value that compiled code gave, which no watch sees, if it changes at once."""
    usual = trials.find_runnable(eager)
    for _ in range(0 if usual.has_failed else _REPEATS):
        if trials.walk(eager).path.digest() != usual.path.digest():
            raise _refuse(trials)


def _refuse(trials: Trials) -> Error:
    influences = trials.trace.notes.influences
    names = [reading.name for reading in influences.readings.values()]
    names += [part.path for part in influences.generators] + influences.counters
    locations = (reading.location for reading in influences.readings.values() if reading.codes)
    source = f", and reads {list_names(names)}" if names else ""
    return Error(
        next(locations, trials.trace.location).error(
            f"the module depends on a value that changes from call to call{source}; a graph would "
            "keep the value that it had while compiling, so pass the value in as a tensor"
        )
    )


@contextlib.contextmanager
def _reseeded(generators: list[RandomPart], trial: int) -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        for part in generators:
            # Otherwise it was not rewound, since another thread may be drawing from it.
            if not part.changes():
                undo.callback(part.restore)
                _reseed(part, trial)
        yield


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

"""Times a tuned build against the default one. A kernel that wins alone may lose among others."""

import functools
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Mapping

from ingle._frontend.method import Method
from ingle._model.model import Model
from ingle._tuning.records import Record, RecordFile
from ingle._tuning.turns import find_speedup, is_faster, take_turns


class WholeModel:
    """`build` compiles the module with a file of records, or with none."""

    def __init__(self, build: Callable[[str | None], Model], calls: Mapping[str, Method]) -> None:
        self._build = build
        self._calls = calls
        self._default = build(None)
        # Arguments that the model refuses should not cost a whole search first.
        _call_each(self._default, calls)

    def time_default(self) -> float:
        [rounds] = take_turns([functools.partial(self._time, self._default)], 3, 25, seconds=0.5)
        return statistics.median(map(sum, rounds))

    def confirm(self, records: list[Record]) -> tuple[float, float] | None:
        """The seconds without and with `records`, if they make the model faster."""
        with tempfile.TemporaryDirectory(prefix="ingle-") as folder:
            trial = RecordFile(os.path.join(folder, "trial.jsonl"))
            trial.append(record | {"status": "accepted"} for record in records)
            tuned = self._build(trial.path)
        turns = [functools.partial(self._time, model) for model in (self._default, tuned)]
        before, after = take_turns(turns, least=15, most=201, seconds=5)
        # A long method's gain must not hide a short one's loss. One that has no tuned task ties.
        for index in range(len(self._calls)):
            if is_faster([times[index] for times in after], [times[index] for times in before]):
                return None
        default, total = list(map(sum, before)), list(map(sum, after))
        if not is_faster(default, total):
            return None
        seconds = statistics.median(default)
        return seconds, seconds / find_speedup(default, total)

    def _time(self, model: Model) -> list[float]:
        # The other build has had the caches, and its threads are still spinning.
        _call_each(model, self._calls)
        return _call_each(model, self._calls)


def _call_each(model: Model, calls: Mapping[str, Method]) -> list[float]:
    """The seconds that each method takes, in order and from the first state."""
    from ingle._verify.eager import copy_arguments

    Model.reset(model)
    times = []
    for name, call in calls.items():
        method, (args, kwargs) = getattr(model, name), copy_arguments(call)
        start = time.perf_counter()
        method(*args, **kwargs)
        times.append(time.perf_counter() - start)
    return times

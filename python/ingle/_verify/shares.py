"""Finds each layer's share of the error that a lower precision causes.

It takes one more compilation, with `--te-switch-precision`. That model computes each layer in both
precisions, and a state for each weight chooses between them. So a run with one switch on gives the
error that this layer alone leaves in the result, by the real kernels' arithmetic. The layers round
independently, so the squares of their errors add up to about the square of the whole.
"""

import bisect
import dataclasses
import functools
import itertools
from collections.abc import Collection

from ingle._frontend.method import Method
from ingle._frontend.mlir.module_op import Imported
from ingle._model.model import Model
from ingle._progress import show_steps
from ingle._verify.comparison import measure_error
from ingle._verify.models import run_method
from ingle._verify.outcome import describe_state

# lib/Optimize/SwitchPrecision.cpp has these too.
_SWITCH_PREFIX, _TWIN_PREFIX = "ingle.lowers.", "ingle.kept."

# Other kernels round a little differently, so a suggestion aims this far below the tolerance.
_MARGIN = 0.95
# A NaN, or another shape, counts as this error among the shares.
_WORST_ERROR = 1e6

# The method, and the outcome's key.
_Key = tuple[str, str]


def add_twins(imported: Imported) -> Imported:
    """The model with switches reads each weight under a second name too."""
    twins = {_TWIN_PREFIX + name: tensor for name, tensor in imported.weights.items()}
    return dataclasses.replace(imported, weights=imported.weights | twins)


class Switches:
    """A model with a switch for each weight, and the errors of its calls for any setting."""

    def __init__(self, model: Model, calls: dict[str, Method]) -> None:
        self._model, self._calls, self._state = model, calls, Model.state(model)
        switches = [name for name in self._state if name.startswith(_SWITCH_PREFIX)]
        self.weights = [name.removeprefix(_SWITCH_PREFIX) for name in switches]
        self._own_state = [name for name in self._state if name not in switches]
        self._exact = self._run((), with_state=True)

    def measure(self, lowered: Collection[str], keys: Collection[_Key] = ()) -> dict[_Key, float]:
        """The error of these tensors, or of all, when just these weights have fewer bits."""
        keys = keys or self._exact
        outcome = self._run(lowered, any(key.startswith("state") for _, key in keys))
        return {key: measure_error(outcome[key], self._exact[key]) for key in keys}

    def _run(self, lowered: Collection[str], with_state: bool) -> dict[_Key, object]:
        Model.reset(self._model)
        for weight in lowered:
            self._state[_SWITCH_PREFIX + weight] = True
        outcomes: dict[_Key, object] = {}
        for name, example in self._calls.items():
            outcome = run_method(self._model, name, example)
            if with_state:
                outcome |= describe_state({key: self._state[key] for key in self._own_state})
            outcomes |= {(name, key): value for key, value in outcome.items()}
        return outcomes


class Shares:
    """The weights of `switches`, from the one that does the most harm down."""

    def __init__(self, switches: Switches, tolerance: float) -> None:
        self._switches, self._tolerance = switches, tolerance
        errors = switches.measure(switches.weights)
        self.total = max(errors.values(), default=0.0)
        # State and written arguments count if they are what fails, or all that changes.
        wrong = [key for key, error in errors.items() if error]
        keys = [key for key in wrong if key[1].startswith("'") or errors[key] > tolerance] or wrong
        squares = {}
        with show_steps("measuring the layers") as set_step:
            for place, weight in enumerate(switches.weights if keys else (), 1):
                set_step(f"measuring layer {place} of {len(switches.weights)}")
                alone = switches.measure([weight], keys).values()
                squares[weight] = sum(min(error, _WORST_ERROR) ** 2 for error in alone)
        whole = sum(squares.values())
        ranked = sorted(squares, key=squares.__getitem__, reverse=True)
        self.of_weights = {weight: squares[weight] / whole for weight in ranked if squares[weight]}
        self.predict = functools.cache(self._measure_keeping)

    def _measure_keeping(self, count: int) -> float:
        """The error with so many of the first weights kept."""
        lowered = set(self._switches.weights) - set(itertools.islice(self.of_weights, count))
        return max(self._switches.measure(lowered).values(), default=0.0)

    def count_to_keep(self, most: int) -> int:
        """Enough to meet the tolerance; or, if it is met, up to `most` that make half the error."""
        counts = range(1, len(self.of_weights))
        if self.total > _MARGIN * self._tolerance:
            goal = _MARGIN * self._tolerance
            return 1 + bisect.bisect_left(counts, True, key=lambda n: self.predict(n) <= goal)
        sums = list(itertools.accumulate(self.of_weights.values()))
        return min(1 + bisect.bisect_left(sums, 0.5), most)

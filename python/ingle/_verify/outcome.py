"""What a call leaves behind: its results, its arguments and the module's tensors."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ingle._model.structure import find_leaves
from ingle._verify.comparison import Outcome, Reference
from ingle._verify.eager import Eager, EagerFailure
from ingle._verify.noise import Noise
from ingle._verify.perturbations import Perturbation, make_perturbations
from ingle._verify.sandbox import Compute, run_op

# Gives a call's arguments anew each time, since a call may write to them.
MakeArguments = Callable[[], tuple[Sequence[Any], Mapping[str, Any]]]


def find_arguments(args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return find_leaves(args, "") + find_leaves(kwargs, "")


def describe_call(
    results: list[tuple[str, Any]], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Outcome:
    outcome = {f"'{key}'": leaf for key, leaf in results}
    return outcome | {f"argument '{key}'": leaf for key, leaf in find_arguments(args, kwargs)}


def describe_state(values: Mapping[str, Any]) -> Outcome:
    return {f"state '{name}'": value for name, value in values.items()}


@dataclass
class EagerCall:
    """A call that can be made again and again, each time from the state that `eager` has now."""

    eager: Eager
    name: str
    make_arguments: MakeArguments
    most_ops: int | None = None
    # Whether it counts that eager assigns another tensor to an attribute that is not state.
    with_assignments: bool = True
    # Gives a context for each call of the module.
    around: Callable[[], contextlib.AbstractContextManager[Any]] = contextlib.nullcontext
    # Stands in for PyTorch's random numbers.
    noise: Noise | None = None
    # `run` fills these in: what the outcome's attributes held before, and where it ran.
    before: dict[str, Any] = field(init=False)
    fork: Eager = field(init=False)

    def run(self) -> Reference:
        outcome, self.before, self.fork = self._run(None)
        return Reference(outcome, self.fork.sandbox.dtypes, self._find_others)

    def commit(self) -> None:
        """Makes the call on `eager` itself, which must be a fork, so that its state moves on."""
        args, kwargs = self.make_arguments()
        with self.around():
            self.eager.call(self.name, args, kwargs, self._draw_with(run_op), self.most_ops)

    def _draw_with(self, compute: Compute) -> Compute:
        return self.noise.start(compute) if self.noise else compute

    def _run(self, perturbation: Perturbation | None) -> tuple[Outcome, dict[str, Any], Eager]:
        args, kwargs = self.make_arguments()
        mode = perturbation.attending() if perturbation else None
        compute = self._draw_with(perturbation or run_op)
        with self.around(), self.eager.fork() as fork:
            result = fork.call(self.name, args, kwargs, compute, self.most_ops, mode)
            state = list(fork.read_state(with_assignments=self.with_assignments))
            # The result may be a dict of the module's, which the end of the fork puts back.
            outcome = describe_call(find_leaves(result, "result"), args, kwargs)
        outcome |= describe_state({name: now for name, _, now in state})
        return outcome, {name: before for name, before, _ in state}, fork

    def _find_others(self) -> list[Outcome]:
        others = []
        for perturbation in make_perturbations():
            with contextlib.suppress(EagerFailure):
                others.append(self._run(perturbation)[0])
        return others

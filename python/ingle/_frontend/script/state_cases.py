"""Finds the few cases that a module's state goes through, by running its example calls.

State has a fixed shape, but a streaming module often starts with `None` or an empty tensor in an
attribute. Such a *late* attribute is stored at its full shape, beside a flag. A method is then
compiled once for each *case*: the flags that it was seen to start with, and the values of any
numbers that must be constants. What is found here is only a guess, since each call checks its case.
"""

import copy
import itertools
from collections.abc import Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch

from ingle._frontend.method import Method
from ingle._frontend.script.examples import EXAMPLE_FAILURES, run_example
from ingle._model.structure import map_leaves

_MAX_STATES = 8
_FLAG = "is_empty"

# The values of some attributes, by their paths.
State = dict[str, Any]


def flag_of(attribute: str) -> str:
    return f"{attribute}.{_FLAG}"


def is_empty(value: object) -> bool:
    return value is None or (isinstance(value, torch.Tensor) and not value.numel())


@dataclass(frozen=True)
class Late:
    """What an attribute holds while it is empty, and zeros like what it holds otherwise."""

    empty: torch.Tensor | None
    zeros: Any


@dataclass(frozen=True)
class Observations:
    late: dict[str, Late] = field(default_factory=dict)
    # The ints and bools that were seen to take only a few values.
    settled: list[str] = field(default_factory=list)
    # For each method, the states in which its example call succeeded.
    starts: dict[str, list[State]] = field(default_factory=dict)

    def list_cases(self, method: str, numbers: Collection[object]) -> list[State]:
        """Each has the flags, and those of the settled attributes that are among `numbers`."""
        cases: list[State] = []
        for state in self.starts.get(method, ()):
            case = {flag_of(path): is_empty(state[path]) for path in self.late}
            case |= {path: state[path] for path in self.settled if path in numbers}
            if case not in cases:
                cases.append(case)
        return cases or [{}]


def observe_state(module: Any, calls: Mapping[str, Method], paths: Collection[str]) -> Observations:
    """Follows the attributes at `paths` of a script object, which is left as it was."""
    try:
        module = copy.deepcopy(module)
    except EXAMPLE_FAILURES:
        return Observations()
    owners = {path: _find_owner(module, path) for path in paths}

    def read() -> State:
        return {path: owner.getattr(name) for path, (owner, name) in owners.items()}

    states = [read()]
    starts: dict[str, list[State]] = {name: [] for name in calls}
    for state in itertools.islice(states, _MAX_STATES):
        for method, call in calls.items():
            for path, (owner, name) in owners.items():
                owner.setattr(name, state[path])
            try:
                run_example(module, method, call)
            except EXAMPLE_FAILURES:
                continue
            starts[method].append(state)
            if _summarize(after := read()) not in map(_summarize, states):
                states.append(after)
    # A method with no case would take a late attribute's stale value for its own.
    if not all(starts.values()):
        return Observations()

    histories = {path: [state[path] for state in states] for path in paths}
    late = {path: found for path, values in histories.items() if (found := _find_late(values))}
    settled = [
        path
        for path, values in histories.items()
        if all(isinstance(value, int) for value in values)
        and set(values) == set(values[:_MAX_STATES])
    ]
    return Observations(late, settled, starts)


def read_script_state(module: torch.nn.Module, names: Collection[str]) -> Iterator[tuple[str, Any]]:
    """What the module has for each name of its model's state, but for those that are empty."""
    for name in names:
        value: Any = module
        for step in name.split("."):
            if isinstance(value, torch.nn.Module):
                value = getattr(value, step)
            elif step == _FLAG:
                value = is_empty(value)
            elif value is not None:
                value = value[int(step)]
        if value is not None and not (is_empty(value) and flag_of(name) in names):
            yield name, value


def _find_owner(module: Any, path: str) -> tuple[Any, str]:
    *parents, name = path.split(".")
    for parent in parents:
        module = module.getattr(parent)
    return module, name


def _summarize(state: State) -> list[Hashable]:
    return [value if isinstance(value, int) else _find_form(value) for value in state.values()]


def _find_form(value: object) -> Hashable:
    """All of a value but its numbers and its tensors' elements."""
    if isinstance(value, torch.Tensor):
        return value.shape, value.dtype
    if isinstance(value, list | tuple):
        return type(value), *map(_find_form, value)
    kind: type = type(value)
    return kind


def _find_late(values: list[Any]) -> Late | None:
    empty = {_find_form(value): value for value in values if is_empty(value)}
    full = {_find_form(value): value for value in values if not is_empty(value)}
    if len(empty) != 1 or len(full) != 1:
        return None
    (none,), (some,) = empty.values(), full.values()
    return Late(none, map_leaves(some, _make_zero))


def _make_zero(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return torch.zeros(value.shape, dtype=value.dtype)
    return type(value)() if isinstance(value, int | float) else value

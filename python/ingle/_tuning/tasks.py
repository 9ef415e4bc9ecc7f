"""The kernels of a model, and the questions about them that the compiler answers.

IR and schedules are text that the compiler made. They are only ever handed back to it.
"""

import json
import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ingle._errors import Error
from ingle._tools import run_tool

# Only the ratios of the estimates matter, and only until a task has been measured.
_CALL_SECONDS = 2e-6
_TERMS_PER_SECOND = 5e10
_BYTES_PER_SECOND = 1e10

# NumPy has no bfloat16.
_DTYPES = {"i1": "bool", "bf16": "uint16"} | {
    f"{kind[0]}{bits}": f"{kind}{bits}" for kind in ("int", "float") for bits in (8, 16, 32, 64)
}


@dataclass(frozen=True)
class Operand:
    """A tensor that a task takes or gives."""

    shape: tuple[int, ...]
    element: str
    # What an element holds, such as two "bf16" in an "i32". Mostly it is `element`.
    number: str
    is_weight: bool

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(_DTYPES[self.element])

    @property
    def number_dtype(self) -> np.dtype[Any]:
        return np.dtype(_DTYPES[self.number])

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


@dataclass(frozen=True)
class Task:
    """As `--te-export-tasks` describes it."""

    name: str
    hash: str
    count: int
    target: str
    # The default one.
    schedule: str
    terms: float
    # Whether each call decides a size or a position, so that no one time stands for it.
    varies: bool
    # The types of float that it works in.
    floats: tuple[str, ...]
    inputs: tuple[Operand, ...]
    results: tuple[Operand, ...]
    text: str

    @property
    def weight_bytes(self) -> int:
        return sum(operand.bytes for operand in self.inputs if operand.is_weight)

    def estimate_seconds(self) -> float:
        # A lookup reads little of its table.
        moved = sum(min(o.bytes, 4 * self.terms) for o in (*self.inputs, *self.results))
        return _CALL_SECONDS + self.terms / _TERMS_PER_SECOND + moved / _BYTES_PER_SECOND


def find_tasks(module_text: str, target: str, precision: str | None = None) -> list[Task]:
    if not re.fullmatch(r"[\w.+-]+", target):
        raise Error(f"unknown target {target!r}")
    options = f"target={target}" + (f" precision={precision}" if precision else "")
    tasks = []
    for fields in _ask(module_text, f"--ingle-to-tasks={options}", "--te-export-tasks"):
        for key in ("inputs", "results"):
            fields[key] = tuple(Operand(**o | {"shape": tuple(o["shape"])}) for o in fields[key])
        fields["floats"] = tuple(fields["floats"])
        tasks.append(Task(**fields))
    return tasks


def find_neighbours(task: Task, schedule: str) -> list[str]:
    """The schedules that are one step from `schedule`, and fit the task."""
    answers = _ask(task.text, f"--te-list-neighbours=schedule={_quote(schedule)}")
    return [answer["schedule"] for answer in answers]


def build_benchmark(task: Task, schedules: Sequence[str]) -> str:
    """A module with the methods `compute0` and `time0` for the first schedule, and so on."""
    lines: list[str] = []
    option = "--te-build-benchmark=schedules=" + _quote(",".join(map(_quote, schedules)))
    run_tool("ingle-opt", task.text, [option], lines.append)
    return "\n".join(lines)


def _quote(value: str) -> str:
    """For the option of a pass, which would end at a space or a comma."""
    return "{" + value + "}"


def _ask(text: str, *passes: str) -> list[dict[str, Any]]:
    lines: list[str] = []
    run_tool("ingle-opt", text, [*passes, "-o", os.devnull], lines.append)
    return list(map(json.loads, lines))

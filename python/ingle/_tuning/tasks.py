"""The kernels of a model, as `--te-export-tasks` describes them."""

import json
import math
import os
import re
from dataclasses import dataclass

from ingle._errors import Error
from ingle._tools import run_tool

# Only the ratios of the estimates matter, and only until a task has been measured.
_CALL_SECONDS = 2e-6
_TERMS_PER_SECOND = 5e10
_BYTES_PER_SECOND = 1e10


@dataclass(frozen=True)
class Operand:
    type: str
    is_weight: bool = False

    @property
    def is_tensor(self) -> bool:
        return self.type.startswith("tensor<")

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"(\d+)x", self.type)))

    @property
    def element(self) -> str:
        return re.sub(r"^tensor<(\d+x)*|>$", "", self.type)

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * math.ceil(int(self.element.lstrip("bfi")) / 8)


@dataclass(frozen=True)
class Task:
    name: str
    hash: str
    count: int
    target: str
    # The default one, spelt as it is in `text`.
    schedule: str
    terms: float
    inputs: tuple[Operand, ...]
    results: tuple[Operand, ...]
    text: str

    @property
    def varies(self) -> bool:
        """Whether each call decides a size or a position, so that no one time stands for it."""
        return any("?" in o.type or o.element == "index" for o in (*self.inputs, *self.results))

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
    lines: list[str] = []
    options = f"target={target}" + (f" precision={precision}" if precision else "")
    passes = [f"--ingle-to-tasks={options}", "--te-export-tasks"]
    run_tool("ingle-opt", module_text, [*passes, "-o", os.devnull], lines.append)
    tasks = []
    for fields in map(json.loads, lines):
        fields["inputs"] = tuple(Operand(**operand) for operand in fields["inputs"])
        fields["results"] = tuple(map(Operand, fields["results"]))
        tasks.append(Task(**fields))
    return tasks

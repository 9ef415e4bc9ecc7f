"""Checks and times the candidates of one job."""

import contextlib
import functools
import pickle
import platform
import re
import statistics
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ingle._errors import Error
from ingle._tuning.bench import Array, Bench, Inputs
from ingle._tuning.jobs import Job, Outcome
from ingle._tuning.turns import find_speedup, is_faster, take_turns

# Less than this is not worth leaving the default for.
_LEAST_SPEEDUP = 1.02
_FINALISTS = 2
# For another order of sums, as a share of the largest result. A task's coarsest type counts.
_TOLERANCES = {"bf16": 2e-2, "f16": 4e-3, "f32": 1e-4, "f64": 1e-10}


def main() -> None:
    try:
        pickle.dump(measure(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
    except Error as error:
        sys.exit(str(error))


def measure(job: Job) -> list[Outcome]:
    schedules = [job.task.schedule, *job.candidates]
    outcomes = []
    try:
        bench = Bench(job.task, schedules, job.threads)
    except Error:
        # Candidates fit their task, so this is too rare to look for beforehand.
        outcomes = [refusal for one in job.candidates if (refusal := _find_refusal(job, one))]
        for outcome in outcomes:
            schedules.remove(outcome.schedule)
        bench = Bench(job.task, schedules, job.threads)
    outcomes += _compare(job, bench, schedules)
    cpu = _name_cpu()
    return [replace(outcome, cpu=cpu) for outcome in outcomes]


def _find_refusal(job: Job, schedule: str) -> Outcome | None:
    try:
        Bench(job.task, [schedule], job.threads)
    except Error as error:
        cause = str(error).partition("\n")[0].rpartition("error: ")[2]
        return Outcome(schedule, "failed", error=cause)
    return None


def _compare(job: Job, bench: Bench, schedules: list[str]) -> list[Outcome]:
    """The first schedule is the default."""
    # Sums of positive numbers are too much alike, but a root or a logarithm needs them.
    for is_positive in (False, True):
        inputs = Inputs(job.task, job.cold_bytes, job.seed, is_positive)
        expected = bench.compute(0, inputs)
        if all(np.isfinite(array).all() for array in expected):
            break

    # All are kept, or a kernel that skips an element could find the right one in reused memory.
    results = {index: bench.compute(index, inputs) for index in range(1, len(schedules))}
    tolerance = max((_TOLERANCES[name] for name in job.task.floats), default=0)
    right = [index for index, actual in results.items() if _agree(actual, expected, tolerance)]
    outcomes = {
        index: Outcome(schedules[index], "failed", error="its results differ from the default's")
        for index in results
    }

    def time_against_default(indices: list[int], least: int, most: int) -> dict[int, bool]:
        turns = [functools.partial(bench.time, index, inputs) for index in (0, *indices)]
        default, *others = take_turns(turns, least, most, seconds=0.5)
        wins = {}
        for index, times in zip(indices, others, strict=True):
            speedups[index] = find_speedup(default, times)
            base = statistics.median(default)
            outcomes[index] = Outcome(
                schedules[index], "measured", seconds=base / speedups[index], default_seconds=base
            )
            wins[index] = is_faster(default, times) and speedups[index] >= _LEAST_SPEEDUP
        return wins

    speedups: dict[int, float] = {}
    if right:
        time_against_default(right, least=3, most=11)
    # The best of several noisy times is too good, so the winners are timed afresh.
    ranked = sorted(right, key=speedups.__getitem__, reverse=True)
    if finalists := [index for index in ranked[:_FINALISTS] if speedups[index] >= _LEAST_SPEEDUP]:
        for index, has_won in time_against_default(finalists, least=9, most=41).items():
            if has_won:
                outcomes[index] = replace(outcomes[index], status="confirmed")
    return list(outcomes.values())


def _agree(actual: Sequence[Array], expected: Sequence[Array], tolerance: float) -> bool:
    for got, wanted in zip(actual, expected, strict=True):
        if wanted.dtype.kind == "f":
            largest = float(np.abs(wanted[np.isfinite(wanted)]).max(initial=0))
            is_same = np.allclose(got, wanted, rtol=0, atol=tolerance * largest, equal_nan=True)
        else:
            is_same = np.array_equal(got, wanted)
        if not is_same:
            return False
    return True


def _name_cpu() -> str:
    with contextlib.suppress(OSError):
        if name := re.search(r"(?m)^model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return name[1]
    return platform.machine()

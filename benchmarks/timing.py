"""Checks engines against eager, and times them in turns."""

import argparse
import os
import platform
import re
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

import ingle

TOOLS = Path(ingle.__file__).parent / "bin"
TOLERANCE = 1e-4
# Idle workers spin for a while, and would take the cores from the next engine.
PAUSE_SECONDS = 0.3
WARM_UP_SECONDS = 0.05
TURN_SECONDS = 0.25

Call = Callable[[], ArrayLike]


@dataclass
class Engine:
    """`calls` are the ordinary ways to run a model on an engine. The fastest counts."""

    name: str
    calls: list[Call]


def find_error(engine: Engine, expected: ArrayLike) -> float:
    """The engine's relative L2 error, which is infinite for a result of the wrong shape."""
    wanted = np.asarray(expected, np.float64)
    results = [np.asarray(call()) for call in engine.calls]
    if any(result.shape != wanted.shape for result in results):
        return np.inf
    return float(np.max([np.linalg.norm(x - wanted) for x in results]) / np.linalg.norm(wanted))


def check(engine: Engine, expected: ArrayLike) -> float:
    """Returns the engine's relative L2 error, or raises ValueError if that is too large."""
    error = find_error(engine, expected)
    if not error <= TOLERANCE:
        raise ValueError(
            f"{engine.name} has a relative error of {error:.1e}, above {TOLERANCE:.0e}"
        )
    return error


def time_calls(call: Callable[[], object], seconds: float) -> list[float]:
    """Calls at least once, and until `seconds` have passed."""
    samples: list[float] = []
    end = time.perf_counter() + seconds
    while not samples or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        samples.append(time.perf_counter() - start)
    return samples


def take_turns(turns: list[Callable[[], float]], rounds: int) -> list[list[float]]:
    """What each turn returned in each round. The order rotates, so a busy spell slows them all."""
    samples: list[list[float]] = [[] for _ in turns]
    for first in range(rounds):
        for offset in range(len(turns)):
            index = (first + offset) % len(turns)
            time.sleep(PAUSE_SECONDS)
            samples[index].append(turns[index]())
    return samples


def time_turn(call: Call) -> float:
    """The median of a turn's calls, once they have warmed up."""
    time_calls(call, WARM_UP_SECONDS)
    return statistics.median(time_calls(call, TURN_SECONDS))


def median_seconds(engines: list[Engine], rounds: int) -> list[float]:
    """For each engine, the median over the rounds of its median call."""
    calls = [call for engine in engines for call in engine.calls]
    turns = [partial(time_turn, call) for call in calls]
    samples = dict(zip(calls, take_turns(turns, rounds), strict=True))
    return [min(statistics.median(samples[call]) for call in engine.calls) for engine in engines]


def make_parser(description: str | None) -> argparse.ArgumentParser:
    """One whose help shows the defaults."""
    return argparse.ArgumentParser(
        description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def count_weight_bytes(model: ingle.Model) -> int:
    with tempfile.TemporaryDirectory() as folder:
        model.save(folder)
        return Path(folder, "weights.safetensors").stat().st_size


def describe_machine() -> str:
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{cpu[1] if cpu else platform.machine()}, {len(os.sched_getaffinity(0))} CPUs"


def describe_setup(options: argparse.Namespace) -> str:
    threads = "1 thread" if options.threads == 1 else f"{options.threads} threads"
    return f"{describe_machine()}; {threads}, batch {options.batch}"


def format_time(seconds: float) -> str:
    return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} µs"


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")
    print()

"""Compares times on a machine whose speed drifts."""

import math
import statistics
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

_Result = TypeVar("_Result")


def take_turns(
    turns: Sequence[Callable[[], _Result]], least: int, most: int, seconds: float
) -> list[list[_Result]]:
    """Each function's results, from `least` rounds, and up to `most` while `seconds` last."""
    results: list[list[_Result]] = [[] for _ in turns]
    order = list(zip(turns, results, strict=True))
    end = time.monotonic() + seconds
    for done in range(most):
        if done >= least and time.monotonic() > end:
            break
        for turn, own in order:
            own.append(turn())
        order.reverse()
    return results


def find_speedup(default: Sequence[float], other: Sequence[float]) -> float:
    return statistics.median(a / b for a, b in zip(default, other, strict=True))


def is_faster(default: Sequence[float], other: Sequence[float]) -> bool:
    """Whether `other` won more rounds than chance explains, by two standard deviations."""
    wins = sum(b < a for a, b in zip(default, other, strict=True))
    return wins >= len(default) / 2 + math.sqrt(len(default))

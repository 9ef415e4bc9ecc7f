"""Sends an eager call down the path of a trace, whatever the values are.

No input may be at hand that takes the path, and a dry run has no values at all.
"""

import collections
import contextlib
from collections.abc import Iterator
from typing import Any

import torch

from ingle._frontend.compat.patches.eager import replacing_truth
from ingle._frontend.export.decisions import Decisions, Site, find_site


class Steering:
    def __init__(self, decisions: Decisions) -> None:
        self._truths = (decisions.made and decisions.truths) or []
        # Whether the last call has made each of the trace's tests.
        self.was_followed = False
        # The tensors that it tested there, whose values were not asked.
        self.tested: list[tuple[Site, torch.Tensor]] = []

    @property
    def is_possible(self) -> bool:
        """Only `bool(tensor)` can be told what to give. A test of a number or a size cannot."""
        return bool(self._truths)

    @contextlib.contextmanager
    def steering(self) -> Iterator[None]:
        answers = collections.defaultdict[Site, collections.deque[bool]](collections.deque)
        for site, answer in self._truths:
            answers[site].append(answer)

        def answer_test(original: Any, tensor: torch.Tensor) -> bool:
            if not answers[site := find_site()]:
                return bool(original(tensor))
            self.tested.append((site, tensor))
            return answers[site].popleft()

        self.tested = []
        with replacing_truth(answer_test) if self.is_possible else contextlib.nullcontext():
            yield
        self.was_followed = not any(answers.values())

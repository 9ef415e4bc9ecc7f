"""Grows the samples of PyTorch's OpInfo entries, which have a few dozen elements, to any size.

Nothing says which sizes of a sample belong together, or which ints are sizes. So equal sizes grow
alike, and several guesses about the rest are tried until eager accepts one.
"""

import itertools
import math
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

sys.path.insert(0, str(Path(__file__).parents[1] / "test/python/conformance"))
import opinfo

# A sample whose work grows faster than its tensors stops growing here.
MOST_SECONDS = 0.05
EAGER_ERRORS = RuntimeError, TypeError, ValueError, IndexError, AssertionError


@dataclass
class Growth:
    """One guess about how a sample grows."""

    sample: opinfo.Sample
    sizes: set[int]
    # Whether an int argument that equals one of the sizes is a size too.
    grows_ints: bool
    # Whether the values of integer tensors are positions, which spread out.
    spreads_indices: bool

    def apply(self, factor: float) -> opinfo.Sample:
        return self.sample.map(lambda leaf: self._grow(leaf, factor))

    def _grow(self, leaf: Any, factor: float) -> Any:
        if isinstance(leaf, torch.Tensor):
            shape = [round(size * factor) if size in self.sizes else size for size in leaf.shape]
            return _draw_like(leaf, shape, factor if self.spreads_indices else 1)
        is_size = self.grows_ints and type(leaf) is int and leaf in self.sizes
        return round(leaf * factor) if is_size else leaf


def _draw_like(x: torch.Tensor, shape: list[int], spread: float) -> torch.Tensor:
    """Random values in the range of `x`. They ascend if its own do."""
    if x.dim() == 0:
        return x
    if x.dtype == torch.bool:
        return torch.rand(shape) < x.float().mean()
    finite = x.nan_to_num(0, 0, 0)
    least, most = finite.min().item(), finite.max().item()
    if x.is_floating_point():
        drawn = torch.empty(shape).uniform_(least, most).to(x.dtype)
    else:
        drawn = torch.randint(least, int((most + 1) * spread), shape, dtype=x.dtype)
    if x.numel() > 3 and x.size(-1) > 1 and least < most and bool((finite.diff() >= 0).all()):
        drawn = drawn.sort().values
        drawn[..., 0] = least
    return drawn


def count_elements(sample: opinfo.Sample) -> int:
    """Of the largest input or result. This runs the sample."""
    tensors = tree_leaves(sample.run_eagerly())
    return max((x.numel() for x in tensors if isinstance(x, torch.Tensor)), default=0)


def _guess_growths(sample: opinfo.Sample) -> Iterator[Growth]:
    sizes = {size for x in sample.tensors for size in x.shape if size > 1}
    ints = {leaf for leaf in tree_leaves(sample.arguments(sample.tensors)) if type(leaf) is int}
    # A size of 2 or 3 is often a kernel's, or a count of coordinates.
    choices = [{size for size in sizes if size > 3}, sizes, *({size} for size in sorted(sizes))]
    choices.append(sizes | {value for value in ints if value > 1})
    for chosen, grows_ints, spreads in itertools.product(choices, (False, True), (True, False)):
        if chosen:
            yield Growth(sample, chosen, grows_ints, spreads)


def _grow(growth: Growth, targets: list[int]) -> list[opinfo.Sample] | None:
    grown, factor, elements = [], 1.0, count_elements(growth.sample)
    # How fast the elements grow with the factor, which the first step measures.
    power = 4.0
    sample, seconds = growth.apply(factor), 0.0
    for target in targets:
        while elements < target and seconds < MOST_SECONDS:
            step = min(1.02 * target / max(elements, 1), 8) ** (1 / power)
            step = 2 if factor == 1 else max(step, 1.05)
            factor, before = factor * step, elements
            sample = growth.apply(factor)
            start = time.perf_counter()
            elements = count_elements(sample)
            seconds = time.perf_counter() - start
            if elements <= before and factor == 2:
                return None
            if factor > target:
                return None
            if elements > before:
                power = max(math.log(elements / max(before, 1), step), 1)
        grown.append(sample)
    return grown


def _is_ordinary(sample: opinfo.Sample) -> bool:
    return all(x.layout == torch.strided and x.numel() > 0 for x in sample.tensors)


def enlarge(name: str, targets: list[int]) -> list[opinfo.Sample] | None:
    """For each target, a float32 sample of the entry with about so many elements in its largest
    tensor. None if no sample grows."""
    samples = filter(_is_ordinary, opinfo.choose_samples(name, torch.float32, None, 30))
    ranked = sorted(samples, key=count_elements, reverse=True)
    for growth in (growth for sample in ranked[:8] for growth in _guess_growths(sample)):
        try:
            if grown := _grow(growth, targets):
                return grown
        except EAGER_ERRORS:
            continue
    return None

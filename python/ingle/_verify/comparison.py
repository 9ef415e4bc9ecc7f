"""Decides whether what a call leaves behind is what eager PyTorch leaves."""

import functools
import math
import numbers
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import torch

from ingle._errors import Error
from ingle._frontend.tensors import as_real

# Tensors and constants, each by the words that a message has for it.
Outcome = dict[str, Any]

_TOLERANCE = 1e-4
_COARSER_TOLERANCES = {torch.float16: 1e-2, torch.bfloat16: 5e-2}
# Each is a few times what a pretrained model loses.
_PRECISION_TOLERANCES = {"tf32": 1e-2, "bf16": 5e-2, "int8": 1e-1, "int4": 5e-1}
_LEAST_MASK, _MASK_GAP = 5000, 20
# How much further from eager than eager's other outcomes an open element may be.
_SPREADS = 3


@dataclass
class Reference:
    """Eager's outcome."""

    outcome: Outcome
    # Of the tensors that its ops read or made.
    dtypes: Iterable[torch.dtype]
    # Gives outcomes that are just as right. It is slow, and called only on a mismatch.
    find_others: Callable[[], list[Outcome]]

    @functools.cached_property
    def others(self) -> list[Outcome]:
        return self.find_others()

    @property
    def has_sought_others(self) -> bool:
        return "others" in vars(self)


class Comparison:
    """Holds values to a tolerance, and remembers the largest error.

    A lower `precision` tips choices such as `argmax`, so then some integers may differ too.
    """

    def __init__(self, tolerance: float | None = None, precision: str | None = None) -> None:
        if tolerance is not None and not (isinstance(tolerance, numbers.Real) and tolerance >= 0):
            raise Error(f"tolerance is {tolerance!r}; give a relative error, such as 1e-3")
        self._given, self._precision = tolerance, precision
        self._default = _TOLERANCE
        self.largest_error = 0.0

    @property
    def tolerance(self) -> float:
        default = max(self._default, _PRECISION_TOLERANCES.get(self._precision or "", 0))
        return default if self._given is None else self._given

    def find_difference(self, actual: Outcome, reference: Reference) -> str | None:
        expected = reference.outcome
        if missing := [key for key in expected if key not in actual]:
            return f"it gives no {missing[0]}"
        if extra := [key for key in actual if key not in expected]:
            return f"eager gives no {extra[0]}"
        # A float32 result is no more precise than the float16 that it came from.
        for dtype in reference.dtypes:
            self._default = max(self._default, _COARSER_TOLERANCES.get(dtype, 0))
        for key in expected:
            if difference := self.compare(key, actual[key], reference):
                return f"{key} {difference}"
        return None

    def compare(self, key: str, actual: Any, reference: Reference) -> str | None:
        """What is wrong with `actual`, as the end of a sentence."""
        actual, expected = _as_comparable(actual), _as_comparable(reference.outcome[key])
        if not (difference := self._compare(actual, expected)):
            return None
        choices = [expected, *(_as_comparable(o[key]) for o in reference.others if key in o)]
        # A comparison that rounding tips may decide a size, too.
        if not (alike := [c for c in choices if _describe(c) == _describe(actual)]):
            return difference
        if isinstance(actual, torch.Tensor) and self._compare(*self._excuse(actual, *alike)):
            return difference
        return None

    def _compare(self, actual: Any, expected: Any) -> str | None:
        if (found := _describe(actual)) != (wanted := _describe(expected)):
            return f"is {found}, but in eager {wanted}"
        error = measure_error(actual, expected)
        if error:
            actual, expected = as_real(actual), as_real(expected)
        if error and not expected.is_floating_point():
            if not self._precision or error > self.tolerance:
                return _describe_elements(actual, expected, actual != expected)
        elif error == math.inf and not (agree := _agree_in_kind(actual, expected)).all():
            return _describe_elements(actual, expected, ~agree, " by a NaN or an infinity")
        elif error > self.tolerance:
            return f"has a relative error of {error:.1e}, above {self.tolerance:.1e}"
        self.largest_error = max(self.largest_error, error)
        return None

    def _excuse(
        self, actual: torch.Tensor, expected: torch.Tensor, *others: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Makes the first two agree in the elements that eager leaves open."""
        actual, expected, others = as_real(actual), as_real(expected), tuple(map(as_real, others))
        if not expected.is_floating_point():
            for other in others:
                actual = torch.where(other != expected, expected, actual)
            return actual, expected
        actual, expected, others = (
            actual.double(),
            expected.double(),
            tuple(o.double() for o in others),
        )
        for other in others:
            expected = torch.where(_agree_in_kind(actual, expected), expected, other)
        spread = torch.zeros_like(expected)
        for other in others:
            spread = spread.maximum((other - expected).abs().nan_to_num(0, 0))
        sizes = expected[expected.isfinite()]
        typical = sizes[~_find_masked(sizes)].square().mean().sqrt()
        is_open = (spread > self._default * typical) & actual.isfinite()
        if (actual - expected)[is_open].norm() <= _SPREADS * spread[is_open].norm():
            actual = torch.where(is_open, expected, actual)
        return actual, expected


def measure_error(actual: Any, expected: Any) -> float:
    """The relative L2 error of floats, or the fraction of integers that differ.

    It is infinite if they differ in type, in shape, or in where their NaNs and infinities are.
    """
    actual, expected = _as_comparable(actual), _as_comparable(expected)
    if _describe(actual) != _describe(expected):
        return math.inf
    if not isinstance(expected, torch.Tensor) or torch.equal(actual, expected):
        return 0.0
    actual, expected = as_real(actual), as_real(expected)
    if not expected.is_floating_point():
        return int((actual != expected).sum()) / int(expected.numel())
    actual, expected = actual.double(), expected.double()
    if not (finite := actual.isfinite() & expected.isfinite()).all():
        if not _agree_in_kind(actual, expected).all():
            return math.inf
        actual, expected = actual[finite], expected[finite]
    if not (masked := _find_masked(expected)).any():
        return _relative_error(actual, expected)
    return max(_relative_error(actual[part], expected[part]) for part in (masked, ~masked))


def _as_comparable(value: Any) -> Any:
    if isinstance(value, float):
        return torch.tensor(value, dtype=torch.float64, device="cpu")
    if not isinstance(value, torch.Tensor):
        return value
    # PyTorch compares neither sparse tensors nor complex halves, which are refused later.
    value = value.detach().to_dense()
    return value.to(torch.complex64) if value.dtype == torch.complex32 else value


def _agree_in_kind(actual: torch.Tensor, expected: torch.Tensor) -> torch.Tensor:
    finite = actual.isfinite() & expected.isfinite()
    return finite | (actual == expected) | (actual.isnan() & expected.isnan())


def _describe(value: object) -> str:
    if isinstance(value, torch.Tensor):
        return f"{str(value.dtype).removeprefix('torch.')}{list(value.shape)}"
    return repr(value)


def _describe_elements(
    actual: torch.Tensor, expected: torch.Tensor, wrong: torch.Tensor, how: str = ""
) -> str:
    first = wrong.nonzero()[0].tolist()
    return (
        f"differs{how} in {int(wrong.sum())} of {wrong.numel()} elements; at {first} it is "
        f"{actual[*first].item()}, but in eager {expected[*first].item()}"
    )


def _find_masked(values: torch.Tensor) -> torch.Tensor:
    """The elements that a mask such as -1e9 has set, which would drown the error of the rest."""
    sizes = values.abs()
    huge = sizes >= _LEAST_MASK
    if huge.any() and not huge.all() and sizes[huge].min() >= _MASK_GAP * sizes[~huge].max():
        return huge
    return torch.zeros_like(huge)


def _relative_error(actual: torch.Tensor, expected: torch.Tensor) -> float:
    if not expected.any():
        return math.inf if actual.any() else 0.0
    # Scaling keeps the squares of huge and tiny values in range.
    scale = expected.abs().max()
    error = float((actual / scale - expected / scale).norm() / (expected / scale).norm())
    return math.inf if math.isnan(error) else error

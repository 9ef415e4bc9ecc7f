"""What a call leaves behind, and whether that is what eager PyTorch leaves."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

import torch

from ingle._errors import Error
from ingle._method import Method
from ingle._model import Model
from ingle._structure import flatten
from ingle._verify.eager import Eager, copy_arguments

# Tensors and constants, each by the words that a message has for it.
Outcome = dict[str, Any]

_TOLERANCE = 1e-4
_COARSER_TOLERANCES = {torch.float16: 1e-2, torch.bfloat16: 5e-2}
_LEAST_MASK, _MASK_GAP = 5000, 20


def find_leaves(value: object, name: str) -> list[tuple[str, Any]]:
    return flatten(value, name, lambda item: not isinstance(item, Mapping | tuple | list))


def find_arguments(args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return find_leaves(args, "") + find_leaves(kwargs, "")


def run_both(model: Model, eager: Eager, name: str, call: Method) -> tuple[Outcome, Outcome]:
    """Makes the call in each. Returns the compiled model's outcome, and eager's."""

    def describe(result: object, *arguments: Any) -> Outcome:
        outcome = {f"'{key}'": leaf for key, leaf in find_leaves(result, "result")}
        return outcome | {f"argument '{key}'": leaf for key, leaf in find_arguments(*arguments)}

    args, kwargs = copy_arguments(call)
    expected = describe(eager.call(name, args, kwargs), args, kwargs)
    args, kwargs = copy_arguments(call)
    actual = describe(vars(model)[name](*args, **kwargs), args, kwargs)
    for path, compiled, own in eager.pair_attributes(Model.state(model)):
        actual[f"state '{path}'"], expected[f"state '{path}'"] = compiled, own
    return actual, expected


class Comparison:
    """Holds values to a tolerance, and remembers the largest error."""

    def __init__(self, tolerance: float | None) -> None:
        if tolerance is not None and not (isinstance(tolerance, numbers.Real) and tolerance >= 0):
            raise Error(f"tolerance is {tolerance!r}; give a relative error, such as 1e-3")
        self._is_given = tolerance is not None
        self._tolerance = _TOLERANCE if tolerance is None else tolerance
        self.largest_error = 0.0

    def find_difference(self, actual: Outcome, expected: Outcome) -> str | None:
        if missing := [key for key in expected if key not in actual]:
            return f"it gives no {missing[0]}"
        if extra := [key for key in actual if key not in expected]:
            return f"eager gives no {extra[0]}"
        if not self._is_given:
            # A float32 result is no more precise than the float16 that it came from.
            for dtype in {v.dtype for v in expected.values() if isinstance(v, torch.Tensor)}:
                self._tolerance = max(self._tolerance, _COARSER_TOLERANCES.get(dtype, 0))
        for key in expected:
            if difference := self.compare(actual[key], expected[key]):
                return f"{key} {difference}"
        return None

    def compare(self, actual: Any, expected: Any) -> str | None:
        """What is wrong with `actual`, as the end of a sentence."""
        if isinstance(actual, float) and isinstance(expected, float):
            actual, expected = torch.tensor([actual, expected], dtype=torch.float64)
        if (found := _describe(actual)) != (wanted := _describe(expected)):
            return f"is {found}, but in eager {wanted}"
        if not isinstance(expected, torch.Tensor) or torch.equal(actual, expected):
            return None
        actual, expected = actual.detach(), expected.detach()
        if not expected.is_floating_point():
            return _describe_elements(actual, expected, actual != expected)
        finite = actual.isfinite() & expected.isfinite()
        agree = finite | (actual == expected) | (actual.isnan() & expected.isnan())
        if not agree.all():
            return _describe_elements(actual, expected, ~agree, " by a NaN or an infinity")
        actual, expected = actual[finite].double(), expected[finite].double()
        masked = _find_masked(expected)
        error = max(_relative_error(actual[part], expected[part]) for part in (masked, ~masked))
        self.largest_error = max(self.largest_error, error)
        if error > self._tolerance:
            return f"has a relative error of {error:.1e}, above {self._tolerance:.1e}"
        return None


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

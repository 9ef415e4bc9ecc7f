"""Python numbers that vary, among the arguments and results of a traced method.

In the trace, such an argument is the first extent of an empty tensor, and such a result is a tensor
of rank 0.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import torch

from ingle._frontend.dynamic.shapes import Shapes
from ingle._model.structure import Scalar, find_leaves, flatten, is_tensor, map_leaves

_KINDS: dict[type, Scalar] = {
    **dict.fromkeys((int, torch.SymInt), Scalar(int)),
    **dict.fromkeys((float, torch.SymFloat), Scalar(float)),
    **dict.fromkeys((bool, torch.SymBool), Scalar(bool)),
}
_DTYPES = {int: torch.int64, float: torch.float64, bool: torch.bool}


def mark_numbers(arguments: Any, shapes: Shapes) -> Any:
    """Puts a Scalar in the place of each int that varies."""
    places, varying = itertools.count(), set(shapes.numbers.values())
    return map_leaves(arguments, lambda leaf: Scalar(int) if next(places) in varying else leaf)


def pass_inputs(arguments: Any, inputs: Sequence[torch.Tensor]) -> Any:
    """Copies the example's arguments, with the traced inputs in their places."""
    remaining = iter(inputs)

    def replace(leaf: Any) -> Any:
        if isinstance(leaf, Scalar):
            return next(remaining).shape[0]
        return next(remaining) if is_tensor(leaf) else leaf

    return map_leaves(arguments, replace)


def _is_symbolic(leaf: object) -> bool:
    return isinstance(leaf, torch.SymInt | torch.SymFloat | torch.SymBool)


class NumberResults:
    """Serves all the traces of a method, since a number is a constant in one that fixes it.

    A number also varies if it is another constant in each of two traces.
    """

    def __init__(self) -> None:
        self._varying: set[int] = set()
        self._constants: dict[int, tuple[type, str]] = {}

    def _compare_constants(self, result: Any) -> None:
        for place, (_, leaf) in enumerate(find_leaves(result, "")):
            if type(leaf) in (int, float, bool):
                kind, spelling = self._constants.setdefault(place, (type(leaf), repr(leaf)))
                if kind is type(leaf) and spelling != repr(leaf):
                    self._varying.add(place)

    def mark(self, result: Any, name: str) -> tuple[Any, list[torch.Tensor]]:
        """Returns the result with a Scalar for each number that varies, and their tensors."""
        self._compare_constants(result)
        leaves = flatten(result, name, lambda leaf: is_tensor(leaf) or _is_symbolic(leaf))
        if not self._varying and not any(_is_symbolic(leaf) for _, leaf in leaves):
            return result, []
        places, tensors = itertools.count(), []

        def replace(leaf: Any) -> Any:
            place = next(places)
            if not _is_symbolic(leaf) and not (place in self._varying and type(leaf) in _KINDS):
                return leaf
            self._varying.add(place)
            scalar = _KINDS[type(leaf)]
            tensors.append(torch.scalar_tensor(leaf, dtype=_DTYPES[scalar.kind]))
            return scalar

        return map_leaves(result, replace), tensors

"""Traces the weights that closures hold, whose values export would put into the graph."""

import operator
from collections.abc import Iterable

import torch

from ingle._frontend.compat.tensors import untraced
from ingle._frontend.module.checkpoint import CheckpointNames, identity
from ingle._frontend.module.state import Attribute, span_of
from ingle._frontend.tensors import is_spellable


class EnclosedWeights:
    def __init__(self, module: torch.nn.Module, checkpoint: CheckpointNames) -> None:
        self._module, self._checkpoint = module, checkpoint
        self._replaced: set[str] = set()
        self._state: set[str] = set()

    def leave_alone(self, state: Iterable[Attribute]) -> bool:
        """An assignment to state parts it from a closure's tensor. Says if a trace mixed them."""
        paths = {holder.name for attribute in state for holder in attribute.holders}
        self._state |= paths
        return not paths.isdisjoint(self._replaced)

    def find_stand_in(self, tensor: torch.Tensor) -> torch.Tensor:
        """For a weight or a view of one, the same of what the module now holds in its place."""
        with untraced():
            found = self._find_owner(tensor) if is_spellable(tensor) else None
        if found is None or found[0] in self._state:
            return tensor
        path, offset = found
        held = operator.attrgetter(path)(self._module)
        if not isinstance(held, torch.Tensor):
            return tensor
        self._replaced.add(path)
        return held if offset is None else held.as_strided(tensor.shape, tensor.stride(), offset)

    def _find_owner(self, tensor: torch.Tensor) -> tuple[str, int | None] | None:
        """A weight's path and, unless `tensor` is all of it, where in it `tensor` starts."""
        weights = self._checkpoint.find_sharers(tensor)
        for path, weight in weights:
            if identity(weight) == identity(tensor):
                return path, None
        for path, weight in weights:
            (begin, end), (first, last) = span_of(tensor), span_of(weight)
            is_plain = weight.is_contiguous() and weight.dtype == tensor.dtype
            if is_plain and first <= begin < end <= last:
                return path, (begin - first) // tensor.element_size()
        return None

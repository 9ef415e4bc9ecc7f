"""Lets Python code branch on a tensor of rank 0 that nothing can change."""

import contextlib
from collections.abc import Iterator

import torch

from ingle._frontend.compat.exporting import ValueNeeded
from ingle._frontend.module.checkpoint import CheckpointNames
from ingle._frontend.module.state import Attribute, MoreState, version
from ingle._frontend.tensors import has_data


def needs_a_value(error: BaseException | None) -> bool:
    while error and not isinstance(error, ValueNeeded):
        error = error.__cause__
    return error is not None


def read_scalars(
    attributes: list[Attribute], checkpoint: CheckpointNames
) -> dict[Attribute, float]:
    """The values of those that no checkpoint replaces."""
    # In inference mode, no version would show a write to one.
    if any(attribute.tensor.is_inference() for attribute in attributes):
        return {}
    return {
        attribute: attribute.tensor.item()
        for attribute in attributes
        if not attribute.tensor.dim()
        and has_data(attribute.tensor)
        and checkpoint.is_constant(attribute.tensor)
    }


@contextlib.contextmanager
def reveal_scalars(values: dict[Attribute, float]) -> Iterator[list[torch.Tensor]]:
    """Export follows the value of a scalar only if it saw `torch.tensor` make it."""
    made = {a: torch.tensor(value, dtype=a.tensor.dtype) for a, value in values.items()}
    versions = {attribute: version(tensor) for attribute, tensor in made.items()}
    before = {holder: holder.get() for attribute in values for holder in attribute.holders}
    for attribute, tensor in made.items():
        for holder in attribute.holders:
            holder.set(tensor)
    yield list(made.values())
    if written := [
        attribute
        for attribute, tensor in made.items()
        if version(tensor) != versions[attribute]
        or any(holder.get() is not tensor for holder in attribute.holders)
    ]:
        raise MoreState(written)
    for holder, old in before.items():
        holder.set(old)

"""Makes up values for the tensors that have no data, so that a module can run in eager."""

import contextlib
import math
from collections.abc import Iterator

import torch

from ingle._frontend.tensors import has_data
from ingle._verify.dry_run import zeros_like
from ingle._verify.eager import Eager, replace_attribute

# A module has no data mostly because it is large, so a larger tensor repeats its elements.
_LARGEST_DENSE = 1 << 18


def lacks_weights(eager: Eager) -> bool:
    return not all(has_data(attribute.tensor) for attribute in eager.attributes)


@contextlib.contextmanager
def random_weights(eager: Eager) -> Iterator[None]:
    generator = torch.Generator().manual_seed(0)
    with contextlib.ExitStack() as undo:
        for attribute in eager.attributes:
            if has_data(tensor := attribute.tensor):
                continue
            is_weight = tensor.is_floating_point() and not eager.find_state_name(attribute)
            values = _draw(tensor, generator) if is_weight else zeros_like(tensor)
            replace_attribute(undo, attribute, tensor, values)
        yield


def _draw(tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    shape, is_dense = tensor.shape, tensor.numel() <= _LARGEST_DENSE
    values = torch.empty(shape if is_dense else (sum(shape),), dtype=torch.float32, device="cpu")
    if len(shape) < 2:
        # It may be a variance or a divisor.
        values.uniform_(0.5, 1.5, generator=generator)
    else:
        values.normal_(0, max(math.prod(shape[1:]), 1) ** -0.5, generator=generator)
    values = values.to(tensor.dtype)
    return values if is_dense else values.as_strided(shape, [1] * len(shape))

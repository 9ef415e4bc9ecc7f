"""Rules for statistics."""

from typing import Any

from torch import Tensor

from ingle._frontend.decompositions.rules import aten, decomposes


@decomposes(aten.std_mean.correction)
def std_mean(x: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
    # PyTorch's rule takes the root of a variance that may have overflowed.
    deviation = aten.std.correction(x, *args, **kwargs)
    return deviation, aten.var_mean.correction(x, *args, **kwargs)[1]

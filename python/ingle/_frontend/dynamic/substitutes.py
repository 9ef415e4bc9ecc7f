"""Other ways to compute the functions that, as PyTorch traces them, restrict a size that varies.

Each returns NotImplemented where the function itself will do.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F

from ingle._frontend.compat.symbols import statically_known_true


def _per_axis(value: Any, rank: int) -> list[Any]:
    values = list(value) if isinstance(value, Sequence) else [value]
    return values * rank if len(values) == 1 else values


def _has_symbols(values: Sequence[Any]) -> bool:
    return any(isinstance(value, torch.SymInt) for value in values)


def _spans_input(input: torch.Tensor, rank: int, kernel_size: Any, padding: Any) -> bool:
    """A window's size is a plain int in every schema, so it can vary only in a reduction."""
    window = _per_axis(kernel_size, rank)
    if not _has_symbols(window) or len(window) != rank or any(_per_axis(padding, rank)):
        return False
    pairs = zip(window, input.shape[-rank:], strict=False)
    return input.dim() - rank in (1, 2) and all(statically_known_true(a == b) for a, b in pairs)


def _max_pool(
    rank: int,
    input: torch.Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    if _per_axis(dilation, rank) == [1] * rank and _spans_input(input, rank, kernel_size, padding):
        return input.amax(list(range(-rank, 0)), keepdim=True)
    if rank > 1:
        return NotImplemented
    stride = kernel_size if stride in (None, [], ()) else stride
    options = zip((1, 1, 0, 1), (kernel_size, stride, padding, dilation), strict=True)
    window, step, margin, gap = ([first, *_per_axis(value, 1)] for first, value in options)
    return torch.max_pool2d(input.unsqueeze(-2), window, step, margin, gap, ceil_mode).squeeze(-2)


def _avg_pool(
    rank: int,
    input: torch.Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Any:
    if divisor_override is None and _spans_input(input, rank, kernel_size, padding):
        return input.mean(list(range(-rank, 0)), keepdim=True)
    return NotImplemented


def _adaptive_avg_pool(rank: int, input: torch.Tensor, output_size: Any) -> Any:
    """The function itself asks which axes are 1, and so takes a trace for each answer."""
    lengths = _per_axis(output_size, rank)
    if _has_symbols(lengths) or lengths != [1] * rank or input.dim() - rank not in (1, 2):
        return NotImplemented
    return input.mean(list(range(-rank, 0)), keepdim=True)


def _new_tensor(self: torch.Tensor, data: Any, *, dtype: Any = None, **options: Any) -> Any:
    if not _has_symbols(data if isinstance(data, Sequence) else [data]):
        return NotImplemented
    return torch.tensor(data, dtype=dtype or self.dtype)


SUBSTITUTES: dict[Any, Callable[..., Any]] = {
    torch.Tensor.new_tensor: _new_tensor,
    **{
        getattr(space, f"{name}{rank}d"): functools.partial(function, rank)
        for space, name, function in (
            (F, "max_pool", _max_pool),
            (torch, "max_pool", _max_pool),
            (F, "avg_pool", _avg_pool),
            (F, "adaptive_avg_pool", _adaptive_avg_pool),
        )
        for rank in (1, 2, 3)
    },
}

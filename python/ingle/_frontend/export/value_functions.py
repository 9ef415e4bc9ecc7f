"""Restates the functions of PyTorch's whose C++ code reads a tensor's values.

Export cannot trace that code. Here the values become run-time numbers and checks.
Each gives NotImplemented where the function itself will do.
"""

import itertools
from collections.abc import Callable
from typing import Any

import torch

from ingle._frontend.compat import internal_ops
from ingle._frontend.compat.symbols import assume


def _equal(input: torch.Tensor, other: torch.Tensor) -> Any:
    return input.shape == other.shape and (input == other).all().item()


def _allclose(input: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
    return torch.isclose(input, *args, **kwargs).all().item()


def _narrow(input: torch.Tensor, dim: int, start: Any, length: Any) -> Any:
    if not isinstance(start, torch.Tensor) or start.dim() or start.is_floating_point():
        return NotImplemented
    size = input.shape[dim]
    start = torch.where(start < 0, start + size, start)
    internal_ops.assert_async.msg((start >= 0) & (start + length <= size), "narrow leaves its axis")
    first: Any = start.item()
    assume(first >= 0)
    assume(first + length <= size)
    return input.narrow(dim, first, length)


def _tensor_split(input: torch.Tensor, places: Any = None, dim: int = 0, **named: Any) -> Any:
    places = named.get("tensor_indices_or_sections", places)
    if not isinstance(places, torch.Tensor) or places.dim() > 1 or places.dtype != torch.int64:
        return NotImplemented
    if not places.dim():
        return input.tensor_split(int(places.item()), dim)
    bounds = [None, *places.tolist(), None]
    return tuple(torch.ops.aten.slice(input, dim, *pair) for pair in itertools.pairwise(bounds))


def _cov(
    input: torch.Tensor,
    *,
    correction: int = 1,
    fweights: torch.Tensor | None = None,
    aweights: torch.Tensor | None = None,
) -> torch.Tensor:
    if input.dim() > 2 or input.dtype == torch.bool:
        raise RuntimeError("cov takes numbers in at most two dimensions")
    rows = input if input.dim() == 2 else input.reshape(1, -1)
    weights = _multiply_weights(rows.shape[1], fweights, aweights)
    if weights is None:
        total = torch.scalar_tensor(rows.shape[1], dtype=torch.int64)
    else:
        total = weights.sum()
        internal_ops.assert_async.msg(total != 0, "the weights of cov sum to zero")
    weighted = rows if weights is None else rows * weights
    centred = rows - (weighted.sum(1) / total)[:, None]
    freedom = total - correction
    if weights is not None and aweights is not None and correction:
        freedom = total - correction * (weights * aweights).sum() / total
    products = centred @ (centred if weights is None else centred * weights).T.conj()
    return (products / freedom.clamp(min=0)).squeeze()


def _multiply_weights(
    count: int, frequencies: torch.Tensor | None, reliabilities: torch.Tensor | None
) -> torch.Tensor | None:
    product = None
    for weights, is_float in (frequencies, False), (reliabilities, True):
        if weights is None:
            continue
        if weights.dim() > 1 or weights.numel() != count or weights.is_floating_point() != is_float:
            raise RuntimeError("cov takes an int fweight and a float aweight for each observation")
        internal_ops.assert_async.msg((weights >= 0).all(), "a weight of cov is negative or NaN")
        product = weights if product is None else product * weights
    return product


def _corrcoef(input: torch.Tensor) -> Any:
    if input.is_complex():
        return NotImplemented
    covariance = _cov(input)
    if not covariance.dim():
        return covariance / covariance
    deviations = covariance.diagonal().sqrt()
    return (covariance / deviations[:, None] / deviations).clamp(-1, 1)


_RESTATEMENTS: dict[str, Callable[..., Any]] = {
    "equal": _equal,
    "allclose": _allclose,
    "narrow": _narrow,
    "tensor_split": _tensor_split,
    "cov": _cov,
    "corrcoef": _corrcoef,
}
VALUE_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    getattr(owner, name): function
    for name, function in _RESTATEMENTS.items()
    for owner in (torch, torch.Tensor)
}

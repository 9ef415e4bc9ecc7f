"""Rules for simple functions of one or two elements."""

import math

import torch
from torch import Tensor

from ingle._frontend.compat import internal_ops
from ingle._frontend.compat.tensors import untraced
from ingle._frontend.decompositions.rules import aten, decomposes, float_dtype, widen


def _is_negative_zero_turned() -> bool:
    """Whether the angle of -0.0 is pi, which depends on PyTorch's version."""
    with untraced():
        return bool(torch.tensor(-0.0, device="cpu").angle() > 0)


@decomposes(aten.angle.default)
def angle(x: Tensor) -> Tensor:
    if x.is_complex():
        raise NotImplementedError("complex numbers")
    x = x.to(float_dtype(x))
    is_turned = x.signbit() if _is_negative_zero_turned() else x < 0
    return torch.where(x.isnan(), x, torch.zeros_like(x).masked_fill(is_turned, math.pi))


@decomposes(aten.threshold_backward.default, mends_dtype=True)
def threshold_backward(gradient: Tensor, x: Tensor, threshold: float) -> Tensor:
    dtype = torch.result_type(gradient, x)
    limit = threshold if dtype.is_floating_point else int(threshold)
    return torch.where(widen(x.to(dtype)) <= limit, 0, gradient.to(dtype))


@decomposes(aten.native_dropout_backward.default, mends_dtype=True)
def dropout_backward(gradient: Tensor, mask: Tensor, scale: float) -> Tensor:
    return gradient * mask * float(scale)


@decomposes(internal_ops.softmax_backward_data.default)
def softmax_backward(gradient: Tensor, y: Tensor, dim: int, dtype: torch.dtype) -> Tensor:
    """PyTorch's own rule multiplies out, and so makes NaN of an infinity."""
    gradient, y = widen(gradient), widen(y)
    return (y * (gradient - (gradient * y).sum(dim, keepdim=True))).to(dtype)


@decomposes(aten.rrelu_with_noise_functional.default)
def rrelu(
    x: Tensor,
    noise: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    generator: torch.Generator | None = None,
) -> tuple[Tensor, Tensor]:
    if training:
        raise NotImplementedError("random slopes")
    return torch.nn.functional.leaky_relu(x, (lower + upper) / 2), noise.clone()

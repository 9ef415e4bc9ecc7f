"""Rules for simple functions of one or two elements."""

import math

import torch
from torch import Tensor

from ingle._frontend.compat import internal_ops
from ingle._frontend.compat.tensors import untraced
from ingle._frontend.decompositions.rules import aten, decomposes, float_dtype, widen

_INTEGERS_BY_SIZE = {2: torch.int16, 4: torch.int32, 8: torch.int64}


@decomposes(aten.signbit.default)
def signbit(x: Tensor) -> Tensor:
    return (torch.ones_like(x).copysign(x) if x.is_floating_point() else x) < 0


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


@decomposes(aten.remainder.Scalar_Tensor)
def remainder_of_number(a: float, b: Tensor) -> Tensor:
    return torch.full((), a, dtype=torch.result_type(b, a)) % b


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


@decomposes(aten.softshrink.default)
def softshrink(x: Tensor, lambd: float = 0.5) -> Tensor:
    """PyTorch's own rule rounds a 16-bit float after each of its steps."""
    if not 0 <= lambd <= torch.finfo(x.dtype).max:
        raise NotImplementedError("a lambda that is out of range")
    wide, limit = widen(x), widen(x.new_full((), lambd))
    return torch.where(wide.abs() > limit, wide - limit.copysign(wide), wide * 0).to(x.dtype)


@decomposes(aten.fmax.default)
def fmax(a: Tensor, b: Tensor) -> Tensor:
    return torch.where(a.isnan() | (b > a), b, a)


@decomposes(aten.fmin.default)
def fmin(a: Tensor, b: Tensor) -> Tensor:
    return torch.where(a.isnan() | (b < a), b, a)


@decomposes(aten.hypot.default)
def hypot(a: Tensor, b: Tensor) -> Tensor:
    dtype = torch.result_type(a, b)
    a, b = a.to(dtype).double().abs(), b.to(dtype).double().abs()
    if dtype == torch.float64:
        long, short = a.maximum(b), a.minimum(b)
        # Squaring the ratio cannot overflow.
        length = torch.where(long == 0, 0, long * (1 + (short / long).square()).sqrt())
    else:
        length = (a.square() + b.square()).sqrt()
    return length.masked_fill(a.isinf() | b.isinf(), math.inf).to(dtype)


@decomposes(aten.nextafter.default)
def nextafter(x: Tensor, goal: Tensor) -> Tensor:
    dtype = torch.result_type(x, goal)
    x, goal = x.to(dtype), goal.to(dtype)
    # Zero takes the goal's sign, so that its step is away from zero.
    bits = torch.where(x == 0, x.copysign(goal), x).view(_INTEGERS_BY_SIZE[dtype.itemsize])
    moved = torch.where((x == 0) | ((x < goal) == (x > 0)), bits + 1, bits - 1).view(dtype)
    return torch.where(x.isnan() | goal.isnan(), math.nan, torch.where(x == goal, goal, moved))


@decomposes(aten.frexp.Tensor)
def frexp(x: Tensor) -> tuple[Tensor, Tensor]:
    fraction_bits, bias, exponent_mask = 52, 1022, 0x7FF
    is_denormal = x.double().abs() < torch.finfo(torch.float64).tiny
    bits = torch.where(is_denormal, x.double() * 2.0**64, x.double()).view(torch.int64)
    exponent = ((bits >> fraction_bits) & exponent_mask) - bias
    mantissa = (bits - (exponent << fraction_bits)).view(torch.float64).to(x.dtype)
    is_plain = x.isfinite() & (x != 0)
    exponent = torch.where(is_plain, exponent - 64 * is_denormal, 0)
    return torch.where(is_plain, mantissa, x), exponent.int()

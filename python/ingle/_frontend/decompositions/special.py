"""Rules for special functions. Each works in float64, and rounds once."""

import math
from collections.abc import Sequence

import torch
from numpy.polynomial import Polynomial
from torch import Tensor

from ingle._frontend.decompositions.rules import aten, decomposes, float_dtype, widen

# B2, B4 and so on, by their number.
_BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730, 14: 7 / 6}
# Recurrences move an argument up by this much, to where those terms reach full precision.
_SHIFT = 12


def _polynomial(x: Tensor, coefficients: Sequence[float]) -> Tensor:
    """The constant term comes first."""
    total = torch.full_like(x, coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


def _steps_from(x: Tensor) -> Tensor:
    """x, x + 1 and so on, along a new last dimension."""
    return x.unsqueeze(-1) + torch.arange(_SHIFT, dtype=x.dtype)


def _half_turns(x: Tensor) -> Tensor:
    """pi * x, less a multiple of pi. Reducing first keeps the zeros of the sine exact."""
    return (x - x.round()) * math.pi


@decomposes(aten.lgamma.default)
def lgamma(argument: Tensor) -> Tensor:
    x = argument.double()
    positive = torch.where(x < 0, 1 - x, x)
    is_small = positive < _SHIFT
    z = torch.where(is_small, positive + _SHIFT, positive)
    series = _polynomial(z**-2, [b / (k * (k - 1)) for k, b in _BERNOULLI.items()]) / z
    stirling = (z - 0.5) * z.log() - z + math.log(2 * math.pi) / 2 + series
    value = stirling - torch.where(is_small, _steps_from(positive).prod(-1).log(), 0)
    value = torch.where(x < 0, math.log(math.pi) - _half_turns(x).sin().abs().log() - value, value)
    value = value.masked_fill((x == 1) | (x == 2), 0).masked_fill(x.isinf(), math.inf)
    return value.to(float_dtype(argument))


@decomposes(aten.digamma.default)
def digamma(argument: Tensor) -> Tensor:
    x = argument.double()
    positive = torch.where(x < 0, 1 - x, x)
    z = positive + _SHIFT
    series = _polynomial(z**-2, [0, *(b / k for k, b in _BERNOULLI.items())])
    value = z.log() - 0.5 / z - series - _steps_from(positive).reciprocal().sum(-1)
    value = torch.where(x < 0, value - math.pi / _half_turns(x).tan(), value)
    value = torch.where(x == 0, -1 / x, value.masked_fill((x < 0) & (x == x.round()), math.nan))
    return value.to(float_dtype(argument))


@decomposes(aten.polygamma.default)
def polygamma(n: int, argument: Tensor) -> Tensor:
    if n == 0:
        return digamma(argument)
    x = argument.double()
    positive = torch.where(x < 0, 1 - x, x)
    z = positive + _SHIFT
    # The sum of (positive + k) ** -(n + 1) over all k, with its tail by Euler and Maclaurin.
    terms = [1 / n, *(b * math.comb(n + k - 1, n) / k for k, b in _BERNOULLI.items())]
    tail = (_polynomial(z**-2, terms) + 0.5 / z) * z**-n
    size = (_steps_from(positive).pow(-n - 1).sum(-1) + tail) * float(math.factorial(n))
    sign = (-1) ** (n + 1)

    # Each derivative of the cotangent is a polynomial in it.
    derivative = Polynomial([0, 1])
    for _ in range(n):
        derivative = -math.pi * Polynomial([1, 0, 1]) * derivative.deriv()
    # At its poles eager's trigamma gives the large number that the rounding of pi leaves.
    dtype = float_dtype(argument)
    angle = (widen(argument.to(dtype)) * math.pi).double() if n == 1 else _half_turns(x)
    reflected = -size - math.pi * _polynomial(1 / angle.tan(), list(derivative.coef))
    if n > 1:
        reflected = reflected.masked_fill(x == x.round(), sign * math.inf)
        # Eager's series for these orders multiplies an infinite argument by 0.
        size = size.masked_fill(x == math.inf, math.nan)
    return torch.where(x < 0, reflected, sign * size).to(dtype)


@decomposes(aten.erfinv.default)
def erfinv(argument: Tensor) -> Tensor:
    y = argument.double().abs()
    # Winitzki's approximation is within 0.3%, and each of Halley's steps triples the digits.
    log = (-y).log1p() + y.log1p()
    middle = 2 / (math.pi * 0.147) + log / 2
    x = ((middle.square() - log / 0.147).sqrt() - middle).clamp_min(0).sqrt()
    for _ in range(3):
        excess = torch.where(y < 0.5, x.erf() - y, (1 - y) - x.erfc())
        step = excess * x.square().exp() * (math.sqrt(math.pi) / 2)
        x = x - step / (1 + x * step)
    return x.masked_fill(y == 1, math.inf).copysign(argument.double()).to(float_dtype(argument))


@decomposes(aten.i0.default)
def i0(argument: Tensor) -> Tensor:
    x = argument.double().abs()
    # I0(x) is the mean of exp(x cos t), for which 32 points are exact while x is below 40.
    angles = (torch.arange(32, dtype=x.dtype) + 0.5) * (math.pi / 32)
    near = (x.unsqueeze(-1) * (angles.cos() - 1)).exp().mean(-1)
    terms = [math.prod((2 * j + 1) ** 2 / (8 * j + 8) for j in range(k)) for k in range(12)]
    far = _polynomial(1 / x, terms) / (2 * math.pi * x).sqrt()
    # Eager's result overflows when its exponential does.
    dtype = float_dtype(argument)
    growth = x.exp() if dtype == torch.float64 else x.float().exp()
    return (torch.where(x < 40, near, far) * growth).to(dtype)

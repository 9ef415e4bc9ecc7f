"""Rules for special functions. Each is elementwise throughout, so that it fuses into one map.

Most work in float64, and round once.
"""

import functools
import math
import operator
import statistics
from collections.abc import Sequence

import numpy as np
import torch
from numpy.polynomial import Chebyshev, Polynomial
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


def _long_polynomial(x: Tensor, coefficients: Sequence[float]) -> Tensor:
    """By Estrin's scheme, in which few steps wait for each other."""
    terms: list[Tensor | float] = list(coefficients)
    while len(terms) > 2:
        pairs = [x * odd + even for even, odd in zip(terms[::2], terms[1::2], strict=False)]
        terms, x = [*pairs, *terms[2 * len(pairs) :]], x.square()
    return x * terms[1] + terms[0]


def _steps_from(x: Tensor) -> list[Tensor]:
    return [x, *(x + step for step in range(1, _SHIFT))]


def _sum(terms: list[Tensor]) -> Tensor:
    return functools.reduce(operator.add, terms)


def _half_turns(x: Tensor) -> Tensor:
    """pi * x, less a multiple of pi. Reducing first keeps the zeros of the sine exact."""
    return (x - x.round()) * math.pi


@decomposes(aten.lgamma.default)
def lgamma(argument: Tensor) -> Tensor:
    x = argument.double()
    # The sine of a tiny x would make a quotient overflow, and the recurrence serves there too.
    is_reflected = x < -0.5
    start = torch.where(is_reflected, 1 - x, x)
    is_small = start < _SHIFT
    z = torch.where(is_small, start + _SHIFT, start)
    series = _polynomial(z**-2, [b / (k * (k - 1)) for k, b in _BERNOULLI.items()]) / z
    stirling = (z - 0.5) * z.log() - z + math.log(2 * math.pi) / 2 + series
    # Factors from opposite ends make shorter chains than a running product.
    steps = _steps_from(start)
    pairs = [steps[k] * steps[-1 - k] for k in range(_SHIFT // 2)]
    product = torch.where(is_small, functools.reduce(operator.mul, pairs), 1)
    reflection = torch.where(is_reflected, math.pi / _half_turns(x).sin(), 1)
    value = stirling - (product * reflection).abs().log()
    value = torch.where(is_reflected, -value, value)
    # Far to the left every float is a pole, whose infinity Stirling's overflow would cancel.
    is_infinite = (x < -(2.0**52)) | (x == math.inf)
    value = value.masked_fill((x == 1) | (x == 2), 0).masked_fill(is_infinite, math.inf)
    return value.to(float_dtype(argument))


@decomposes(aten.digamma.default)
def digamma(argument: Tensor) -> Tensor:
    x = argument.double()
    positive = torch.where(x < 0, 1 - x, x)
    z = positive + _SHIFT
    series = _polynomial(z**-2, [0, *(b / k for k, b in _BERNOULLI.items())])
    value = z.log() - 0.5 / z - series - _sum([step.reciprocal() for step in _steps_from(positive)])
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
    head = _sum([step.reciprocal() ** (n + 1) for step in _steps_from(positive.abs())])
    size = (head + tail) * float(math.factorial(n))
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


@functools.cache
def _fit_erfinv(most: float, degree: int) -> tuple[float, float, list[float]]:
    """erfinv(y) / y as a polynomial in offset + scale / (9 + w), where w = -log(1 - y^2)."""

    def ratio(t: float) -> float:
        w = 1 / t - 9
        y = math.sqrt(-math.expm1(-w))
        return -statistics.NormalDist().inv_cdf(math.exp(-w) / (2 + 2 * y)) / (y * math.sqrt(2))

    domain = [1 / (9 + most), 1 / 9]
    series = Chebyshev.interpolate(np.vectorize(ratio), degree, domain)
    offset, scale = map(float, series.mapparms())
    return offset, scale, list(map(float, series.convert(domain, Polynomial).coef))


@decomposes(aten.erfinv.default)
def erfinv(argument: Tensor) -> Tensor:
    dtype = float_dtype(argument)
    y = widen(argument.to(dtype))
    is_double, size = dtype == torch.float64, y.abs()
    # The float before 1 gives the largest w.
    offset, scale, coefficients = _fit_erfinv(37, 13) if is_double else _fit_erfinv(16, 14)
    w = -((1 - size) * (1 + size)).log()
    x = _long_polynomial(offset + scale / (9 + w), coefficients) * size
    if is_double:
        # One of Halley's steps triples the digits.
        excess = torch.where(size < 0.5, x.erf() - size, (1 - size) - x.erfc())
        step = excess * x.square().exp() * (math.sqrt(math.pi) / 2)
        x = x - step / (1 + x * step)
    return x.masked_fill(size == 1, math.inf).copysign(y).to(dtype)


@decomposes(aten.i0.default)
def i0(argument: Tensor) -> Tensor:
    x, dtype = argument.double().abs(), float_dtype(argument)
    # Up to the limit a power series, and from there on an asymptotic one.
    limit, count = (20, 35) if dtype == torch.float64 else (10, 18)
    near = _long_polynomial(x.square() / 4, [1 / math.factorial(k) ** 2 for k in range(count)])
    terms = [math.prod((2 * j + 1) ** 2 / (8 * j + 8) for j in range(k)) for k in range(limit + 2)]
    far = _long_polynomial(1 / x, terms) / (math.sqrt(2 * math.pi) * x.sqrt())
    # Eager's result overflows when its exponential does.
    growth = x.exp() if dtype == torch.float64 else x.float().exp()
    return torch.where(x < limit, near, far * growth).to(dtype)

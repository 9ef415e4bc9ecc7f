"""Writes lib/Backend/Common/Math/Polynomials.h, the coefficients of the inline math functions.

Each polynomial is a minimax fit, found with Lawson's algorithm on a grid. Its weight turns the
polynomial's error into the relative error of the function that uses it.
"""

import dataclasses
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mpmath as mp
import numpy as np
from numpy.polynomial.polynomial import polyval

HEADER = Path(__file__).resolve().parents[1] / "lib/Backend/Common/Math/Polynomials.h"
GRID = 200
mp.mp.dps = 60


@dataclasses.dataclass
class Fit:
    name: str
    comment: str
    function: Callable[[Any], Any]
    weight: Callable[[Any], Any]
    interval: tuple[float, float]
    # The number of coefficients for float32 and for float64; 0 if that type does not use it.
    counts: tuple[int, int]
    # Where the interval ends for float64, if that differs.
    end64: float | None = None


def odd_tail(function: Callable[[Any], Any]) -> tuple[Callable[[Any], Any], Callable[[Any], Any]]:
    """P and its weight, where function(x) = x + x^3 P(x^2)."""
    return (
        lambda z: (function(mp.sqrt(z)) - mp.sqrt(z)) / z**1.5,
        lambda z: z**1.5 / function(mp.sqrt(z)),
    )


def scaled_erfc(t: Any) -> Any:
    x = 3 * (0.5 + t) / (0.5 - t)
    return (1 + 2 * x) * mp.exp(x * x) * mp.erfc(x)


LOG1P = (lambda f: (mp.log1p(f) - f) / f**2, lambda f: f**2 / mp.log1p(f))
# Rounding can take a reduced argument a little beyond an eighth of a turn.
OCTANT = (0, 0.815**2)
FITS = [
    Fit("Exp", "e^r = 1 + r + r^2 P(r)", lambda r: (mp.expm1(r) - r) / r**2,
        lambda r: r**2 / mp.expm1(r), (-0.3467, 0.3467), (5, 10)),
    Fit("Exp2", "2^r = 1 + r P(r)", lambda r: (2**r - 1) / r,
        lambda r: r / (2**r - 1), (-0.5, 0.5), (6, 11)),
    Fit("Log", "log(1 + f) = f + f^2 P(f)", *LOG1P, (-0.293, 0.4143), (8, 0)),
    Fit("LogToTwo", "log(1 + f) = f + f^2 P(f)", *LOG1P, (0, 1), (8, 0)),
    Fit("Atanh", "2 atanh(s) = 2 s + 2/3 s^3 + s^5 P(z), where z = s^2",
        lambda z: 2 * (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1 - z / 3) / z**2,
        lambda z: z**2 / 2, (0, 0.02944), (3, 7)),
    Fit("Sin", "sin(r) = r + r^3 P(z), where z = r^2", *odd_tail(mp.sin), OCTANT, (3, 6)),
    Fit("Cos", "cos(r) = 1 + z P(z), where z = r^2", lambda z: (mp.cos(mp.sqrt(z)) - 1) / z,
        lambda z: z / mp.cos(mp.sqrt(z)), OCTANT, (4, 7)),
    Fit("Atan", "atan(x) = x + x^3 P(z), where z = x^2", *odd_tail(mp.atan), (0, 1), (8, 20)),
    Fit("Asin", "asin(x) = x + x^3 P(z), where z = x^2", *odd_tail(mp.asin), (0, 0.25), (5, 12)),
    # The weight has a floor, so that the power is sure to vanish at the end.
    Fit("ErfExponent", "erf(x) = 1 - 2^(x P(x))", lambda x: mp.log(mp.erfc(x), 2) / x,
        lambda x: x * mp.ln2 * (mp.erfc(x) + 1e-16) / mp.erf(x), (0, 4), (8, 23), end64=6),
    Fit("Erfc", "(1 + 2 x) e^(x^2) erfc(x) = 1 + s P(t), where s = x / (x + 3) and t = s - 1/2",
        lambda t: (scaled_erfc(t) - 1) / (t + 0.5), lambda t: (t + 0.5) / scaled_erfc(t),
        (-0.5, 0.404), (10, 23)),
]  # fmt: skip


def fit_in_float64(x: Any, values: Any, weights: Any, powers: range) -> Any:
    """Least squares, with ever more weight on the points that are worst off."""
    x, target, weights = (array.astype(float) for array in (x, values * weights, weights))
    # Powers are nearly parallel on the grid. Arnoldi's process makes an orthogonal basis of them,
    # and `basis` has the exact coefficients of each of its columns.
    matrix, basis = np.empty((len(x), 0)), np.empty((len(powers), 0), object)
    column, terms = x**powers.start * weights, np.array([mp.mpf(k == powers.start) for k in powers])
    for _ in powers:
        overlaps = column @ matrix
        column, terms = column - matrix @ overlaps, terms - basis @ overlaps
        length = np.linalg.norm(column)
        matrix, basis = np.c_[matrix, column / length], np.c_[basis, terms / length]
        column, terms = matrix[:, -1] * x, np.roll(basis[:, -1], 1)
    emphasis = np.ones_like(x)
    for _ in range(100):
        solution = np.linalg.lstsq(matrix * emphasis[:, None], target * emphasis)[0]
        emphasis *= np.sqrt(abs(matrix @ solution - target)) + 1e-100
        emphasis /= emphasis.max()
    return basis @ solution


def find_coefficients(fit: Fit, count: int, bits: int) -> list[float]:
    low, high = map(mp.mpf, fit.interval)
    if bits == 53 and fit.end64:
        high = mp.mpf(fit.end64)
    x = np.array([low + (high - low) * mp.sinpi((i + 0.5) / (2 * GRID)) ** 2 for i in range(GRID)])
    values, weights = np.vectorize(fit.function)(x), np.vectorize(fit.weight)(x)
    coefficients = np.array([mp.mpf(0)] * count)
    # Each fit corrects the last. The coefficients are rounded one at a time, so that the later
    # ones make up for the rounding.
    for first in [0, 0, *range(count)]:
        rest = values - polyval(x, coefficients)
        coefficients[first:] += fit_in_float64(x, rest, weights, range(first, count))
        with mp.workprec(bits):
            coefficients[first] = +coefficients[first]
    error = max(abs((values - polyval(x, coefficients)) * weights))
    print(f"{fit.name}, {bits} bits: an error of {float(error * 2**bits):.2f} / 2^{bits}")
    return list(map(float, coefficients))


def describe(fit: Fit) -> str:
    lists = [
        ", ".join(f"{c:.{digits}g}" for c in find_coefficients(fit, count, bits)) if count else ""
        for count, bits, digits in zip(fit.counts, (24, 53), (9, 17), strict=True)
    ]
    return (
        f"/// {fit.comment}.\n"
        f"inline constexpr Polynomial k{fit.name} = {{{{{lists[0]}}}, {{{lists[1]}}}}};\n\n"
    )


if __name__ == "__main__":
    HEADER.write_text(f"""\
//===- Polynomials.h - Minimax fits for math functions ----------*- C++ -*-===//
//
// Written by scripts/fit_polynomials.py. Do not edit.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_BACKEND_COMMON_MATH_POLYNOMIALS_H
#define INGLE_LIB_BACKEND_COMMON_MATH_POLYNOMIALS_H

#include "Lanes.h"

namespace ingle::vmath {{

{"".join(map(describe, FITS))}}} // namespace ingle::vmath

#endif // INGLE_LIB_BACKEND_COMMON_MATH_POLYNOMIALS_H
""")
    subprocess.run(["clang-format-22", "-i", HEADER], check=True)

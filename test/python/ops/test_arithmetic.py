from math import inf, nan

import pytest
import torch
import torch.nn.functional as F
from conftest import assert_matches_eager
from op_cases import assert_family_matches_eager

import ingle

CASES = [
    # Broadcasting and promotion.
    lambda row, column: row + column,
    lambda x, y: torch.add(x, y, alpha=-0.5),
    lambda empty, row: empty * row,
    lambda x, real: real * x,
    lambda n, real: n * real,
    lambda i32, whole: i32 + whole,
    lambda real, whole: real - whole,
    lambda x, double: x - double,
    lambda u8, i8: u8 + i8,
    lambda u8, i32, row: (i32 - u8, u8 + row),
    lambda i32: (i32 * 3 + 7).long(),
    lambda n: (n + 0.5, n * 900_000_007_000),
    lambda u8: (u8 + 200, u8 - 1),
    lambda b, c: (b + c, b * c, b + 2, b * 0.5),
    lambda n: (torch.sub(n, 2, alpha=3), 1 - n),
    lambda x, y, row: torch.addcmul(x, y, row, value=0.5),
    lambda x, y, row: (torch.lerp(x, y, 0.75), torch.lerp(x, y, row)),
    lambda s, n: torch.atan2(s, n),
    lambda x, s, n: (x.copysign(s[1:, None]), n.copysign(-0.0)),
    # Division.
    lambda s, n, m: (s / n, n / m, n / 4),
    lambda n, m: (n // m, n % m, torch.fmod(n, m), torch.div(n, m, rounding_mode="trunc")),
    lambda n: (n // -4, n % -4, torch.fmod(n, 4), torch.div(n, 4, rounding_mode="floor")),
    lambda s, m: (s // m, s % m, torch.fmod(s, m), torch.div(s, m, rounding_mode="trunc")),
    lambda n, s: (n // s, n % s),
    lambda n: (n // 0.1, torch.div(n, 8, rounding_mode=None)),
    lambda u8, i8: (u8 // 3, u8 % 200, i8 // -1, i8 % -1),
    # Powers.
    lambda s: [s**power for power in (0, 1, 2, 3, -1, -2, 0.5, -0.5)],
    lambda x: (x**7, x**-3, x.abs() ** 1.7),
    lambda n, i8: (n**3, n**2.0, i8**11),
    lambda x, y: (x.abs() ** y, 2**y),
    lambda n, m: (n**m, 2**n),
    # Comparisons.
    lambda s, n: (s == n, s != n, s < n, s <= n, s > n, s >= n),
    lambda s: (s == 0, s != 1, s < 0.5, s <= 0.5, s > -inf, s >= nan),
    lambda u8, i8: (u8 > 127, u8 <= i8, i8 < 0.5),
    lambda u8, i8: (u8 < 300, u8 == -1, i8 >= 200, u8 > -1),
    lambda b, c: (b < c, b == 1, b > 0, b < 2),
    # Logic.
    lambda s, c: (torch.logical_and(s, c), torch.logical_or(s, c), torch.logical_xor(s, c)),
    lambda b, c: (b & c, b | c, b ^ c, b & True, b | False, b ^ True, b & 1),
    lambda n, u8: (torch.bitwise_and(n, u8), torch.bitwise_or(n, u8), torch.bitwise_xor(n, u8)),
    lambda n: (torch.bitwise_and(n, 6), torch.bitwise_or(n, 6), torch.bitwise_xor(n, -6)),
    lambda n, m, i8, u8: (n << m, n >> m, i8 << 1, i8 >> 9, u8 >> 3, u8 >> 8),
    lambda i32, n: (i32.bitwise_left_shift(n.int() * 3), i32.bitwise_right_shift(n.int() * 3)),
    # Choices.
    lambda c, s, n: torch.where(c, s, n),
    lambda b, n: (torch.where(b, n, 0.5), torch.where(b, 3, n), torch.where(b, 0.0, -inf)),
    lambda b: (torch.where(b, 1, 0), torch.where(b, False, True)),
    lambda x, c, real: (x.masked_fill(c, -inf), x.masked_fill(c, real)),
    lambda n, b, c: (n.masked_fill(b, 2.7), b.masked_fill(c, False)),
    lambda s, x: (torch.maximum(s, x), torch.minimum(x, s), torch.max(x, s), torch.min(s, x)),
    lambda u8, b, c: (torch.maximum(u8, u8.flip(0)), torch.minimum(b, c)),
    lambda s: (s.clamp(-0.25, 0.75), s.clamp(max=1), s.clip(2, 1), s.clamp(nan, 1)),
    lambda s, n: (s.clamp_min(0), s.clamp_max(0), n.clamp(-2.5, 3)),
    lambda x, s, column: (x.clamp(s, column), x.clamp(max=s)),
    lambda s, n: (F.hardtanh(s, -2, 0.5), F.relu6(s), F.hardtanh(n)),
    lambda x, y: torch.rsub(x, y),
    "x * seven, n + half, n - seven, n.add(m, alpha=minus2), x > half",
    "n // minus2, n % seven, x**seven, n**seven, x.clamp(minus2, half), x.masked_fill(b, seven)",
]


def test_cases():
    assert_family_matches_eager("Arithmetic", CASES)


def test_integer_division_by_zero_is_an_error():
    a, b = torch.tensor([7, -(2**63)]), torch.tensor([2, 3])
    model = assert_matches_eager(lambda a, b: (a // b, a % b), a, b)
    with pytest.raises(ingle.Error, match="integer division by zero"):
        model(a, torch.tensor([2, 0]))
    # The processor traps on this quotient too.
    quotient, rest = model(a, torch.tensor([-1, -1]))
    assert (quotient.tolist(), rest.tolist()) == ([-7, -(2**63)], [0, 0])

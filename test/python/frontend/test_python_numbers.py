"""Arithmetic on Python's numbers gives what Python gives, in a script and in a trace."""

import itertools
import math
from math import inf, nan

import pytest
import torch
from conftest import as_module, assert_close, assert_matches_eager, refusal
from torch import nn
from torch.export import Dim

import ingle

X = torch.ones(2)
LEAST, MOST = -(2**63), 2**63 - 1


class Floats(nn.Module):
    def forward(self, which: int, a: float, b: float) -> float:
        if which == 0:
            return a // b
        if which == 1:
            return a % b
        if which == 2:
            return a / b
        if which == 3:
            return math.pow(a, b)
        if which == 4:
            return max(a, b)
        if which == 5:
            return min([a, b])
        if which == 6:
            return math.sqrt(a) + math.log(b)
        return math.exp(a) + math.sin(b)


class Ints(nn.Module):
    def forward(self, which: int, a: int, b: int) -> int:
        if which == 0:
            return a + b
        if which == 1:
            return a - b
        if which == 2:
            return a * b
        if which == 3:
            return a // b
        if which == 4:
            return a % b
        return -a if which == 5 else abs(a)


@pytest.mark.parametrize(
    ("kind", "count", "values"),
    [
        (Floats, 8, (1.0, -1.0, 0.1, -0.5, 0.0, -0.0, 1e-20, 1e300, inf, -inf, nan)),
        (Ints, 7, (0, 1, -1, 7, -2, 2**31, 2**32, -(2**31), 2**62, MOST, LEAST)),
    ],
)
def test_a_script_gives_python_s_number_or_fails(kind, count, values):
    module = kind().eval()
    model = ingle.compile(torch.jit.script(module), (0, values[1], values[1]))
    for args in itertools.product(range(count), values, values):
        try:
            expected = module(*args)
        except (ArithmeticError, ValueError):
            expected = None
        if expected is None or (kind is Ints and not LEAST <= expected <= MOST):
            message = refusal(model, *args)
            assert "overflows" in message or "division by zero" in message, args
        else:
            # The text tells -0.0 from 0.0.
            assert f"{model(*args):.15g}" == f"{expected:.15g}", args


def test_a_script_does_not_round_infinity():
    class Round(nn.Module):
        def forward(self, a: float):
            return round(a)

    model = ingle.compile(torch.jit.script(Round().eval()), (2.5,))
    assert model(2.5) == 2
    assert "cannot be rounded" in refusal(model, inf)


def test_traced_ints_do_not_wrap():
    def function(x, a, b):
        return x * (a + b), x * (-a - b), x * torch.sym_sum([a, b, 1]), x / (a - b), a / (a - b)

    shapes = ((None, Dim.DYNAMIC, Dim.DYNAMIC),)
    model = ingle.compile(as_module(function), (X, 3, 4), dynamic_shapes=shapes)
    assert_close(model(X, 2**62, 2**61), function(X, 2**62, 2**61))
    assert "must be below 2**63" in refusal(model, X, 2**62, 2**62 + 1)
    assert "must be below 2**63" in refusal(model, X, 2**62, 2**62 - 1)
    assert "division by zero" in refusal(model, X, 5, 5)


def compile_for_lengths(function, least=1):
    shapes = (({0: Dim("n", min=least, max=64)},),)
    return ingle.compile(as_module(function), (torch.arange(5),), dynamic_shapes=shapes)


def test_traced_arithmetic_on_sizes_and_floats():
    def function(ids):
        n = ids.shape[0]
        quotients = n // 0.1, (n * 0.3) // 0.1, 7.7 // (n * 1.1), math.floor(n / 0.1)
        return quotients, ids * math.pow(n, 2), ids * math.pow(2, 3), (ids * max(n, 2.5)).float()

    model = compile_for_lengths(function)
    for n in (1, 2, 3, 7, 64):
        assert_close(model(torch.arange(n)), function(torch.arange(n)))


def test_each_step_on_floats_is_rounded():
    def function(ids):
        n = ids.shape[0]
        numbers = (n + 1e16) - 1e16, -n * 0.0, n * 0.1 * 10.0 - n, n * 0.1 * 3, n * 3 * 0.1
        count = torch.ones(math.floor(n * 0.7 + n * 0.1) + 2).sum()
        return numbers, count + 100 if n * 0.3 + n * 0.6 >= 9 else count

    model = compile_for_lengths(function)
    for n in range(1, 65):
        assert repr(model(torch.arange(n))) == repr(function(torch.arange(n)))


def test_a_range_of_floats_may_follow_a_size():
    def function(ids):
        n = ids.shape[0]
        return ids * torch.arange(0.5, n + 0.5) + torch.arange(-(n - 1) / 2, (n - 1) / 2 + 1)

    model = compile_for_lengths(function, least=2)
    for n in (2, 7, 64):
        assert_close(model(torch.arange(n)), function(torch.arange(n)))


def test_a_float_from_a_tensor_may_be_nan():
    def function(x):
        value = x[0].item()
        return x[1:] + value * 0.0, x[1:] + (value - value)

    model, x = assert_matches_eager(function, X), torch.tensor([inf, 1])
    assert_close(model(x), function(x))


def test_numbers_mean_the_same_in_a_function_of_cond():
    def scale(ids):
        n = ids.shape[0]
        factors = max(n, 3), min(n, 4), max(n, 2.5), max(n / 2, 1.5), math.pow(n, 2), n // 0.1
        return torch.stack([ids.float() * factor for factor in factors])

    def function(ids):
        return torch.cond(ids.sum() > 0, scale, lambda ids: -scale(ids), (ids,))

    model = compile_for_lengths(function, least=2)
    for n in (2, 3, 7):
        assert_close(model(torch.arange(n)), scale(torch.arange(n)))


def test_the_maximum_of_a_size_and_a_float_has_the_type_of_the_greater():
    def function(ids):
        n = ids.shape[0]
        return ids * max(n, 2.5), max(2.5, n), torch.full((1,), min([n, 100.0]))

    ids = torch.arange(7)
    assert_close(compile_for_lengths(function, least=3)(ids), function(ids))
    assert "differ in rank, dtype or structure" in refusal(compile_for_lengths, function)


def test_torch_compile_keeps_the_type_of_the_greater():
    def function(ids):
        n = ids.shape[0]
        asked = ids * torch.sym_max(n, 1.5)
        return ids * max(n, 2.5), ids * min(100.0, n), asked

    torch.compiler.reset()
    fast = torch.compile(function, backend="ingle", dynamic=True)
    for n in (3, 2):
        assert_close(fast(torch.arange(n)), function(torch.arange(n)))


def test_a_maximum_whose_type_does_not_show_needs_no_branch():
    def function(x):
        count = (x > 0).sum().item()
        return x.sum() / max(count, 0.5), x * min(count, 1.5)

    model = assert_matches_eager(function, X)
    assert_close(model(-X), function(-X))


def test_max_and_min_of_tensors_keep_the_first_beside_nan():
    def function(x):
        a, b = x
        return [torch.as_tensor(y) for y in (max(a, b), max(b, a), min(a, b), min(0.5, b))]

    assert_matches_eager(function, torch.tensor([1, nan]))

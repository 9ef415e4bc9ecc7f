"""Sizes that each layer divides stay short, and keep their values."""

import math
import random

import pytest
import sympy
import torch
import torch.nn.functional as F
from conftest import as_module, assert_close, compile_text, run_tool
from torch import nn
from torch.export import Dim
from torch.utils._sympy.functions import FloorDiv, Max, Min, PythonMod

import ingle
from ingle._frontend.compat.patches.quotients import shorten

X = sympy.Symbol("x", integer=True)


def draw_formula(generator, depth):
    if depth == 0:
        return X
    a, b = (draw_formula(generator, depth - 1) for _ in range(2))
    n, k = generator.choice([2, 2, 3, 4]), generator.randint(-3, 3)
    choices = [
        lambda: FloorDiv(a + k, n),
        lambda: FloorDiv(a + Max(n * FloorDiv(a + n - 1, n) + k - a, 0), n),
        lambda: a + PythonMod(k - a, n),
        lambda: a + k * b,
        lambda: generator.choice([Max, Min])(a, b + k),
        lambda: FloorDiv(a * b + k, n),
    ]
    return generator.choice(choices)()


def test_a_shorter_formula_has_the_same_values():
    generator, changed = random.Random(0), 0
    for number in range(60):
        formula = draw_formula(generator, 1 + number % 2)
        short = shorten(formula)
        if short != formula:
            changed += 1
            for x in map(sympy.Integer, (*range(-5, 14), 10**12 + number)):
                assert short.xreplace({X: x}) == formula.xreplace({X: x}), formula
    assert changed >= 10


class Same(nn.Conv1d):
    """TensorFlow's padding, as timm works it out."""

    def forward(self, x):
        length, (size,), (stride,) = x.shape[-1], self.kernel_size, self.stride
        amount = max((math.ceil(length / stride) - 1) * stride + size - length, 0)
        return super().forward(F.pad(x, (amount // 2, amount - amount // 2)))


class Causal(nn.Conv1d):
    """Pads to a whole number of frames, as audio codecs do."""

    def forward(self, x):
        length, (size,), (stride,) = x.shape[-1], self.kernel_size, self.stride
        frames = math.ceil((length - stride) / stride + 1)
        return super().forward(F.pad(x, (size - stride, frames * stride - length)))


@pytest.mark.parametrize("layer", [Same, Causal])
def test_strided_layers_need_no_checks_between_them(layer, tmp_path):
    # Were each layer to triple the formula of its size, this would take many minutes.
    windows = [(3, 2), (5, 2), (4, 2), (7, 3), (2, 2), (3, 1), (3, 2), (5, 2)]
    module = nn.Sequential(*(layer(2, 2, *window) for window in windows)).eval()
    x, shapes = torch.randn(1, 2, 1000), ({2: Dim("n", min=400)},)
    text = ingle.to_mlir(module, (x,), dynamic_shapes=shapes)
    assert len(text) < 100_000
    lowered = run_tool("ingle-opt", "--ingle-to-te", text=text)
    assert "te.check" not in lowered.partition("te.compute")[2]
    model = compile_text(text, tmp_path, weights=module.state_dict())
    for length in (*range(400, 425), 767, 768, 769, 5001):
        x = torch.randn(1, 2, length)
        with torch.no_grad():
            assert_close(model(x), module(x))


def test_size_that_is_padded_to_a_multiple_is_known_to_be_one():
    def windows(x):
        padded = F.pad(x, (0, (8 - x.shape[0] % 8) % 8))
        return padded.view(padded.shape[0] // 8, 8)

    shapes = ({0: Dim("n", min=9)},)
    text = ingle.to_mlir(as_module(windows), (torch.ones(20),), dynamic_shapes=shapes)
    assert "the module does not run with" not in text


def test_rounded_ratios_of_a_size():
    def ratios(x):
        n = x.shape[0]
        floats = n / 3, (n - 9) / 4, n / 5 - 2, torch.sym_float(n) / 2 + 1, n / -3, n / 2.5
        return [f(value) for value in floats for f in (math.ceil, math.floor, math.trunc)]

    shapes = ({0: Dim("n", min=2)},)
    model = ingle.compile(as_module(ratios), (torch.ones(7),), dynamic_shapes=shapes)
    for length in range(2, 20):
        assert model(torch.ones(length)) == ratios(torch.ones(length))


def test_a_negative_size_over_a_huge_divisor():
    def ratios(x):
        n = x.shape[0]
        return math.floor((2 - n) / 10**15), math.ceil(-n / 10**15), -n // 2**50, -n % 2**50

    shapes = ({0: Dim("n", min=2)},)
    model = ingle.compile(as_module(ratios), (torch.ones(7),), dynamic_shapes=shapes)
    for length in 2, 3, 20_000:
        assert model(torch.ones(length)) == ratios(torch.ones(length))


def test_a_branch_that_only_a_huge_int_takes():
    def is_exact(x, n):
        return x + 1 if 2 * math.trunc(n / 2) <= n else x - 1

    x = torch.zeros(2)
    model = ingle.compile(as_module(is_exact), (x, 5), dynamic_shapes=(None, Dim.DYNAMIC))
    assert_close(model(x, 7), is_exact(x, 7))


def test_a_huge_int_is_divided_as_a_float():
    def is_exact(x, n):
        return x + 1 if 2 * math.ceil(n / 2) >= n else x - 1

    x = torch.zeros(2)
    model = ingle.compile(as_module(is_exact), (x, 5), dynamic_shapes=(None, Dim.DYNAMIC))
    assert_close(model(x, 7), is_exact(x, 7))
    # The quotient is rounded down. No trace has taken that path.
    with pytest.raises(ingle.Error):
        model(x, 2**54 + 1)

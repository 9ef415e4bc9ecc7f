"""Random convolutions, whose shapes reach each form and layout that a convolution can get.

The reference is eager in float64, whose plain loops multiply no padding.
"""

import copy
import random
from math import inf, nan

import pytest
import torch
from conftest import as_module, assert_close, choose_seeds, find_largest_workspace, run_tool
from torch import nn

import ingle


class Layers(nn.Module):
    def __init__(self, layers):
        super().__init__()
        self.layers = nn.ModuleList(layers)

    def forward(self, xs: list[torch.Tensor]):
        results = []
        for number, layer in enumerate(self.layers):
            results.append(layer(xs[number]))
        return results


def draw_transposed(rng):
    """A layer, and the shape of an input."""
    rank = rng.choice([1, 1, 2, 2, 3])
    groups = rng.choice([1, 1, 1, 2, 9])
    inputs, outputs = rng.choice([1, 2, 20]), rng.choice([1, 3, 16])
    axes = []
    for _ in range(rank):
        stride = rng.choice([1, 2, 2, 3, 9 if rank == 1 else 2])
        size = rng.choice([stride, 2 * stride, rng.randint(1, 5 if rank > 1 else 70)])
        dilation = rng.choice([1, 1, 1, 2, 3])
        padding = rng.randint(0, (size - 1) * dilation // 2)
        extra = rng.randrange(max(stride, dilation))
        pixels = rng.choice([1, 2, 5, 60 // rank**2])
        axes.append((size, stride, padding, extra, dilation, pixels))
    *window, dilation, pixels = zip(*axes, strict=True)
    kind = getattr(nn, f"ConvTranspose{rank}d")
    layer = kind(inputs * groups, outputs * groups, *window, groups, rng.random() < 0.5, dilation)
    return layer, (*rng.choice([(), (1,), (3,)]), inputs * groups, *pixels)


def draw_input(shape):
    """One infinity and one NaN, which must reach just the results that they reach in eager."""
    x = torch.randn(shape)
    if x.numel() > 100:
        x.view(-1)[torch.randint(x.numel(), (2,))] = torch.tensor([inf, nan])
    return x


def assert_match(layers, xs, results, tolerance=1e-5):
    for layer, x, result in zip(layers, xs, results, strict=True):
        with torch.no_grad():
            expected = copy.deepcopy(layer).double()(x.double()).to(x.dtype)
        assert_close(result, expected, tolerance, f"{layer} of {x.shape}")


def check_on_target(runner, folder, target, cases, dtype=torch.float32):
    layers = [layer.to(dtype) for layer, _ in cases]
    xs = [draw_input(shape).to(dtype) for _, shape in cases]
    module = Layers(layers).eval()
    text = ingle.to_mlir(torch.jit.script(module), (xs,))
    (answer,) = runner.run(text, target, folder, [("forward", xs)], module.state_dict())
    assert_match(layers, xs, answer.outputs, 1e-5 if dtype == torch.float32 else 1e-2)


@pytest.mark.parametrize("seed", choose_seeds(1))
@pytest.mark.parametrize(
    ("target", "dtype"),
    [("x86-64-v3", torch.float32), ("x86-64-v4", torch.float32), ("aarch64", torch.bfloat16)],
)
def test_transposed(runner, tmp_path, target, dtype, seed):
    rng = random.Random(f"{target} {seed}")
    check_on_target(runner, tmp_path, target, [draw_transposed(rng) for _ in range(12)], dtype)


@pytest.mark.parametrize("seed", choose_seeds(1))
def test_transposed_with_varying_sizes(seed):
    rng = random.Random(f"varying {seed}")
    layers, shapes = zip(*(draw_transposed(rng) for _ in range(6)), strict=True)
    varying = [
        {
            axis: torch.export.Dim(f"size{number}_{axis}", min=1)
            for axis in range(len(shape))
            if axis != len(shape) - len(layer.stride) - 1
        }
        for number, (layer, shape) in enumerate(zip(layers, shapes, strict=True))
    ]

    def draw_inputs(sizes):
        return [
            draw_input([rng.choice(sizes) if a in axes else n for a, n in enumerate(shape)])
            for shape, axes in zip(shapes, varying, strict=True)
        ]

    module = torch.jit.script(Layers(layers).eval())
    model = ingle.compile(module, (draw_inputs([3]),), dynamic_shapes=(varying,))
    for sizes in [[1], [2], [1, 3, 7], [8, 17]]:
        xs = draw_inputs(sizes)
        assert_match(layers, xs, model(xs))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_transposed_with_sparse_parts(runner, tmp_path, dtype):
    cases = [
        (nn.ConvTranspose1d(2, 4, 300, 2, 5, 3, groups=2, dilation=4), (2, 2, 4)),
        (nn.ConvTranspose3d(3, 2, (5, 6, 3), (3, 2, 1), (1, 2, 3), dilation=4), (3, 4, 3, 5)),
    ]
    check_on_target(runner, tmp_path, "x86-64-v3", cases, dtype)
    layer, shape = cases[0]
    text = ingle.to_mlir(layer.eval(), (torch.ones(shape, dtype=dtype),))
    assert "te.scatter" in run_tool("ingle-opt", "--ingle-to-te", text=text)


def test_transposed_with_long_kernels(tmp_path):
    """Their phases differ in length, yet not every product is stored."""
    cases = [
        (nn.ConvTranspose1d(2, 2, 255, 2, 100, 1), (1, 2, 4000)),
        (nn.ConvTranspose1d(9, 9, 53, 3, groups=9), (2, 9, 1)),
        (nn.ConvTranspose2d(3, 2, (35, 41), (2, 2), (0, 20)), (3, 5, 9)),
        (nn.ConvTranspose2d(4, 3, (5, 23), (2, 3), 2, dilation=(2, 1)), (1, 4, 6, 7)),
    ]
    layers, xs = [layer for layer, _ in cases], [draw_input(shape) for _, shape in cases]
    model = ingle.compile(torch.jit.script(Layers(layers).eval()), (xs,))
    results = model(xs)
    assert_match(layers, xs, results)
    model.save(tmp_path)
    assert find_largest_workspace(tmp_path) < 10 * sum(result.nbytes for result in results)


@pytest.mark.parametrize("target", ["x86-64-v3", "x86-64-v4"])
def test_transposed_weights_that_are_not_finite_meet_no_padding(runner, tmp_path, target):
    cases = [
        (nn.ConvTranspose2d(8, 16, 4, 2, 1), (2, 8, 19, 21)),
        (nn.ConvTranspose1d(6, 4, 5, groups=2), (1, 6, 90)),
        (nn.ConvTranspose2d(9, 9, 4, 2, output_padding=1, groups=9), (9, 14, 15)),
        (nn.ConvTranspose1d(3, 5, 2, 2, output_padding=1), (1, 3, 50)),
    ]
    for layer, _ in cases:
        layer.weight.data.view(-1)[[0, 7, -1]] = torch.tensor([inf, nan, -inf])
    check_on_target(runner, tmp_path, target, cases)


@pytest.mark.parametrize(("precision", "most"), [(None, 1.2), ("int8", 0.45)])
def test_transposed_weights_are_stored_once(tmp_path, precision, most):
    layer = nn.ConvTranspose1d(64, 64, 8, 4, 2).eval()
    ingle.compile(layer, (torch.randn(1, 64, 200),), precision=precision).save(tmp_path)
    assert (tmp_path / "weights.safetensors").stat().st_size < most * layer.weight.nbytes


def test_transposed_on_a_gpu(on_gpu):
    rng = random.Random("gpu")
    layers, shapes = zip(*(draw_transposed(rng) for _ in range(6)), strict=True)
    xs = [draw_input(shape) for shape in shapes]
    assert_match(layers, xs, ingle.compile(torch.jit.script(Layers(layers).eval()), (xs,))(xs))


@pytest.mark.parametrize("target", ["x86-64-v3", "x86-64-v4"])
def test_layouts_of_narrow_and_wide_layers(runner, tmp_path, target):
    def after_a_layer(layer):
        """That gives `layer` an input with its channels last."""
        kind = type(layer)
        return nn.Sequential(kind(2, layer.in_channels, 1), layer)

    cases = [
        (after_a_layer(nn.Conv2d(32, 3, 7, 1, 3)), (1, 2, 20, 75)),
        (after_a_layer(nn.Conv1d(32, 1, 7, 1, 3)), (2, 2, 77)),
        (after_a_layer(nn.Conv1d(48, 2, 3, 2, 1)), (1, 2, 41)),
        (after_a_layer(nn.Conv2d(24, 192, 3, 1, 1, groups=3)), (2, 2, 5, 7)),
        (after_a_layer(nn.Conv2d(16, 16, 3, 1, 1)), (2, 2, 1, 20)),
        (nn.Conv1d(1, 1, 1100), (1, 1, 1300)),
        (nn.Conv2d(3, 3, 5, 1, 2, groups=3), (1, 3, 9, 150)),
        (nn.Conv2d(33, 150, 1), (2, 33, 5, 7)),
        (nn.Conv1d(20, 140, 2, 1, 1), (1, 20, 37)),
        (nn.ConvTranspose1d(18, 1, 128, 32), (1, 18, 9)),
    ]
    check_on_target(runner, tmp_path, target, cases)


def test_products_with_their_own_order_of_loops():
    """A batch goes row by row, and rows that outgrow the cache go in parts."""
    module = as_module(lambda bias, a, b, x, w: (torch.baddbmm(bias, a, b), x @ w))
    shapes = [(3, 70, 75), (3, 70, 19), (3, 19, 75), (2203, 512), (512, 270)]
    args = tuple(torch.randn(shape) for shape in shapes)
    assert_close(ingle.compile(module, args)(*args), module(*args))


def test_rows_that_vary_go_in_parts_once_they_outgrow_the_cache():
    layer = torch.nn.Linear(1024, 270).eval()
    x = torch.randn(4999, 1024)
    model = ingle.compile(layer, (x[:9],), dynamic_shapes=({0: torch.export.Dim("rows")},))
    for rows in (1, 479, 480, 1003, 4999):
        assert_close(model(x[:rows]), layer(x[:rows]))

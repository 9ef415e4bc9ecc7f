"""Layers that share a task, patch by patch, give what eager does."""

import random
import re

import pytest
import torch
from conftest import (
    assert_close,
    assert_matches_eager,
    choose_seeds,
    compile_text,
    run_tool,
    try_tool,
)
from torch import nn

import ingle

PATCH = re.compile(r"patch = \[([\d, ]+)\]")


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


class Gate(nn.Conv2d):
    def forward(self, x):
        return x * super().forward(x.mean((2, 3), keepdim=True)).sigmoid()


def draw_layer(generator, channels):
    """A layer, and the channels that it gives."""
    outputs = generator.choice([8, 16, 24, 40, 48, 64, 96])
    size, stride = generator.choice([3, 3, 5]), generator.choice([1, 1, 1, 2])
    groups = generator.choice([channels, channels, channels // 4, channels // 8, 2])
    return generator.choice(
        [
            (nn.Conv2d(channels, outputs, 1), outputs),
            (nn.Conv2d(channels, outputs, 3, stride, 1), outputs),
            (nn.Conv2d(channels, channels, size, stride, size // 2, groups=groups), channels),
            (nn.Conv2d(channels, channels, 3, 1, 2, dilation=2, groups=channels), channels),
            (Residual(nn.Conv2d(channels, channels, 3, 1, 1), nn.ReLU()), channels),
            (nn.MaxPool2d(3, stride, 1), channels),
            (Gate(channels, channels, 1), channels),
            (generator.choice([nn.SiLU(), nn.GroupNorm(2, channels)]), channels),
        ]
    )


def draw_network(generator):
    layers, channels = [nn.Conv2d(3, 32, 3, padding=1)], 32
    for _ in range(10):
        layer, channels = draw_layer(generator, channels)
        layers.append(layer)
    sides = [generator.randint(30, 70) for _ in range(2)]
    return nn.Sequential(*layers).eval(), torch.randn(generator.choice([1, 1, 3]), 3, *sides)


def to_tasks(module, *args, **options):
    return run_tool("ingle-opt", "--ingle-to-tasks", text=ingle.to_mlir(module, *args, **options))


def redraw_patch(generator, task):
    """Other lengths along the axes that are cut, which may no longer suit blocks or vectors."""
    old = PATCH.search(task)
    if not old:
        return task
    lengths = [n and generator.randint(1, n) for n in map(int, old[1].split(","))]
    return task.replace(old[0], f"patch = {lengths}")


@pytest.mark.parametrize("number", range(3))
@pytest.mark.parametrize("seed", choose_seeds(1))
def test_random_networks(tmp_path, seed, number):
    generator = random.Random(f"{seed} {number}")
    module, x = draw_network(generator)
    assert_matches_eager(module, x, tolerance=1e-4)

    text = to_tasks(module, (x,))
    for task in re.findall(r"(?s)  func.func private.*?\n  }\n", text):
        redrawn = redraw_patch(generator, task)
        if redrawn != task and fits(redrawn):
            text = text.replace(task, redrawn)
    model = compile_text(text, tmp_path, weights=module.state_dict(), threads=3)
    with torch.no_grad():
        assert_close(model(x), module(x), 1e-4)


def fits(task):
    process = try_tool("ingle-opt", "--convert-te-to-loops", text=task)
    assert process.returncode == 0 or "does not fit" in process.stderr, process.stderr
    return process.returncode == 0


def bottleneck(stride):
    depthwise = nn.Conv2d(96, 96, 3, stride, 1, groups=96)
    return nn.Sequential(nn.Conv2d(16, 96, 1), nn.ReLU6(), depthwise, nn.Conv2d(96, 24, 1)).eval()


@pytest.mark.parametrize("stride", [1, 2])
def test_a_wide_tensor_between_layers_is_never_whole(stride):
    module, x = bottleneck(stride), torch.randn(2, 16, 101, 75)
    calls = [line for line in to_tasks(module, (x,)).splitlines() if " call @" in line]
    assert calls and not any("75x96xf32" in call for call in calls)
    assert_matches_eager(module, x)


def test_sizes_that_vary():
    module, x = bottleneck(2), torch.randn(2, 16, 40, 40)
    sizes = ({0: torch.export.Dim("batch"), 2: torch.export.Dim("height", min=4)},)
    assert PATCH.search(to_tasks(module, (x,), dynamic_shapes=sizes))
    model = ingle.compile(module, (x,), dynamic_shapes=sizes)
    for batch, height in [(1, 4), (3, 37), (2, 200)]:
        x = torch.randn(batch, 16, height, 40)
        with torch.no_grad():
            assert_close(model(x), module(x))


def test_a_line_of_any_length_is_cut_too():
    module, x = bottleneck(2), torch.randn(1, 16, 112, 112)
    sizes = ({2: torch.export.Dim("height", min=4), 3: torch.export.Dim("width", min=4)},)
    text = ingle.to_mlir(module, (x,), dynamic_shapes=sizes)
    text = run_tool("ingle-opt", "--ingle-to-tasks=target=x86-64-v3", text=text)
    assert re.search(r"patch = \[0, [1-9]\d*, [1-9]\d*, 0\]", text)
    model = ingle.compile(module, (x,), dynamic_shapes=sizes, threads=3)
    for height, width in [(4, 4), (5, 113), (37, 29), (112, 112), (9, 700), (13, 14)]:
        x = torch.randn(1, 16, height, width)
        with torch.no_grad():
            assert_close(model(x), module(x))


@pytest.mark.parametrize(("inputs", "outputs"), [(4, 4), (8, 16), (24, 24), (32, 32), (3, 6)])
def test_groups_of_a_convolution_run_in_vectors(inputs, outputs):
    grouped = nn.Conv2d(6 * inputs, 6 * outputs, 3, padding=1, groups=6)
    module = nn.Sequential(nn.Conv2d(3, 6 * inputs, 1), grouped).eval()
    x = torch.randn(2, 3, 17, 18)
    # Groups that fill no vector have their vectors along the pixels.
    shape = "2x36x17x18" if outputs == 6 else f"2x17x18x{6 * outputs}"
    text = ingle.to_mlir(module, (x,))
    text = run_tool("ingle-opt", "--ingle-to-tasks=target=x86-64-v3", text=text)
    assert re.search(rf"te.compute .* tensor<{shape}xf32> {{\n.*te.reduce", text)
    assert "lanes = 1," not in text
    assert_matches_eager(module, x)


class Siblings(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(523, outputs) for outputs in (200, 31, 64))

    def forward(self, x):
        return [layer(x).tanh() for layer in self.layers]


@pytest.mark.parametrize("rows", [1, 2, 5])
def test_products_of_the_same_few_rows_share_a_task(rows):
    module, x = Siblings().eval(), torch.randn(rows, 523)
    assert to_tasks(module, (x,)).split("return")[0].count(" call @") == 1
    assert_matches_eager(module, x)

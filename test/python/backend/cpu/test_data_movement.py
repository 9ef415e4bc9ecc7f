"""Ops that move data, against eager, at sizes that have whole vectors, edges and many items."""

import functools
import inspect

import pytest
import torch
import torch.nn.functional as F
from conftest import as_module, assert_close, assert_matches_eager
from op_cases import define_module, get_label
from torch.export import Dim
from torch.utils._pytree import tree_leaves

import ingle

_generator = torch.Generator().manual_seed(0)


def _draw(*shape):
    return torch.randn(shape, generator=_generator)


INPUTS = {
    "x": _draw(131, 77),
    "y": _draw(77, 131),
    "line": _draw(200_003),
    "image": _draw(2, 12, 21, 38),
    "rgb": _draw(1, 3, 19, 43),
    "grid": _draw(2, 9, 23, 2),
    "tall": _draw(70_001, 3),
}
INPUTS["image"][0, 1, 4, 0] = torch.nan
INPUTS["image"][1, 2, 20, 17] = -torch.inf
INPUTS["grid"][0, 0, :2, 0] = torch.tensor([1e30, -1e10])

TRANSPOSES = [
    lambda x, y: (x.t().contiguous(), x + y.t(), x.double().t(), x.bfloat16().t(), (x > 0).t()),
    lambda x, y: (x.to(torch.int8).t(), torch.where((y > 0).t(), x, y.t().half())),
    lambda image: (image.permute(0, 2, 3, 1), image.permute(3, 1, 0, 2), image.mT.flatten(1)),
    lambda rgb: (rgb.permute(0, 2, 3, 1), rgb.view(19, 43, 3).permute(2, 0, 1)),
    lambda x: (F.pad(x.t(), (2, 1, 3, 0)), x[:5].t(), x[:, :6].t(), x.rot90()),
    lambda y: [torch.cat([t.t(), t[:, :5].t(), t[:, 40:].t()]) for t in (y, y.bfloat16())],
    lambda x, y: ((x * y.t()).t().cumsum(1), y.t()[(x[:, :5] > 0).long() * 99]),
]
PIECES = [
    lambda image: [F.pad(image, (3, 11, 2, 1), mode) for mode in ("reflect", "replicate")],
    lambda image: (F.pad(image, (9, 2, 0, 3), "circular"), F.pad(image * 2, (1, -2), value=7)),
    lambda line: (F.pad(line[None], (5, 20), "reflect"), line.roll(77_777), line.flip(0)),
    lambda x: (x.roll((3, -20), (0, 1)), x.roll(100), x.repeat(2, 3), x.bfloat16().flip(1)),
    lambda x: (torch.cat([x[:, :1], -x, x[:, 3:12] + 1], 1), torch.cat([x + i for i in range(16)])),
    lambda x: [torch.stack([x * i for i in range(count)], -1) for count in (2, 3, 5)],
    lambda x: (torch.stack(x[:35, :9].unbind(), 1), x[:, ::2], x[:, 1::3], x.tril(-5)),
    lambda image: (F.pixel_shuffle(image, 2), F.pixel_unshuffle(image[..., 1:, :], 2)),
]
WINDOWS = [
    lambda image: (F.max_pool2d(image, 3, 2, 1), F.max_pool2d(image, 7, 1, 3, (1, 2))),
    lambda image: (F.avg_pool2d(image, 3, 1, 1), F.avg_pool2d(image, 9, 2, 4, True, False)),
    lambda image: (F.adaptive_avg_pool2d(image, (5, 25)), F.adaptive_max_pool2d(image, (30, 3))),
    lambda rgb: (F.unfold(rgb, 3, padding=1), F.unfold(rgb[0], (2, 3), (2, 1), (0, 2), (3, 2))),
    lambda x: F.fold(x[:18], (7, 11), 3, padding=1),
    lambda x: F.fold(x[None, :20], (12, 35), (2, 5), (1, 1), (1, 1), (2, 3)),
    lambda x: F.fold(x[:12], (9, 22), 2, (2, 1), 0, (1, 2)),
    lambda rgb: [F.interpolate(rgb, scale_factor=factor) for factor in (2, 3, 1.5)],
    lambda rgb: [F.interpolate(rgb, None, (2, 4), mode) for mode in ("bilinear", "bicubic")],
    lambda rgb: [F.interpolate(rgb, (7, 50), None, "bicubic", antialias=a) for a in (True, False)],
    lambda image, grid: F.grid_sample(image, grid, align_corners=False),
    lambda image, grid: F.grid_sample(image, grid.transpose(1, 2), align_corners=True),
]
REDUCTIONS = [
    lambda line: (line.abs().sum(), line.max(), line.round().argmax(), line.var(), line @ line),
    lambda line, tall: (line.softmax(0), (line.repeat(9) > 4).any(), tall.abs().mean(0)),
    lambda line: (line[:77_900].view(19, -1).amax(1), line[:72_100].view(70, -1).abs().sum(0)),
    lambda image: F.adaptive_max_pool2d(image.round(), (4, 11), return_indices=True),
    lambda image: F.max_pool2d(image.round(), 3, 2, 1, return_indices=True),
    lambda tall: (tall.sum(1), tall.round().min(0), tall[:, :2].norm(), tall.t().amax(1)),
    lambda tall, image: (tall.t().abs().sum(), tall.t().min(), image.mT.flip(1).amax((1, 2, 3))),
]
FAMILIES = {"transposes": TRANSPOSES, "pieces": PIECES, "windows": WINDOWS, "sums": REDUCTIONS}


def run_case(case, inputs):
    results = case(*(inputs[name] for name in inspect.signature(case).parameters))
    return [leaf.contiguous() for leaf in tree_leaves(results)]


def combine(cases):
    def run_all(*args):
        return [t for case in cases for t in run_case(case, dict(zip(INPUTS, args, strict=True)))]

    return as_module(run_all)


@functools.cache
def import_family(family):
    cases = FAMILIES[family]
    expected = [(get_label(case), t) for case in cases for t in run_case(case, INPUTS)]
    return ingle.to_mlir(combine(cases), tuple(INPUTS.values())), expected


@pytest.mark.parametrize(
    ("family", "target"),
    [(family, target) for family in FAMILIES for target in ("x86-64-v3", "x86-64-v4")]
    + [("transposes", "aarch64")],
)
def test_fixed_sizes(runner, tmp_path, family, target):
    text, expected = import_family(family)
    (answer,) = runner.run(text, target, tmp_path, [("forward", INPUTS.values())])
    for actual, (label, tensor) in zip(answer.outputs, expected, strict=True):
        assert_close(actual, tensor, name=label)


VARYING = [
    "x.t() + 1, x.t().reshape(-1), x.flip(1), x.roll(-5, 1), x.roll(3, 1), x.repeat(1, 2)",
    "torch.cat([x, x[:, :1], -x], 1), torch.cat([x, x + 1, x]), torch.stack([x, -x, x], 2)",
    "torch._C._nn.pad(x, [3, 20]), torch._C._nn.pad(x, [2, 9], 'replicate')",
    "torch._C._nn.pad(torch.cat([x, x, x, x], 1), [3, 2], 'reflect'), x.repeat_interleave(2, 1)",
    "torch.max_pool2d(x[None], 3, 2, 1), torch._C._nn.avg_pool2d(x[None], 5, 1, 2)",
    "torch._C._nn.adaptive_avg_pool2d(x[None], [3, 10]), x.abs().sum(), x.argmax()",
]


def test_sizes_that_vary():
    module, _ = define_module(VARYING, {"x": torch.Tensor})
    shapes = [{0: Dim("rows", min=1), 1: Dim("columns", min=1)}]
    model = ingle.compile(module, (_draw(2, 3),), dynamic_shapes=shapes, threads=3)
    lengths = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 18, 33, 64, 65, 130]
    sizes = [(rows, columns) for rows in (1, 9, 16, 67) for columns in lengths]
    for size in [*sizes, (1, 70_001), (3, 30_000), (300, 515)]:
        x = _draw(*size)
        assert_close(model(x), module(x), name=str(size))


def test_padding_reads_nothing_of_an_empty_tensor():
    # The padding is so long that a read at its indices would leave the process's memory.
    module = as_module(lambda x: F.pad(x[x > 0].repeat(3), (0, 50_000_000)).sum())
    x = torch.arange(-9.0, 9.0)
    model = ingle.compile(module, (x,))
    for example in (x, -x.abs()):
        assert_close(model(example), module(example))


def test_sums_do_not_depend_on_the_threads(tmp_path):
    tall = INPUTS["tall"]
    ingle.compile(as_module(lambda t: (t.sum(), t[:4000].sum())), (tall,)).save(tmp_path / "model")
    first, *others = (ingle.load(tmp_path / "model", threads=n)(tall) for n in (1, 2, 5))
    assert_close(others, [first, first], 0)


@pytest.mark.usefixtures("on_gpu")
def test_on_a_gpu():
    def run(rgb, tall):
        joined = torch.cat([rgb + 1, -rgb[:, :1]], 1)
        return F.pad(joined, (1, 2, 0, 1), "reflect"), F.max_pool2d(rgb, 3, 2, 1), tall.argmax()

    assert_matches_eager(run, INPUTS["rgb"], INPUTS["tall"].repeat(2, 1))

"""With precision="int8", linear layers multiply integers, and each row stays close to eager's."""

import math
import re

import pytest
import torch
from conftest import compile_text, run_tool
from safetensors.torch import load_file
from torch import nn
from torch.export import Dim

import ingle

# Rounding one rotated factor costs about 0.007, and rounding both about 0.01.
BOUND = 0.016


def find_worst_row(actual, expected):
    """The largest relative error of a row."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    actual, expected = actual.double(), expected.double()
    return ((actual - expected).norm(dim=-1) / expected.norm(dim=-1)).max().item()


def count_integer_products(module, *args):
    passes = ["--ingle-to-te", "--ingle-set-target=target=x86-64-v3", "--te-fold-gathers"]
    text = ingle.to_mlir(module, args)
    text = run_tool("ingle-opt", *passes, "--te-lower-precision=precision=int8", text=text)
    return sum("te.reduce add" in line and ": i32" in line for line in text.splitlines())


def count_stored_bytes(model, folder):
    model.save(folder)
    return sum(tensor.nbytes for tensor in load_file(folder / "weights.safetensors").values())


class Layers(nn.ModuleList):
    """Each layer takes an input of its own."""

    def forward(self, inputs):
        return [layer(x) for layer, x in zip(self, inputs, strict=True)]


@torch.no_grad()
def test_an_outlier_is_spread_at_any_length():
    # Each way to cut a row into strips, and two lengths that are padded.
    lengths = [80, 96, 576, 384, 768, 65, 1001]
    module = Layers(nn.Linear(length, 160, bias=False) for length in lengths).eval()
    inputs = [torch.randn(9, length) for length in lengths]
    for layer, x in zip(module, inputs, strict=True):
        x[0], x[1, : x.shape[1] // 16] = 1, 10
        x[2:, [3, -1]] *= 0.3 * x.shape[1] ** 0.5
        layer.weight[:, 7] *= 0.3 * x.shape[1] ** 0.5
    assert count_integer_products(module, inputs) == len(lengths)
    results = ingle.compile(module, (inputs,), precision="int8")(inputs)
    for actual, expected in zip(results, module(inputs), strict=True):
        assert find_worst_row(actual, expected) < 1.5 * BOUND


@pytest.fixture(scope="module")
def any_rows():
    """A layer with no bias, and its model for any number of rows."""
    torch.manual_seed(0)
    layer = nn.Linear(384, 200, bias=False).eval().requires_grad_(False)
    options = {"dynamic_shapes": ({0: Dim("rows")},), "precision": "int8"}
    return layer, ingle.compile(layer, (torch.randn(8, 384),), **options)


def test_a_row_does_not_depend_on_the_others(any_rows):
    layer, model = any_rows
    x = torch.randn(150, 384) * torch.logspace(-6, 6, 150)[:, None]
    whole = model(x)
    assert find_worst_row(whole, layer(x)) < BOUND
    for rows in slice(0, 0), slice(149, 150), slice(3, 5), slice(20, 57):
        assert torch.equal(model(x[rows]), whole[rows])


def test_what_is_not_finite_stays_in_its_row(any_rows):
    _, model = any_rows
    x = torch.randn(7, 384)
    clean = model(x)
    x[1, 0], x[3, 383], x[4, 100] = math.nan, math.inf, -math.inf
    result = model(x)
    assert result[[1, 3, 4]].isnan().all()
    assert torch.equal(result[[0, 2, 5, 6]], clean[[0, 2, 5, 6]])


def test_rows_of_any_size(any_rows):
    layer, model = any_rows
    x = torch.randn(6, 384).clamp(-1, 1)
    x *= torch.tensor([0, 1e-40, 1e-37, 1e-10, 1e-9, 1e38])[:, None]
    x[5, 9] = torch.finfo().max
    result = model(x)
    assert not result[0].any()
    assert find_worst_row(result[1:], (x.double() @ layer.weight.double().T)[1:].float()) < BOUND


@torch.no_grad()
def test_weights_of_any_size():
    layer, x = nn.Linear(128, 128, bias=False).eval(), torch.randn(200, 128)
    layer.weight[:3] *= torch.tensor([0, 1e-30, 1e30])[:, None]
    layer.weight[3, 9], layer.weight[4, 127] = math.nan, -math.inf
    result = ingle.compile(layer, (x,), precision="int8")(x)
    assert not result[:, 0].any() and result[:, 3:5].isnan().all()
    sound = [1, 2, *range(5, 128)]
    assert find_worst_row(result.T[sound], layer(x).T[sound]) < BOUND


@torch.no_grad()
def test_few_rows_keep_more_bits():
    layer, x = nn.Linear(512, 256).eval(), torch.randn(1, 512)
    model = ingle.compile(layer, (x,), precision="int8")
    errors = [find_worst_row(model(x), layer(x)) for x in torch.randn(50, 1, 512)]
    assert sum(errors) / len(errors) < 0.008


@pytest.mark.parametrize(("terms", "rows"), [(4096, 1), (66_304, 1), (141_312, 5)])
@torch.no_grad()
def test_the_largest_sum_does_not_overflow(tmp_path, terms, rows):
    # A constant row stays flat when it is rotated, so each product is the largest there can be.
    # The second length has room for 255 steps, which must keep their signs.
    layer, x = nn.Linear(terms, 64, bias=False).eval(), torch.ones(rows, terms)
    layer.weight.fill_(1)
    # The whole pipeline would sum the longer two in float64.
    text = ingle.to_mlir(layer, (x,))
    text = run_tool("ingle-opt", "--ingle-to-te", "--te-lower-precision=precision=int8", text=text)
    assert "arith.muli" in text
    result = compile_text(text, tmp_path, weights=layer.state_dict())(x)
    torch.testing.assert_close(result, torch.full_like(result, terms), rtol=1e-5, atol=0)


class Forms(nn.Module):
    def __init__(self):
        super().__init__()
        self.transposed = nn.Parameter(torch.randn(96, 130))
        self.stack = nn.Parameter(torch.randn(3, 128, 96))
        self.brain = nn.Linear(96, 128, dtype=torch.bfloat16)
        self.narrow = nn.Linear(96, 128, dtype=torch.float16)
        self.attention = nn.MultiheadAttention(96, 2, batch_first=True)
        self.recurrent = nn.GRU(96, 64, batch_first=True)

    def forward(self, x, channels_first, picks):
        return {
            "transposed": x @ self.transposed,
            "last token": x[:, -1] @ self.transposed,
            "gathered rows": x[0, picks] @ self.transposed,
            "channels first": channels_first.mT @ self.transposed,
            "whole weight": x[0, 0, :, None] + self.transposed,
            "batched": x @ self.stack.mT,
            "bfloat16": self.brain(x.bfloat16()),
            "float16": self.narrow(x.half()),
            "sliced": self.attention(x, x[:, :4], x[:, 3:], need_weights=False)[0],
            "recurrent": self.recurrent(x)[0],
        }


@torch.no_grad()
def test_each_form_of_a_linear_layer():
    module = Forms().eval()
    args = torch.randn(3, 7, 96), torch.randn(2, 96, 5), torch.tensor([6, 0, 6])
    assert count_integer_products(module, *args) == 13
    results = ingle.compile(module, args, precision="int8")(*args)
    for name, expected in module(*args).items():
        assert find_worst_row(results[name], expected) < 1.5 * BOUND, name


class Tied(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.table = nn.Embedding(2048, width)

    def embed(self, tokens):
        return self.table(tokens)

    def forward(self, tokens):
        return self.table(tokens).tanh() @ self.table.weight.T

    def others(self, x):
        weight = self.table.weight
        return x * weight[5], x * weight.square().mean(0)


@pytest.mark.parametrize("width", [256, 90])
@torch.no_grad()
def test_a_tied_embedding_is_stored_once(tmp_path, width):
    module, tokens, x = Tied(width).eval(), torch.randint(2048, (2, 5)), torch.randn(2, width)
    methods = {
        "embed": ingle.Method((tokens,), dynamic_shapes=({1: Dim("length")},)),
        "forward": ingle.Method((tokens,)),
        "others": ingle.Method((x,)),
    }
    model = ingle.compile(module, methods=methods, precision="int8")
    assert find_worst_row(model.embed(tokens[:, :3]), module.embed(tokens[:, :3])) < BOUND
    assert find_worst_row(model(tokens), module(tokens)) < BOUND
    for actual, expected in zip(model.others(x), module.others(x), strict=True):
        assert find_worst_row(actual, expected) < BOUND
    assert count_stored_bytes(model, tmp_path) < 1.2 * module.table.weight.numel()


@pytest.mark.parametrize("target", ["x86-64-v2", "x86-64-v4+vnni", "aarch64+dotprod"])
@torch.no_grad()
def test_each_target_gives_the_same_bits(runner, tmp_path, target):
    module = Layers(nn.Linear(terms, 80, bias=False) for terms in (256, 90)).eval()
    inputs = [torch.randn(7, 256), torch.randn(1, 90)]
    text = ingle.to_mlir(module, (inputs,))
    text = run_tool("ingle-opt", "--ingle-to-te", "--te-lower-precision=precision=int8", text=text)
    (answer,) = runner.run(text, target, tmp_path, [("forward", inputs)], module.state_dict())
    expected = ingle.compile(module, (inputs,), precision="int8")(inputs)
    assert len(answer.outputs) == 2 and all(map(torch.equal, answer.outputs, expected))


def test_a_row_is_rotated_and_rounded_in_the_task_of_its_norm():
    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm = nn.LayerNorm(256)
            self.gate, self.up = nn.Linear(256, 512), nn.Linear(256, 512)
            self.down = nn.Linear(512, 256)

        def forward(self, x):
            x = self.norm(x)
            return self.down(self.gate(x).relu() * self.up(x))

    options = "--ingle-to-tasks=target=x86-64-v3 precision=int8"
    text = ingle.to_mlir(Block().eval(), (torch.randn(2, 300, 256),))
    functions = run_tool("ingle-opt", options, text=text).split("func.func")
    method = next(function for function in functions if function.startswith(" @forward"))
    rotations = [function for function in functions if "te.choose" in function]
    assert method.count("call @") <= 5 and all("te.reduce max" in task for task in rotations)
    # Nor is a weight stored as floats on its way.
    prepare = next(function for function in functions if function.startswith(" @prepare"))
    results = [line.rpartition("->")[2] for line in prepare.splitlines() if "call @" in line]
    assert results and not re.search(r"\dx\d+xf32", "".join(results))


class Sensitive(nn.Module):
    def __init__(self):
        super().__init__()
        self.filters = nn.Buffer(torch.eye(80).repeat_interleave(2, 1))
        self.router, self.head, self.stem = (
            nn.Linear(160, 128),
            nn.Linear(160, 10),
            nn.Linear(40, 96),
        )

    def forward(self, power):
        mel = (power @ self.filters.T).clamp(min=1e-10).log10()
        picks = self.router(power).softmax(-1).topk(2).indices
        return mel, picks, self.head(power), self.stem(power[:, :40])


@torch.no_grad()
def test_small_and_sensitive_layers_multiply_floats():
    module, power = Sensitive().eval(), torch.rand(6, 160) * torch.logspace(4, -8, 160)
    assert count_integer_products(module, power) == 0
    mel = ingle.compile(module, (power,), precision="int8")(power)[0]
    torch.testing.assert_close(mel, module(power)[0])

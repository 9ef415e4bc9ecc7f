"""With `precision="int8"`, convolutions multiply bytes, with a scale for each pixel."""

import pytest
import torch
from conftest import assert_close, run_tool, skip_unless_it_runs_here
from torch import nn
from torch.export import Dim
from torch.nn import functional

import ingle

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'")

# Of the targets with integer products, it takes the fewest layers.
TARGET = "x86-64-v3"
WIDTH = 192


def make_exact(shape, least, largest):
    """Whole numbers that reach `largest` in each pixel or filter, which bytes hold exactly."""
    numbers = torch.randint(least, largest + 1, shape).float()
    numbers[:, 1] = largest
    return numbers


def add_noise(x):
    """Less than half a step, which only a layer that multiplies integers loses."""
    noise = torch.rand_like(x) * 0.4 * (x < x.amax(1, keepdim=True))
    return x + noise


class Layers(nn.Module):
    """Each layer has an input of its own. Every other one follows a ReLU, and so is unsigned."""

    def __init__(self, unsigned_steps, cases):
        super().__init__()
        self.layers = nn.ModuleList(layer for layer, _ in cases).requires_grad_(False)
        self.inputs = []
        for number, (layer, shape) in enumerate(cases):
            weight = layer.weight.transpose(0, 1) if layer.transposed else layer.weight
            weight.copy_(make_exact(weight.shape, -127, 127))
            least, largest = (-9, unsigned_steps) if number % 2 else (-127, 127)
            self.inputs.append(make_exact(shape, least, largest))

    def forward(self, *inputs):
        return [
            layer(x.relu() if number % 2 else x)
            for number, (layer, x) in enumerate(zip(self.layers, inputs, strict=True))
        ]


def test_each_kind_of_window():
    skip_unless_it_runs_here(TARGET)
    module = Layers(
        127,
        [
            (nn.Conv1d(WIDTH, 150, 4, padding="same", dilation=3), (2, WIDTH, 50)),
            (nn.Conv2d(WIDTH + 1, 200, 1, stride=2, padding=1), (1, WIDTH + 1, 21, 20)),
            (nn.Conv2d(WIDTH, 128, (3, 2), stride=(2, 3), padding=(2, 0)), (3, WIDTH, 9, 13)),
            (nn.Conv3d(WIDTH, 128, (2, 1, 3), padding=(1, 1, 0)), (1, WIDTH, 3, 4, 7)),
            (nn.ConvTranspose2d(WIDTH, 64, 4, stride=2, padding=1), (1, WIDTH, 9, 8)),
            (nn.ConvTranspose1d(WIDTH, 96, 3, stride=2, dilation=2), (2, WIDTH, 70)),
        ],
    ).eval()
    model = ingle.compile(module, tuple(module.inputs), precision="int8", target=TARGET)
    assert_close(model(*map(add_noise, module.inputs)), module(*module.inputs))


@pytest.mark.parametrize(
    ("target", "unsigned_steps"),
    [("x86-64", 255), ("x86-64-v4", 127), ("x86-64-v4+vnni", 255), ("aarch64+dotprod", 255)],
)
def test_each_kind_of_instruction(runner, tmp_path, target, unsigned_steps):
    module = Layers(
        unsigned_steps,
        [
            (nn.Conv2d(WIDTH + 2, 128, 2, padding=1), (1, WIDTH + 2, 7, 6)),
            (nn.Conv1d(WIDTH, 128, 3, padding=1), (1, WIDTH, 60)),
        ],
    ).eval()
    text = ingle.to_mlir(module, tuple(module.inputs))
    text = run_tool("ingle-opt", "--ingle-to-te", text=text)
    passes = [f"--ingle-set-target=target={target}", "--te-lower-precision=precision=int8"]
    text = run_tool("ingle-opt", *passes, text=text)
    calls = [("forward", map(add_noise, module.inputs))]
    (answer,) = runner.run(text, target, tmp_path, calls, module.state_dict())
    assert_close(answer.outputs, module(*module.inputs))


class Causal(nn.Module):
    """A result depends on the frame at its own time, and on the two before."""

    def __init__(self):
        super().__init__()
        self.near = nn.Conv1d(WIDTH, WIDTH, 3, bias=False)
        self.mix = nn.Conv1d(WIDTH, WIDTH, 1, bias=False)

    def forward(self, x):
        return self.mix(self.near(functional.pad(x, (2, 0))).relu())


@pytest.fixture(scope="module")
def causal():
    skip_unless_it_runs_here(TARGET)
    torch.manual_seed(0)
    module = Causal().eval().requires_grad_(False)
    sizes = {"x": {0: Dim("batch", min=0, max=8), 2: Dim("frames", min=1, max=4000)}}
    example = (torch.randn(2, WIDTH, 300),)
    return module, ingle.compile(
        module, example, dynamic_shapes=sizes, precision="int8", target=TARGET
    )


def find_errors(actual, expected):
    """The relative error of each frame."""
    return (actual - expected).double().norm(dim=1) / expected.double().norm(dim=1)


@pytest.mark.parametrize(("batch", "frames"), [(0, 5), (1, 1), (3, 7), (1, 1001)])
def test_every_size_has_the_same_arithmetic(causal, batch, frames):
    module, model = causal
    x = torch.randn(batch, WIDTH, frames)
    assert model(x).shape == x.shape
    errors = find_errors(model(x), module(x))
    assert ((errors > 0.002) & (errors < 0.02)).all()


def test_a_result_depends_on_its_window_alone(causal):
    _, model = causal
    x = torch.randn(3, WIDTH, 90)
    x[0] *= 1e6
    x[1, :, 41:] = 1e9
    x[2, 5, 7] = torch.nan
    assert torch.equal(model(x)[1:2, :, :41], model(x[1:2, :, :41]))


@pytest.mark.parametrize("value", [torch.nan, torch.inf, -torch.inf])
def test_what_is_not_finite_reaches_its_windows_and_no_others(causal, value):
    _, model = causal
    x = torch.randn(2, WIDTH, 30)
    expected = model(x)
    x[1, 5, 7] = value
    expected[1, :, 7:10] = torch.nan
    torch.testing.assert_close(model(x), expected, rtol=0, atol=0, equal_nan=True)


def test_blank_constant_tiny_and_huge_frames(causal):
    module, model = causal
    sizes = torch.tensor([0, 1e-34, 1e-20, 1, 1e20, 1e36]).repeat_interleave(5)
    x = torch.stack([torch.randn(WIDTH, 30), torch.full((WIDTH, 30), -1.0)]) * sizes
    actual = model(x)
    assert (actual[..., :5] == 0).all()
    assert find_errors(actual, module(x))[:, 5:].max() < 0.02


def test_rounding_keeps_the_sum_of_the_taps():
    skip_unless_it_runs_here(TARGET)
    layer = nn.Conv1d(WIDTH, WIDTH, 9, bias=False).eval().requires_grad_(False)
    # To the nearest step, all that the input meets would be lost.
    layer.weight.fill_(0.45)
    layer.weight[:, 0] = 127
    layer.weight[:, 1:, 8] = 0
    layer.weight[3] = 0
    layer.weight[4, 2, 2] = torch.nan
    x = torch.ones(1, WIDTH, 40)
    x[:, 0] = 0
    x[..., -1] = 1e9
    model = ingle.compile(layer, (x,), precision="int8", target=TARGET)
    expected = torch.full((1, WIDTH, 32), round(8 * 0.45) * (WIDTH - 1.0))
    expected[:, 3], expected[:, 4] = 0, torch.nan
    # The last frame meets only taps of 0, but for its first channel.
    torch.testing.assert_close(model(x)[..., :-1], expected[..., :-1], equal_nan=True)


class Streaming(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Conv1d(WIDTH, WIDTH, 3, bias=False)

    def forward(self, x):
        return self.layer(x)

    def step(self, x):
        return self.layer(x)


def test_methods_share_one_copy_of_a_weight_and_its_arithmetic(tmp_path):
    skip_unless_it_runs_here(TARGET)
    x = torch.randn(1, WIDTH, 200)
    window = x[..., :3].clone()
    methods = {"forward": ingle.Method((x,)), "step": ingle.Method((window,))}
    model = ingle.compile(Streaming().eval(), methods=methods, precision="int8", target=TARGET)
    assert_close(model.step(window), model(x)[..., :1])
    model.save(tmp_path)
    assert (tmp_path / "weights.safetensors").stat().st_size < 1.05 * 3 * WIDTH * WIDTH

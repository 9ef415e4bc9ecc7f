"""With `precision`, a model gives what eager does with its weights rounded in the same way."""

import copy
import re
import shutil
import subprocess

import pytest
import torch
from conftest import (
    assert_close,
    compile_text,
    find_host_target,
    refusal,
    run_tool,
    skip_unless_it_runs_here,
)
from torch import nn

import ingle


class Tied(nn.Module):
    def __init__(self, width=192):
        super().__init__()
        self.embed = nn.Embedding(960, width)
        self.up, self.down = nn.Linear(width, 384), nn.Linear(384, width)

    def forward(self, tokens):
        return self.down(self.up(self.embed(tokens)).relu()) @ self.embed.weight.T


def to_bf16(weight):
    return weight.bfloat16().float()


def to_int8(weight):
    scales = weight.abs().flatten(1).amax(1).reshape(-1, *[1] * (weight.dim() - 1)) / 127
    return (weight / scales).round().nan_to_num() * scales


@torch.no_grad()
def rounded(module, rounding):
    module = copy.deepcopy(module)
    for layer in module.modules():
        if hasattr(layer, "weight") and getattr(layer, "groups", 1) == 1:
            layer.weight.copy_(rounding(layer.weight))
    return module.requires_grad_(False)


def make_convolutions():
    depthwise = nn.Conv2d(32, 32, 3, groups=32)
    return nn.Sequential(nn.Conv2d(3, 32, 5, 2, 2), depthwise, nn.Conv2d(32, 20, 3, 2, 1)).eval()


ROUNDINGS = [("bf16", to_bf16, 2), ("int8", to_int8, 1)]
# It has no bfloat16 dot products, so inputs are not rounded on any host.
TARGET = "x86-64-v3"


@pytest.mark.parametrize(("precision", "rounding", "size"), ROUNDINGS)
@pytest.mark.parametrize("length", [1, 11])
def test_a_tied_weight_is_rounded_and_stored_once(tmp_path, length, precision, rounding, size):
    skip_unless_it_runs_here(TARGET)
    # In int8, only layers this narrow multiply floats. test_int8_linear.py has the others.
    module, tokens = (
        Tied(48 if precision == "int8" else 192).eval(),
        torch.randint(960, (1, length)),
    )
    with torch.no_grad():
        module.up.weight[5] = 0
    model = ingle.compile(module, (tokens,), precision=precision, target=TARGET)
    assert_close(model(tokens), rounded(module, rounding)(tokens))
    model.save(tmp_path)
    count = sum(parameter.numel() for parameter in module.parameters())
    scales = 4 * (960 + 384 + 48) if precision == "int8" else 0
    assert (tmp_path / "weights.safetensors").stat().st_size < 1.05 * size * count + scales


def test_convolutions_but_for_depthwise_ones():
    skip_unless_it_runs_here(TARGET)
    module, x = make_convolutions(), torch.randn(2, 3, 21, 20)
    model = ingle.compile(module, (x,), precision="bf16", target=TARGET)
    assert_close(model(x), rounded(module, to_bf16)(x))


@pytest.mark.parametrize("precision", ["bf16", "int8"])
def test_a_weight_that_is_nan_still_shows(precision):
    module, x = nn.Linear(64, 32).eval(), torch.randn(3, 64)
    with torch.no_grad():
        module.weight[4, 9] = torch.nan
    result = ingle.compile(module, (x,), precision=precision)(x)
    assert result.isnan().all(0).nonzero().tolist() == [[4]] and result.isnan().sum() == 3


def test_int8_from_weights_of_16_bits():
    module, x = nn.Linear(96, 48).bfloat16().eval(), torch.randn(2, 96).bfloat16()
    expected = rounded(copy.deepcopy(module).float(), to_int8)(x.float()).bfloat16()
    assert_close(ingle.compile(module, (x,), precision="int8")(x), expected, 4e-3)


def lay_out_for_dot_products(module, x, precision=" precision=bf16"):
    options = f"--ingle-to-tasks=target=x86-64-v4+bf16{precision}"
    return run_tool("ingle-opt", options, text=ingle.to_mlir(module, (x,)))


@pytest.mark.parametrize("kind", ["tied", "odd width", "convolutions"])
def test_pairs_for_dot_products(tmp_path, kind):
    if kind == "convolutions":
        module, x = make_convolutions(), torch.randn(2, 3, 21, 20)
        paired = ["2"]
    else:
        module, x = Tied(192 if kind == "tied" else 33).eval(), torch.randint(960, (1, 11))
        paired = ["up", "down"] if kind == "tied" else ["down"]
    text = lay_out_for_dot_products(module, x)
    assert "te.dot " in text

    # A host without the instruction runs the same layouts and schedules with two products.
    text = text.replace("x86-64-v4+bf16", find_host_target())
    model = compile_text(text, tmp_path, weights=module.state_dict())

    expected = rounded(module, to_bf16)
    for name in paired:
        expected.get_submodule(name).register_forward_pre_hook(lambda _, x: to_bf16(x[0]))
    if kind == "tied":
        expected.down.register_forward_hook(lambda _, x, y: to_bf16(y))
    # A value may round the other way, after a sum in another order.
    assert_close(model(x), expected(x), 3e-4)


@pytest.mark.parametrize("kind", ["tied", "convolutions"])
def test_a_bfloat16_module_gets_dot_products_unasked(tmp_path, kind):
    if kind == "convolutions":
        module, x = make_convolutions(), torch.randn(2, 3, 21, 20).bfloat16()
    else:
        module, x = Tied().eval(), torch.randint(960, (1, 11))
    asked = lay_out_for_dot_products(module, x.float() if x.is_floating_point() else x)
    text = lay_out_for_dot_products(module.bfloat16(), x, precision="")
    assert text.count("te.dot ") == asked.count("te.dot ") > 0

    text = text.replace("x86-64-v4+bf16", find_host_target())
    model = compile_text(text, tmp_path, weights=module.state_dict())
    assert_close(model(x), module(x).detach(), 4e-3)
    model.save(tmp_path / "saved")
    count = sum(parameter.numel() for parameter in module.parameters())
    if kind == "tied":
        assert (tmp_path / "saved/weights.safetensors").stat().st_size < 1.05 * 2 * count


def test_a_float32_input_of_a_bfloat16_weight_is_not_rounded():
    class Widened(nn.Linear):
        def forward(self, x):
            return x @ self.weight.float().T

    module = Widened(64, 64).bfloat16().eval()
    assert "te.dot " not in lay_out_for_dot_products(module, torch.randn(8, 64), precision="")


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_library_has_the_instruction(tmp_path, dtype):
    layer, x = nn.Linear(256, 128, dtype=dtype).eval(), torch.randn(12, 256, dtype=dtype)
    text = lay_out_for_dot_products(layer, x, " precision=bf16" * (dtype == torch.float32))
    run_tool("ingle-compile", "-", "-o", tmp_path, text=text)
    command = [shutil.which("objdump"), "-d", tmp_path / "model.so"]
    code = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert len(re.findall(r"vdpbf16ps.*zmm", code)) >= 24 and "vfmadd" not in code


def test_an_unknown_precision_is_refused():
    message = refusal(ingle.compile, nn.ReLU().eval(), (torch.ones(1),), precision="fp16")
    assert message == 'precision is \'fp16\'; give "bf16", "int8", "int4", "tf32" or None'


@pytest.mark.parametrize("precision", ["bf16", "int8"])
def test_short_sums_and_products_of_weights_keep_their_bits(precision):
    class Sensitive(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("frequencies", 10000 ** -torch.linspace(0, 1, 32)[:, None])
            self.down, self.up = (nn.Parameter(torch.randn(s)) for s in [(16, 34), (20, 16)])

        def forward(self, positions, x):
            return (self.frequencies @ positions).cos(), x @ (self.up @ self.down).T

    module, args = Sensitive().eval(), (torch.arange(8000.0, 8008)[None], torch.randn(3, 34))
    assert_close(ingle.compile(module, args, precision=precision)(*args), module(*args))

"""Names of any characters compile, and can be followed through the stages."""

import re

import pytest
import torch
from conftest import assert_close, assert_matches_eager, run_tool
from torch import nn

import ingle

ODD_NAMES = [
    *("ethos-u", "ethos_u", "größe", "层", "0", "two words", "in", 'say "hi"', "back\\slash"),
    *("line\nbreak", "null\0byte", "%x", "{}", "\udc80", "x" * 300),
]


class OddLayers(nn.Module):
    """Its layers differ in size, so that no two share a kernel."""

    def __init__(self, names):
        super().__init__()
        for index, name in enumerate(names):
            self.add_module(name, nn.Linear(3 + index, 4 + index))

    def forward(self, x):
        for layer in self.children():
            x = layer(x)
        return x


class OddTensors(nn.Module):
    """Some of its names are reserved by MLIR or safetensors."""

    names = (*ODD_NAMES, "__metadata__", "__elided__")

    def __init__(self):
        super().__init__()
        self.inner = nn.Linear(3, 3)
        for name in self.names:
            self.register_buffer(name, torch.randn(3))

    def forward(self, x):
        return [self.inner(x)] + [x * getattr(self, name) for name in self.names]


class OddKeys(nn.Module):
    def forward(self, inputs, **more):
        tensors = [inputs["a.b"], inputs["a"]["b"], *more.values()]
        scaled = {name: tensor * 2 for name, tensor in more.items()}
        return {**scaled, "a.b": tensors[0] - tensors[1], "a": {"b": sum(tensors)}}


def odd_keys_call():
    inputs = {"a.b": torch.randn(2), "a": {"b": torch.randn(2)}}
    return (inputs,), {name: torch.randn(2) for name in ("", *ODD_NAMES)}


def strings(text):
    """The string literals and the weights' keys in some IR."""

    def unescape(match):
        return bytes.fromhex(match[1].decode()) if match[1] != b"\\" else b"\\"

    literals = re.findall(rb'"([^"]*)"', text.encode())
    literals += re.findall(rb"dense_resource<([\w.]+)>", text.encode())
    return {re.sub(rb"\\(\\|..)", unescape, literal).decode() for literal in literals}


def spelled(name):
    return name.encode(errors="backslashreplace").decode()


def test_layer_names_survive_import():
    text = ingle.to_mlir(OddLayers(ODD_NAMES).eval(), (torch.randn(2, 3),))
    found = strings(run_tool("ingle-opt", "--mlir-print-debuginfo", text=text))
    assert {f"{spelled(name)}.weight" for name in ODD_NAMES} <= found
    assert all(f'loc("{name}"(' in text for name in ("ethos-u", "in", "gr\\C3\\B6\\C3\\9Fe"))


def test_tensor_names_are_distinct_after_import():
    text = run_tool("ingle-opt", text=ingle.to_mlir(OddTensors().eval(), (torch.randn(3),)))
    assert len(set(re.findall(r"dense_resource<(.*)> : tensor", text))) == len(OddTensors.names) + 2


def test_argument_names_survive_import():
    text = run_tool("ingle-opt", text=ingle.to_mlir(OddKeys().eval(), *odd_keys_call()))
    assert {"", "inputs.a.b", *map(spelled, ODD_NAMES)} <= strings(text)


def test_compiled_layers_match_eager():
    assert_matches_eager(OddLayers(ODD_NAMES), torch.randn(2, 3))


def test_compiled_tensors_match_eager_after_saving(tmp_path):
    module, x = OddTensors(), torch.randn(3)
    model = assert_matches_eager(module, x)
    model.save(tmp_path / "saved")
    assert_close(ingle.load(tmp_path / "saved")(x), model(x), tolerance=0)


def test_compiled_arguments_match_eager():
    args, kwargs = odd_keys_call()
    assert_matches_eager(OddKeys(), *args, kwargs=kwargs)


@pytest.fixture(scope="module")
def layers_text():
    return ingle.to_mlir(OddLayers(["ethos-u", "ethos_u", "größe"]).eval(), (torch.randn(2, 3),))


def test_names_show_in_te(layers_text):
    text = run_tool("ingle-opt", "--ingle-to-te", text=layers_text)
    assert {"x", "ethos-u.weight", "ethos_u.weight", "größe.bias"} <= strings(text)


def test_names_show_in_kernel_symbols(layers_text):
    text = run_tool("ingle-opt", "--ingle-to-llvm", text=layers_text)
    symbols = re.findall(r"llvm\.func [a-z ]*@([^(]+)\(", text)
    assert all(re.fullmatch(r"[\w.$]+", symbol, re.ASCII) for symbol in symbols)
    assert len({symbol for symbol in symbols if "ethos_u" in symbol}) >= 2
    assert any("gr____e" in symbol for symbol in symbols)

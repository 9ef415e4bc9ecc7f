"""The text that ingle.to_mlir writes, and what ingle.compile makes of whole modules."""

import collections
import math
import re
import struct
import subprocess
import sys

import numpy as np
import pytest
import torch
from conftest import as_module, assert_close, assert_matches_eager, find_line, run_tool
from torch import nn

import ingle


def to_mlir(module, *args, **kwargs):
    """The text, once ingle-opt has parsed and verified it."""
    text = ingle.to_mlir(as_module(module), args, kwargs)
    run_tool("ingle-opt", text=text)
    return text


def weight_names(text):
    return re.findall(r'dense_resource<"(.*)">', text)


def line_with(text, fragment):
    (line,) = [line for line in text.splitlines() if fragment in line]
    return line


def location_of(function, fragment):
    return f'"{__file__}":{find_line(function, fragment)}:0'


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(4, 4)
        self.register_buffer("shift", torch.randn(4), persistent=False)
        self.scale = torch.randn(4)

    def activate(self, x):
        return torch.tanh(x)

    def forward(self, x):
        y = self.fc(x)
        return self.activate(y) * self.scale + self.shift


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.block = Block()

    def forward(self, x):
        return torch.relu(self.block(x))


class Shared(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = self.again = nn.Linear(4, 4)
        self.head = nn.Linear(4, 4)
        self.head.weight = self.first.weight

    def forward(self, x):
        return self.head(self.again(self.first(x)))


class Unregistered(nn.Module):
    """Its tensors are in a list, in a closure and in its code."""

    def __init__(self):
        super().__init__()
        self._constant = torch.randn(4)
        self.layers = [nn.Linear(4, 4).eval()]
        offset = torch.randn(4)
        self.shift = lambda x: x + offset

    def forward(self, x):
        return self.shift(self.layers[0](x)) * torch.tensor([1.0, 2, 3, 4]) + self._constant


@pytest.fixture(scope="module")
def text():
    return to_mlir(Net(), torch.randn(2, 4))


def test_the_hierarchy_becomes_global_slots(text):
    assert 'torch.attr private "block" : !torch.nn.Module<"Block">' in text
    passes = "--torch-prepare-for-globalize-object-graph", "--torch-globalize-object-graph"
    slots = re.findall(r'global_slot "private" @(\S+)', run_tool("ingle-opt", *passes, text=text))
    assert slots == ["block.shift", "block.scale", "block.fc.weight", "block.fc.bias"]
    # No checkpoint has the first two, so the text holds them.
    assert weight_names(text) == slots[2:]


def test_shared_modules_and_tied_tensors_are_written_once():
    text = to_mlir(Shared(), torch.randn(2, 4))
    assert weight_names(text) == ["first.weight", "first.bias", "head.bias"]
    assert text.count("torch.nn_module") == 3
    assert text.count("torch.class_type") == 2
    assert text.count("torch.copy.to_vtensor") == 3


def test_tensors_without_a_name_get_one_or_are_written_out():
    module = Unregistered()
    module.layers = [nn.Sequential(nn.Linear(4, 5000), nn.Linear(5000, 4)).eval()]
    text = to_mlir(module, torch.randn(2, 4))
    assert weight_names(text) == ["_constant_1", "_constant_2", "_constant_3"]
    assert "dense<[0x3F800000, 0x40000000, 0x40400000, 0x40800000]>" in text


def test_compiled_literals_match_eager():
    def function(x):
        mask, table = torch.tensor([True, False]), torch.tensor([[200, 1]], dtype=torch.uint8)
        return x[torch.tensor([-1, 0])] * mask + table, x * torch.tensor([math.nan, 0.1])

    assert_matches_eager(function, torch.randn(2))


def test_ops_have_their_module_and_the_users_innermost_line(text):
    for op, location in {
        "aten.linear": f'"block.fc"({location_of(Block.forward, "self.fc")})',
        "aten.tanh": f'"block"({location_of(Block.activate, "tanh")})',
        "aten.relu": location_of(Net.forward, "relu"),
    }.items():
        assert line_with(text, op).endswith(f" loc({location})")


def test_a_model_of_stock_layers_has_their_lines():
    text = to_mlir(nn.Sequential(nn.Linear(4, 4)), torch.randn(2, 4))
    assert re.search(r'loc\("0"\(".*/linear.py":\d+:0\)\)$', line_with(text, "aten.linear"))


def test_inputs_and_results_are_named():
    class Named(nn.Module):
        def forward(self, pair, *, mask):
            return {"sum": pair[0] + pair[1], "both": (mask, None, pair[0])}

    x = torch.randn(2)
    names = re.findall(r'ingle.name = "(.*?)"', to_mlir(Named(), (x, x), mask=x))
    assert names == ["pair.0", "pair.1", "mask", "sum", "both.0", "both.2"]


def test_a_number_in_place_of_a_tensor():
    cases = [
        (lambda n: n + 1, "add.Scalar", "si32"),
        (lambda n: n * 0.5, "mul.Scalar", "f32"),
        (lambda n: n // 2, "floor_divide.Scalar", "si32"),
        (lambda n: torch.div(n, 2, rounding_mode="trunc"), "div.Scalar_mode", "si32"),
        (lambda n: (n > 0) * True, "mul.Scalar", "i1"),
        # No overload takes a number on the left.
        (lambda n: torch.sub(2, n), "scalar_tensor", "si32"),
        (lambda n: torch.sub(2.5, n), "scalar_tensor", "f32"),
    ]
    text = to_mlir(lambda n: [case[0](n) for case in cases], torch.ones(3, dtype=torch.int32))
    for function, op, dtype in cases:
        line = function.__code__.co_firstlineno
        assert re.search(rf"torch.aten.{op} .*,{dtype}> loc.*:{line}:0", text), op


def test_defaults_are_filled_in():
    text = to_mlir(lambda x: nn.functional.gelu(x).to(torch.float64), torch.randn(2))
    assert 'torch.constant.str "none"' in text
    assert "%gelu, %int7, %none, %none, %none, %false, %none :" in line_with(text, "aten._to_copy")
    assert "_assert_tensor_metadata" not in text


def test_floats_read_back_exactly():
    numbers = [0.1, 1 / 3, 1e-5, 1e22, 5e-324, sys.float_info.max, 0.0, -0.0]
    numbers += [math.inf, -math.inf, math.nan]
    text = to_mlir(lambda x: [x * n for n in numbers], torch.ones(1, dtype=torch.float64))
    printed = re.findall(r"torch.constant.float (\S+)", run_tool("ingle-opt", text=text))
    bits = [
        bytes.fromhex(p[2:]) if p.startswith("0x") else struct.pack(">d", float(p)) for p in printed
    ]
    assert bits == [struct.pack(">d", n) for n in numbers]


def test_a_list_of_results_is_unpacked():
    text = to_mlir(lambda x: [part + 1 for part in x.split(2)], torch.randn(3))
    assert "-> !torch.vtensor<[2],f32>, !torch.vtensor<[1],f32>" in line_with(text, "ListUnpack")


def test_the_text_does_not_depend_on_how_the_example_is_stored():
    def function(x):
        return x.reshape(-1).contiguous()

    x = torch.randn(3, 2)
    examples = [x, x.T.contiguous().T, x[:1].expand(3, 2), x.numpy(), x.clone().requires_grad_()]
    assert len({to_mlir(function, example) for example in examples}) == 1


def test_the_text_does_not_depend_on_the_grad_mode():
    class NoGrad(Net):
        @torch.no_grad()
        def forward(self, x):
            return self.block(x)

    def build():
        torch.manual_seed(0)
        return NoGrad()

    expected = to_mlir(build(), torch.randn(2, 4))
    assert "torch.operator" not in expected
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            assert to_mlir(build(), torch.randn(2, 4)) == expected


def test_importing_leaves_the_module_as_it_was():
    module = Unregistered().eval()
    attributes, weight = dict(vars(module)), module.layers[0].weight
    data = weight.detach().clone()
    to_mlir(module, torch.randn(2, 4))
    assert vars(module).keys() == attributes.keys()
    assert all(vars(module)[name] is value for name, value in attributes.items())
    assert module.layers[0].weight is weight and weight.requires_grad and torch.equal(weight, data)


def test_writes_that_change_nothing_are_allowed():
    class Harmless(nn.Module):
        def __init__(self):
            super().__init__()
            self.size, self.busy = (1000, 2.5), False
            self.rnn = nn.GRU(4, 4)

        def forward(self, x):
            self.size, self.busy = (int("1000"), float("2.5")), True
            y = self.rnn(x)[0].relu_()
            self.busy = False
            return y

    assert "weight_hh_l0" in to_mlir(Harmless(), torch.randn(2, 4))


def test_reading_data_is_traced():
    module = nn.Linear(4, 4)
    module.register_forward_hook(lambda layer, _, result: result.data * layer.bias.data)
    assert weight_names(to_mlir(module, torch.randn(4))) == ["weight", "bias"]


def test_importing_ingle_does_not_import_torch():
    code = "import sys, ingle; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("module", [Net, Shared, Unregistered])
def test_compiled_weights_match_eager(module):
    assert_matches_eager(module(), torch.randn(2, 4))


def test_compiled_weights_may_overlap_or_be_strided():
    class Views(nn.Module):
        def __init__(self):
            super().__init__()
            whole = torch.randn(4, 4)
            self.whole, self.transposed, self.row = whole, whole.T, whole[2]
            self.repeated, self.empty = whole[1, :1].expand(4), torch.empty(0, 4)

        def forward(self, x):
            return (x + self.whole) * self.transposed + self.row * self.repeated, self.empty * 2

    assert_matches_eager(Views(), torch.randn(4, 4))


def test_compiled_model_keeps_its_own_copy_of_the_weights():
    module, x = nn.Linear(4, 4), torch.randn(2, 4)
    model = assert_matches_eager(module, x)
    before = model(x)
    nn.init.zeros_(module.weight)
    assert torch.equal(model(x), before)


def test_compiled_inputs_stay_apart_if_the_example_repeats_a_tensor():
    x, y = torch.randn(2, 3)
    model = ingle.compile(as_module(lambda a, b: a + b * 2), (x, x))
    assert_close(model(x, y), x + y * 2)


def test_compiled_model_runs_the_modules_hooks():
    module = nn.Linear(4, 4)
    module.register_forward_pre_hook(lambda _, args: (args[0] * 2,))
    module.register_forward_hook(lambda _, args, result: result + 1)
    assert_matches_eager(module, torch.randn(2, 4))


def test_compiled_model_keeps_structures():
    Pair = collections.namedtuple("Pair", ["left", "right"])

    def function(pair, factor, *, extra):
        return {"sum": pair.left + extra["b"] * factor, "rest": [pair.right, None, extra["a"], 3]}

    a, b, c, d = torch.randn(4, 3)
    assert_matches_eager(function, Pair(a, b), 2.5, kwargs={"extra": {"b": c, "a": d}})


def test_compiled_model_takes_numpy_examples():
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    np.testing.assert_array_equal(ingle.compile(as_module(lambda x: x * 2), (x,))(x), x * 2)

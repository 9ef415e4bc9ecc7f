"""`ingle.compile` takes what `torch.export` made, with all that it says of the call."""

import copy
import io

import pytest
import torch
from conftest import as_module, assert_close, refusal
from torch.export import Dim, export

import ingle


def reloaded(program):
    file = io.BytesIO()
    torch.export.save(program, file)
    file.seek(0)
    return torch.export.load(file)


class Tally(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Linear(4, 3), torch.nn.ReLU())
        self.register_buffer("total", torch.ones(3))
        self.register_buffer("shift", torch.rand(3), persistent=False)
        self.gain = torch.rand(3)

    def forward(self, pair, mode, unused=None, scale=None):
        y = self.layers(pair["x"]) * self.gain + self.shift
        self.total.add_(y.sum(0))
        pair["seen"].add_(1)
        return {"y": y * scale if mode == "scaled" else y, "rest": (self.total + 0, None)}


def example(rows):
    return {"x": torch.randn(rows, 4), "seen": torch.zeros(rows)}, "scaled"


@torch.no_grad()
def test_state_structure_and_ranges():
    module, scale, rows = Tally().eval(), torch.tensor(2.0), {0: Dim("rows", min=2, max=6)}
    shapes = {"pair": {"x": rows, "seen": rows}, "mode": None, "scale": None}
    program = export(module, example(3), {"scale": scale}, dynamic_shapes=shapes)
    program = reloaded(program.run_decompositions({}))
    model = ingle.compile(program)
    assert list(model.state) == ["total"]
    assert_close(program.state_dict["total"], torch.ones(3))
    for count in 2, 6:
        args = example(count)
        eager_args = copy.deepcopy(args)
        assert_close(model(*args, scale=scale), module(*eager_args, scale=scale))
        assert_close(args, eager_args)
    message = refusal(model, *example(7), scale=scale)
    assert "has size 7, but 'pair_x_0' must be from 2 to 6" in message
    assert "compiled for 'scaled'" in refusal(model, example(2)[0], "plain", scale=scale)
    assert "positional" in refusal(model, *example(2), scale)


class Halves(torch.nn.Module):
    def forward(self, x, y, count):
        return x.view(-1, 2).sum(1) + y[1:] * count


def test_derived_sizes_and_a_varying_int():
    n, module = Dim("n", min=2, max=9), Halves()
    shapes = {0: 2 * n}, {0: n + 1}, Dim.DYNAMIC
    program = export(module, (torch.ones(8), torch.ones(5), 3), dynamic_shapes=shapes)
    model = ingle.compile(reloaded(program))
    args = torch.randn(18), torch.randn(10), 7
    assert_close(model(*args), module(*args))
    assert "'y' has size 9, but must have 10" in refusal(model, torch.ones(18), torch.ones(9), 7)


class ByParity(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(1))

    def forward(self, x):
        self.calls.add_(torch.tensor([1.0]))
        return x + self.calls if x.shape[0] % 2 else x - 1


def test_a_size_that_took_another_path_is_refused():
    program = export(ByParity(), (torch.ones(3),), dynamic_shapes=({0: Dim.AUTO},))
    model, x = ingle.compile(reloaded(program)), torch.randn(7)
    assert_close(model(x), x + 1)
    assert "does not run with x_0 = 4" in refusal(model, torch.ones(4))
    assert_close(model(x), x + 2)


class Branch(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.rand(4))

    def forward(self, x):
        with torch.no_grad():
            y = x * self.gain
        return torch.cond(x.sum() > 0, torch.neg, torch.abs, (y,))


def test_verify_takes_one_with_subgraphs():
    assert ingle.verify(export(Branch(), (torch.ones(4),))) < 1e-5


def test_to_mlir_keeps_names_and_lines():
    text = ingle.to_mlir(export(Tally(), example(3), {"scale": torch.ones(())}))
    assert 'dense_resource<"layers.0.weight">' in text
    assert '"layers.1"' in text and __file__ in text


@pytest.fixture(scope="module")
def program():
    return export(as_module(torch.relu), (torch.ones(2),))


@pytest.mark.parametrize("name", ["args", "kwargs", "dynamic_shapes", "methods"])
def test_conflicting_arguments(program, name):
    assert f"leave out {name}, or compile" in refusal(ingle.compile, program, **{name: {}})


@pytest.mark.parametrize(
    ("inputs", "message"), [(None, "has no example inputs"), (((), {}), "do not fit it")]
)
def test_unusable_example_inputs(program, inputs, message):
    program = copy.copy(program)
    program._example_inputs = inputs
    assert message in refusal(ingle.compile, program)


def test_a_program_that_was_exported_for_training():
    x = torch.ones(100)
    assert set(ingle.compile(export(torch.nn.Dropout(), (x,)))(x).tolist()) == {0, 2}


def test_the_module_of_a_program_is_pointed_back_to_it():
    x = torch.ones(2)
    module = export(torch.nn.ReLU(), (x,)).module()
    assert "compile the program itself" in refusal(ingle.compile, module, (x,))

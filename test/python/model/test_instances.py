"""State, forks and written inputs from Python, mostly on a hand-written library."""

import copy
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from conftest import assert_close, run_tool
from hand_written import read_library, save_model
from numpy.testing import assert_array_equal
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import ingle
from ingle import Model

ONES = np.ones(3, np.float32)
TERM = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture
def folder(tmp_path):
    first = np.array([1, 10, 100], np.float32)
    return save_model(tmp_path, read_library("Stateful"), {"first": first})


@pytest.fixture
def model(folder):
    """Its module has methods named `state` and `reset`."""
    return ingle.load(folder, threads=2)


def test_state_is_a_mapping_of_copies(model):
    state = Model.state(model)
    before = dict(state)
    assert list(before) == ["used", "cell.sum", "count"]
    model(ONES)
    state["cell.sum"].zero_()
    assert torch.equal(before["cell.sum"], torch.tensor([1.0, 10, 100]))
    assert state["twin.sum"].tolist() == [2, 11, 101]
    assert repr(state["count"]) == "1"
    state["count"] += 6
    state["twin.sum"] = np.arange(6, dtype=">f4")[::2]
    assert_array_equal(model(ONES), [1, 3, 5])
    assert state["count"] == 8
    assert "a" not in state and state.get("other") is None


@pytest.mark.parametrize("name", ["other", 3, None, "\udc80", "a\0b"])
def test_any_key_that_is_no_state_is_a_key_error(model, name):
    with pytest.raises(KeyError) as caught:
        Model.state(model)[name]
    assert str(caught.value).startswith(f"the model has no state {name!r}; it has 'used', ")


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("sum", ONES, "^the model has no state 'sum'; it has 'used', 'cell.sum', 'count'"),
        ("cell.sum", torch.ones(1), r"'cell.sum' is float32\[1\], but .* for float32\[3\]"),
        ("cell.sum", np.ones(3), r"is float64\[3\]"),
        ("cell.sum", [1.0] * 3, "the value for state 'cell.sum' is a list"),
        ("count", 1.5, r"is a float, but the model was compiled for int64\[\]"),
        ("count", 2**63, r"compiled for int64\[\]"),
    ],
)
def test_a_wrong_value_changes_nothing(model, name, value, cause):
    state = Model.state(model)
    before = repr(dict(state))
    with pytest.raises(ingle.Error, match=cause):
        state[name] = value
    assert repr(dict(state)) == before


def test_state_is_no_attribute(model):
    with pytest.raises(AttributeError, match=r"read it as model.state\['count'\]"):
        _ = model.count
    for name in ("count", "state"):
        with pytest.raises(AttributeError, match=r"write model.state\[name\] = value"):
            setattr(model, name, 1)


def test_the_modules_own_method_comes_first(model):
    model(ONES)
    assert model.reset() is None
    assert Model.state(model)["count"] == 0
    assert_array_equal(model(ONES), [3, 12, 102])
    Model.reset(model)
    assert_array_equal(model(ONES), [2, 11, 101])


@pytest.mark.parametrize("fork", [Model.fork, copy.deepcopy, lambda m: m.fork(threads=1)])
def test_a_fork_goes_its_own_way(model, fork):
    model(ONES)
    twin = fork(model)
    assert_array_equal(twin.forward(ONES * 2), [4, 13, 103])
    assert [Model.state(each)["count"] for each in (model, twin)] == [1, 2]


def test_a_call_holds_up_neither_python_nor_a_fork(model):
    twin = model.fork()
    ours, theirs = socket.socketpair()
    with ours, theirs, ThreadPoolExecutor(2) as executor:
        executor.submit(model.state, np.int32(theirs.fileno()))
        ours.recv(1)
        count = executor.submit(Model.state(model).get, "count")
        result = twin(ONES)
        was_waiting = not count.done()
        ours.send(b"!")
        assert was_waiting and count.result() == 1
    assert_array_equal(result, [2, 11, 101])


def test_state_goes_through_safetensors(model, folder):
    path = folder / "state.safetensors"
    model(ONES)
    model.save_state(path)
    with safe_open(path, "pt") as file:
        assert file.metadata()["ingle.state"] == "1"
    tensors = load_file(path)
    values = {name: tensor.tolist() for name, tensor in tensors.items()}
    assert values == {"used": [True], "cell.sum": [2, 11, 101], "count": 1}

    model.save(folder / "copy")
    other = ingle.load(folder / "copy")
    assert Model.state(other)["count"] == 0
    save_file(tensors, folder / "plain.safetensors")
    other.load_state(folder / "plain.safetensors")
    assert_array_equal(other(ONES), [3, 12, 102])


def test_state_needs_no_torch(folder):
    script = """
import sys, ingle
value = ingle.Model.state(ingle.load(sys.argv[1]))["cell.sum"]
assert type(value).__name__ == "ndarray" and value.tolist() == [1, 10, 100]
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script, folder], check=True)


@pytest.mark.parametrize(
    "view", [lambda a: a[:2, :3], lambda a: a[::-2, ::2], lambda a: torch.from_numpy(a).T[1:3, :3]]
)
def test_an_input_is_written_back(model, view):
    whole, expected = np.ones((2, 4, 6), np.float32)
    np.asarray(view(expected))[:] += TERM
    assert_array_equal(model.accumulate(TERM, view(whole)), np.ones((2, 3)))
    assert_array_equal(whole, expected)


@pytest.mark.parametrize(
    ("total", "cause"),
    [
        (np.frombuffer(bytes(24), np.float32).reshape(2, 3), "is read-only"),
        (TERM.astype(">f4"), "is big-endian"),
        (torch.from_numpy(TERM), r"shares memory with input 0 \('term'\)"),
        (torch.zeros(3).expand(2, 3), "some of its elements share memory"),
        (torch.zeros(2, 3, requires_grad=True), "requires grad"),
        (torch.zeros(2, 3, dtype=torch.complex64).conj().imag, "is a negated view"),
        (np.float32(1), "is a NumPy scalar"),
    ],
)
def test_an_input_that_cannot_be_written_is_refused(model, total, cause):
    with pytest.raises(ingle.Error, match=rf"1 \('total'\) is written by the method, but {cause}"):
        model.accumulate(TERM, total)


def test_autograd_notices_a_written_input(model):
    total = torch.ones(2, 3)
    loss = (torch.ones(2, 3, requires_grad=True) * total).sum()
    model.accumulate(TERM, total)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with torch.inference_mode():
        total = torch.zeros(2, 3)
        model.accumulate(TERM, total)
    assert_array_equal(total, TERM)


def test_run_describes_state(folder):
    text = run_tool("ingle-run", "--describe", folder)
    assert "state cell.sum: float32[3], of 12 bytes\n" in text
    assert "  output 0: old float32[2, 3]\n  writes to input 1\n" in text


class Stream(torch.nn.Module):
    """Has state that is replaced, counted and written in part, and writes to an input."""

    def __init__(self):
        super().__init__()
        self.cell = torch.nn.Linear(128, 64)
        self.hidden = torch.nn.Buffer(torch.randn(4, 64))
        self.history = torch.nn.Buffer(torch.zeros(5, 4, 64))
        self.step = torch.nn.Buffer(torch.tensor([0]))

    def forward(self, x, total):
        self.hidden.copy_(self.cell(torch.cat([x, self.hidden], 1)).tanh())
        self.history.index_copy_(0, self.step % 5, self.hidden[None])
        self.step.add_(1)
        total.add_(self.hidden)
        return self.history.mean(0)


def test_eight_forks_on_eight_threads_match_eager():
    module = Stream().eval().requires_grad_(False)
    example = torch.randn(4, 64), torch.zeros(4, 64)
    model = ingle.compile(module, example, threads=2)
    assert_close(model(*copy.deepcopy(example)), module(*example))
    start = threading.Barrier(8, timeout=60)

    def run(step, inputs):
        total = torch.zeros(64, 4).T
        return [step(x, total) for x in inputs], total

    def run_fork(inputs):
        fork = model.fork()
        start.wait()
        return run(fork, inputs), fork.state

    streams = torch.randn(8, 50, 4, 64)
    with ThreadPoolExecutor(8) as executor:
        outcomes = list(executor.map(run_fork, streams))
    for inputs, (results, state) in zip(streams, outcomes, strict=True):
        eager = copy.deepcopy(module)
        assert_close(results, run(eager, inputs))
        for name, buffer in eager.named_buffers():
            assert_close(state[name], buffer)
            assert_close(model.state[name], module.get_buffer(name))


def test_tensors_alone_bind_as_in_python():
    class Mixed(torch.nn.Module):
        def forward(self, a, /, b, c, *rest):
            return a + 10 * b + 100 * c + sum(1000 * x for x in rest)

    a, b, c, d = torch.arange(1.0, 5).split(1)
    short, long = (ingle.compile(Mixed().eval(), args) for args in [(a, b, c), (a, b, c, d)])
    assert [short(a, b, c), short(a, c=c, b=b), short(a, b, c=c)] == [321] * 3
    assert long(a, b, c, d) == 4321
    for call in (
        lambda: short(a=a, b=b, c=c),
        lambda: short(a, b, b=c),
        lambda: short(a, b, d=c),
        lambda: long(a, b, c),
        lambda: long(a, b, c, rest=d),
    ):
        with pytest.raises(ingle.Error):
            call()

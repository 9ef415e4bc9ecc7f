"""A pickle of a model has all that it takes to go on in another process."""

import copy
import errno
import multiprocessing
import pickle
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
import torch
from conftest import assert_close, refusal

import ingle
from ingle._model import handle

X = torch.linspace(-1, 1, 64)
METHODS = {"forward": ingle.Method((X,)), "mean": ingle.Method(())}


class Accumulator(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layer = torch.nn.Linear(64, 256)
        self.register_buffer("total", torch.ones(256))

    def forward(self, x):
        return self.total.add_(self.layer(x)) * 2

    def mean(self):
        return self.total.mean()


@pytest.fixture(scope="module")
def original():
    return ingle.compile(Accumulator().eval(), methods=METHODS, threads=2, memory_budget="4M")


@pytest.fixture
def pair(original):
    """A model and an eager module that have both been called once."""
    model, module = original.fork(), Accumulator().requires_grad_(False)
    assert_close(model(X), module(X))
    return model, module


def payload_of(model):
    """What is stored, and the function that reads it."""
    _, (handle,) = model.__reduce__()
    unpickle, (payload,) = handle.__reduce_ex__(4)
    return payload, unpickle


def round_trip(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize("protocol", [0, 4, 5])
def test_the_copy_goes_on_from_the_present_state(pair, protocol):
    model, module = pair
    twin = pickle.loads(pickle.dumps(model, protocol))
    expected = module(X)
    assert_close(twin(X), expected)
    assert_close(model(X), expected)
    twin.reset()
    assert_close(twin.state["total"], torch.ones(256))


def test_threads_and_budget_are_kept(original):
    for model, threads in (original, 2), (original.fork(), 2), (original.fork(threads=1), 1):
        payload, _ = payload_of(round_trip(model))
        assert (payload["threads"], payload["budget"]) == (threads, 4 << 20)
    payload, unpickle = payload_of(original)
    assert "budget" in refusal(unpickle, payload | {"budget": 1})
    assert "cannot use 9999 threads" in refusal(unpickle, payload | {"threads": 9999})


def test_weights_can_go_out_of_band(pair):
    model, module = pair
    buffers = []
    stream = pickle.dumps(model, 5, buffer_callback=buffers.append)
    assert len(stream) < 1000
    assert_close(pickle.loads(stream, buffers=buffers)(X), module(X))


@pytest.mark.parametrize("duplicate", [round_trip, copy.deepcopy])
def test_methods_that_are_copied_together_share_their_state(pair, duplicate):
    model, module = pair
    before = module.mean()
    forward, mean, twin = duplicate((model.forward, model.mean, model))
    assert_close(forward(X), module(X))
    assert_close((mean(), twin.mean(), model.mean()), (module.mean(), module.mean(), before))


def test_a_spawned_process_needs_no_torch(pair):
    model, module = pair
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(exec, ("import sys; assert sys.modules.setdefault('torch') is None", {}))
        result = pool.apply_async(model, (X.numpy(),)).get(timeout=60)
    assert_close(torch.from_numpy(result), module(X))


def test_a_model_for_another_cpu(tmp_path):
    model = ingle.compile(Accumulator().eval(), (X,), target="aarch64")
    twin = round_trip(round_trip(copy.deepcopy(model)))
    assert "aarch64" in refusal(twin, X)
    model.save(tmp_path / "model")
    twin.save(tmp_path / "twin")
    for path in (tmp_path / "model").iterdir():
        assert path.read_bytes() == (tmp_path / "twin" / path.name).read_bytes()


RELAY = """
import ingle, pickle, sys
model = pickle.load(sys.stdin.buffer)
try:
    model.reset()
except ingle.Error:
    pickle.dump(model, sys.stdout.buffer)
"""


def test_state_passes_through_a_machine_with_no_gpu(on_gpu, monkeypatch, tmp_path):
    module = Accumulator().eval().requires_grad_(False)
    model = ingle.compile(module, (X,))
    assert_close(model(X), module(X))
    with monkeypatch.context() as patch:
        patch.setenv("INGLE_CUDA_DRIVER", str(tmp_path / "missing.so"))
        stream = subprocess.check_output([sys.executable, "-c", RELAY], input=pickle.dumps(model))
    assert_close(pickle.loads(stream)(X), module(X))


def test_the_names_that_stored_pickles_use(original):
    stream = pickle.dumps(original, 0)
    assert stream.startswith(b"cingle\nModel\n") and b"cingle._handle\nunpickle\n" in stream


def test_a_newer_pickle_is_refused(original):
    _, unpickle = payload_of(original)
    assert "has version 2, but this Ingle reads version 1" in refusal(unpickle, {"version": 2})


def test_damaged_weights_are_refused(original):
    payload, unpickle = payload_of(original)
    payload["files"]["weights.safetensors"] = payload["files"]["weights.safetensors"][:-100]
    assert refusal(unpickle, payload).startswith("the pickled weights.safetensors: ")


def test_a_full_disk(original, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    stream = pickle.dumps(original)
    monkeypatch.setattr(Path, "write_bytes", fail)
    assert "No space left on device; TMPDIR" in refusal(pickle.loads, stream)


def test_the_dask_example(capsys):
    import batch_inference
    from distributed import Client

    options = {"n_workers": 2, "threads_per_worker": 1, "processes": False}
    with (
        mock.patch.object(handle, "_open", wraps=handle._open) as unpickled,
        Client(**options, **batch_inference.LOOPBACK) as client,
    ):
        # Every two seconds it would drop a copy that no task is using yet.
        client.amm.stop()
        batch_inference.classify(client, rows=4 * batch_inference.BATCH + 1)
    assert "1025 rows on 2 workers match" in capsys.readouterr().out
    assert unpickled.call_count == 2

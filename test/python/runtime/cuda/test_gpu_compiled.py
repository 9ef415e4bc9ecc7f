"""The runtime on the emulated GPU, with models that the compiler made."""

import os
import subprocess
import sys

import numpy as np
import torch
from conftest import assert_close, find_least_budget, refusal
from device_tensors import OnDevice, read
from gpu_library import X, use_emulator  # noqa: F401
from numpy.testing import assert_array_equal

import ingle


class Counter(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.table = torch.nn.Embedding(10, 32)
        self.layers = torch.nn.Sequential(*(torch.nn.Linear(32, 32) for _ in range(4)))
        self.register_buffer("total", torch.randn(32))

    def forward(self, ids):
        y = self.layers(self.table(ids))
        self.total += y.sum(0)
        return y + self.total


IDS = torch.tensor([3, 1, 4])


def test_a_compiled_model(tmp_path):
    module = Counter().eval()
    model = ingle.compile(module, (IDS,), target="cuda:sm_90a")
    model.save(tmp_path)
    streamed = ingle.load(tmp_path, memory_budget=find_least_budget(tmp_path))
    with torch.no_grad():
        for _ in range(3):
            y = model(IDS)
            assert_close(y, module(IDS))
            assert torch.equal(streamed(IDS), y)
        assert_close(torch.from_numpy(read(model(OnDevice(IDS.numpy())))), module(IDS))
    assert "index 10" in refusal(model, IDS + 6)
    assert_close(model.state["total"], module.total)

    other = Counter().eval()
    with torch.no_grad():
        assert_close(ingle.load(tmp_path, weights=other.state_dict())(IDS), other(IDS))


def test_verify():
    assert ingle.verify(Counter().eval(), (IDS,), target="cuda:sm_80") < 1e-5


def test_a_number_comes_to_the_host():
    class Repeat(torch.nn.Module):
        def forward(self, x):
            return x.repeat(2), 2 * x.shape[0]

    sizes = {"x": {0: torch.export.Dim("length")}}
    model = ingle.compile(Repeat().eval(), (X,), dynamic_shapes=sizes, target="cuda:sm_80")
    y, length = model(OnDevice(X[:5]))
    assert length == 10
    assert_array_equal(read(y), np.tile(X[:5], 2))


def test_compiling_needs_no_driver(tmp_path):
    script = f"""
import ingle, torch
torch.manual_seed(0)
x = torch.ones(2, 8)
model = ingle.compile(torch.nn.Linear(8, 4).eval(), (x,), target="cuda:sm_80")
model.save({str(tmp_path)!r})
model(x)
"""
    environment = os.environ | {"INGLE_CUDA_DRIVER": "/no/driver.so"}
    command = [sys.executable, "-c", script]
    errors = subprocess.run(command, env=environment, capture_output=True, text=True).stderr
    assert "forward: the model was compiled for cuda:sm_80, but the CUDA driver cannot" in errors
    assert "save it and run it on another machine" in errors
    x = torch.ones(2, 8)
    assert_close(ingle.load(tmp_path)(x), torch.nn.Linear(8, 4)(x))

"""Runs the hand-written test/unit/Runtime/GpuLibrary on the emulated driver.

A test file imports the fixtures that it needs, and always `use_emulator`. A conftest.py here would
hide the outer one from `import conftest`.
"""

import gc
import os
from types import SimpleNamespace

import emulator
import numpy as np
import pytest
from conftest import EMULATOR, try_tool
from hand_written import PACKED, read_library
from safetensors.numpy import save_file

import ingle

X = np.arange(64, dtype=np.float32)
SQUARE = X.reshape(8, 8)
HALF = X / 2 + 100
WEIGHT_BYTES = 64 * 12288 * 4
# The last columns of the weights are 1, 10, 100 and 1000 times X.
Y = 1112 * X
# The workspace and the state come on top.
LEAST_BUDGET = WEIGHT_BYTES + 512
SUCCEED, FAIL_EARLY, FAIL_LATE = map(np.int64, range(3))


@pytest.fixture(autouse=True)
def use_emulator(monkeypatch):
    monkeypatch.setenv("INGLE_CUDA_DRIVER", str(EMULATOR))
    yield
    trap = emulator.last_trap()
    emulator.clear_error()
    assert not trap


@pytest.fixture(scope="module")
def make_folder(tmp_path_factory):
    """Makes a saved model. The library's bytes may be edited, as long as they keep their places."""
    path = tmp_path_factory.mktemp("weights") / "weights.safetensors"
    weights = {name: np.full((64, 12288), np.nan, np.float32) for name in "abcd"}
    for power, weight in enumerate(weights.values()):
        weight[:, -1] = 10**power * X
    save_file(weights | {"half": HALF}, path, PACKED)

    def make(old="", new=""):
        folder = tmp_path_factory.mktemp("model")
        library = read_library("Gpu")
        assert old.encode() in library and len(new) == len(old)
        (folder / "model.so").write_bytes(library.replace(old.encode(), new.encode()))
        os.link(path, folder / path.name)
        return folder

    return make


@pytest.fixture(scope="module")
def folder(make_folder):
    return make_folder()


@pytest.fixture
def model(folder):
    return ingle.load(folder, threads=2)


def count(function, *args):
    """What the driver is asked for during a call."""
    gc.collect(0)
    emulator.reset_counters()
    before = emulator.counters()["live_bytes"]
    function(*args)
    counters = emulator.counters()
    return SimpleNamespace(**counters, growth=counters["peak_bytes"] - before)


def ingle_run(*options, **environment):
    return try_tool("ingle-run", *options, env=os.environ | environment)

"""A model's state, and its weights under a budget, on the emulated GPU."""

import gc

import numpy as np
import pytest
from conftest import refusal
from device_tensors import OnDevice, read, use_stream  # noqa: F401
from gpu_library import (  # noqa: F401
    FAIL_EARLY,
    FAIL_LATE,
    HALF,
    LEAST_BUDGET,
    SUCCEED,
    WEIGHT_BYTES,
    X,
    Y,
    count,
    folder,
    make_folder,
    model,
    use_emulator,
)
from numpy.testing import assert_array_equal
from safetensors.numpy import load_file

import ingle

# State


def test_state(model, tmp_path):
    assert_array_equal(model.state["total"], 2 * HALF)
    assert_array_equal(model.accumulate(X, SUCCEED), 2 * (2 * HALF + X))
    model.save_state(tmp_path / "state")
    assert_array_equal(load_file(tmp_path / "state")["total"], 2 * HALF + X)
    model.state["total"] = X[::-1]
    assert_array_equal(model.accumulate(X, SUCCEED), np.full(64, 126))
    model.state["total"] = OnDevice(X, lambda x: x[::-1])
    assert_array_equal(model.state["total"], X[::-1])
    model.load_state(tmp_path / "state")
    assert_array_equal(model.state["total"], 2 * HALF + X)
    model.reset()
    assert_array_equal(model.state["total"], 2 * HALF)


def test_a_fork_waits_for_the_calls_before_it(model, use_stream):
    use_stream()
    x = OnDevice(X)
    model.accumulate(x, SUCCEED)
    fork = model.fork()
    model.accumulate(x, SUCCEED)
    assert_array_equal(model.state["total"], 2 * HALF + 2 * X)
    assert_array_equal(fork.state["total"], 2 * HALF + X)


def test_only_a_late_failure_loses_the_state(model):
    assert "too early" in refusal(model.accumulate, X, FAIL_EARLY)
    assert_array_equal(model.state["total"], 2 * HALF)
    assert "too late" in refusal(model.accumulate, X, FAIL_LATE)
    assert "state 'total' was lost" in refusal(model, X)
    model.state["total"] = X
    assert_array_equal(model.accumulate(X, SUCCEED), 4 * X)
    assert "the sink failed" in refusal(model.accumulate.with_sink(pow), X, SUCCEED)
    assert "state 'total' was lost" in refusal(model.fork)


# A budget


@pytest.mark.parametrize(("room", "streamed"), [(1, 4), (2, 4), (3, 3), (4, 0)])
def test_weights_stream_within_a_budget(folder, use_stream, room, streamed):
    x = OnDevice(X)
    gc.collect()
    budget = LEAST_BUDGET + (room - 1) * WEIGHT_BYTES
    outputs, models = [], []

    def run():
        models.append(ingle.load(folder, memory_budget=budget))
        for _ in range(3):
            use_stream()
            outputs.append(models[0](x))

    assert count(run).growth <= budget + 3 * X.nbytes
    assert_array_equal([read(y) for y in outputs], [Y] * 3)
    assert_array_equal(models[0](X), Y)
    assert count(models[0], x).bytes_to_device <= streamed * WEIGHT_BYTES


def test_a_budget_that_is_too_small(folder):
    message = refusal(ingle.load, folder, memory_budget=LEAST_BUDGET - 1)
    assert f"the least that works is {LEAST_BUDGET} bytes" in message


def test_weights_and_dynamic_buffers_give_way_to_each_other(folder):
    model = ingle.load(folder, memory_budget=LEAST_BUDGET)
    model(X)
    assert count(model.triple, X).growth == 0
    assert_array_equal(model.triple(X), 3 * X)
    assert_array_equal(model(X), Y)
    huge = np.zeros(WEIGHT_BYTES // 4 + 1, np.float32)
    assert "at least 4 bytes too small" in refusal(model.triple, huge)
    assert_array_equal(model.triple(X), 3 * X)

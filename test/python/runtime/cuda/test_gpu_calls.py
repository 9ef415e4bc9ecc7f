"""Calls of a model on the emulated GPU, and the CUDA graphs that they become."""

import ctypes
import gc
from concurrent.futures import ThreadPoolExecutor

import emulator
import numpy as np
import pytest
import torch
from conftest import refusal
from device_tensors import OnDevice, read
from gpu_library import (  # noqa: F401
    LEAST_BUDGET,
    SQUARE,
    WEIGHT_BYTES,
    X,
    Y,
    count,
    folder,
    ingle_run,
    make_folder,
    model,
    use_emulator,
)
from numpy.testing import assert_array_equal

import ingle

# Calls


def test_host_tensors_give_host_tensors(model):
    assert_array_equal(model(X), Y, strict=True)
    assert_array_equal(model(X[::-1].copy()[::-1]), Y)
    assert torch.equal(model(torch.from_numpy(X)), torch.from_numpy(Y))
    assert model.triple(X[:0]).shape == (0,)


@pytest.mark.parametrize("length", [0, 5, 400_000, 3_000_000])
def test_a_task_on_the_cpu(model, length):
    """The last is larger than all the pinned memory."""
    x = np.arange(length, dtype=np.float32)
    for _ in range(2):
        assert_array_equal(model.negate(x), -x)


def test_instances_share_the_weights(model):
    assert count(model, X).bytes_to_device == 4 * WEIGHT_BYTES + X.nbytes
    fork = model.fork()
    assert count(fork, X).bytes_to_device == X.nbytes
    assert_array_equal(fork(X), Y)


def test_instances_run_at_once(model):
    def work(scale):
        fork = model.fork(threads=1)
        return [fork(scale * X) for _ in range(20)]

    with ThreadPoolExecutor(4) as pool:
        for scale, results in enumerate(pool.map(work, range(4))):
            assert_array_equal(results, [(1111 + scale) * X] * 20)


@pytest.mark.parametrize("budget", [None, 2 * LEAST_BUDGET])
def test_a_model_frees_its_memory(folder, budget):
    x = OnDevice(X)
    gc.collect()
    before = emulator.counters()["live_bytes"]
    model = ingle.load(folder, memory_budget=budget)
    y = model(x)
    del model
    gc.collect()
    assert_array_equal(read(y), Y)
    del y
    assert emulator.counters()["live_bytes"] == before


def test_the_context_is_left_as_it_was(model):
    model(X)
    current = ctypes.c_void_p(1)
    emulator.call_without_context("cuCtxGetCurrent", ctypes.byref(current))
    assert current.value is None


def test_a_sink_hears_only_of_a_call_that_succeeds(model):
    heard = []
    method = model.double.with_sink(lambda *output: heard.append(output))
    assert "an element is negative" in refusal(method, SQUARE - 1)
    assert not heard
    method(SQUARE.copy())
    [(index, name, y)] = heard
    assert (index, name) == (0, "y")
    assert_array_equal(y, 4 * SQUARE)


def test_profile(model):
    x = OnDevice(SQUARE)
    model.profile(x, method="double")
    assert_array_equal(x.read(), SQUARE)
    profile = model.profile(X)
    [row] = profile.rows
    assert (row.layer, row.runs, row.flops, row.share_of_limit) == ("sum", 4, 256, None)
    assert "cuda:sm_80" in str(profile) and "limits" not in str(profile)


def test_ingle_run(folder, tmp_path):
    np.save(tmp_path / "x.npy", X)
    files = [f"--input={tmp_path}/x.npy", f"--output={tmp_path}/y.npy"]
    printed = ingle_run(folder, *files, "--profile", "--benchmark").stdout
    assert "map 64" in printed and "forward: median " in printed
    assert_array_equal(np.load(tmp_path / "y.npy"), Y)


# Graphs


def test_a_warm_call_is_one_graph_and_one_wait(model):
    assert count(model, X).graph_launches == 0
    assert count(model, X).graph_instantiations == 1
    warm = count(model, 2 * X)
    assert (warm.graph_launches, warm.graph_instantiations, warm.node_updates) == (1, 0, 0)
    assert (warm.synchronizations, warm.growth) == (1, 0)
    assert_array_equal(model(2 * X), Y + X)


def test_a_graph_follows_addresses(model):
    first, second = OnDevice(X), OnDevice(2 * X)
    for _ in range(2):
        model(first)
    warm = count(model, second)
    assert (warm.graph_launches, warm.node_updates, warm.growth) == (1, 1, 0)
    outputs = [model(x) for x in (first, second, first)]
    assert_array_equal([read(y) for y in outputs], [Y, Y + X, Y])


def test_a_graph_follows_sizes(model):
    for length in (40, 64, 3, 33, 0, 64):
        assert_array_equal(model.triple(X[:length]), 3 * X[:length])
    warm = count(model.triple, X[:50])
    assert (warm.graph_launches, warm.graph_instantiations, warm.growth) == (1, 0, 0)


def test_the_graphs_are_bounded(model):
    def repeat(terms):
        assert model.repeat(X[1:2], np.int64(terms)) == terms + 1

    for terms in range(1, 66):
        repeat(terms)
        repeat(terms)
    assert count(repeat, 2).graph_launches == 1
    assert count(repeat, 1).graph_launches == 0
    repeat(5000)
    assert count(repeat, 5000).graph_launches == 3


def test_checks_share_a_wait(model):
    assert count(model.double, OnDevice(SQUARE)).synchronizations == 3
    assert count(model.double, OnDevice(SQUARE)).synchronizations == 1
    for index in (0, 20, 63):
        negative = OnDevice(np.where(index == SQUARE, -1, SQUARE))
        assert "an element is negative" in refusal(model.double, negative)
        assert_array_equal(read(model.double(OnDevice(SQUARE))), 4 * SQUARE)

"""Tensors that are on the GPU already, and the streams that they are used on."""

import ctypes
import gc

import emulator
import numpy as np
import pytest
import torch
from conftest import BUILD, refusal
from device_tensors import (  # noqa: F401
    CudaTensor,
    DLTensor,
    OnDevice,
    copy_later,
    get_address,
    new_stream,
    open_capsule,
    read,
    use_stream,
)
from gpu_library import HALF, SUCCEED, X, Y, count, folder, make_folder, model, use_emulator  # noqa: F401
from numpy.testing import assert_array_equal

import ingle


def test_a_device_tensor_is_not_copied_or_waited_for(model):
    x = OnDevice(X)
    # One more would be a copy.
    assert count(model, x).launches == 4
    warm = count(model, x)
    assert (warm.synchronizations, warm.bytes_to_device, warm.bytes_within_device) == (0, 0, 0)
    assert count(model.accumulate, x, SUCCEED).synchronizations == 0
    y = model(x)
    assert repr(y) == "<float32[64] on GPU 0>"
    assert_array_equal(read(model.triple(y)), 3 * Y)


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x,
        lambda x: x.T,
        lambda x: x[::-1, :, ::-1],
        lambda x: x[..., :2],
        lambda x: x[..., 1:3],
        lambda x: x[..., 4:],
        lambda x: x.ravel()[1:-7].reshape(-1, 1, 1, 1, 1, 1, 2),
        lambda x: np.lib.stride_tricks.as_strided(x, strides=(0, 0, 4, 0, 0, 2, 0)),
        lambda x: x[:, :0],
    ],
)
def test_device_tensors_of_any_layout(model, view):
    bools = np.array([0, 1, 2, 255], np.uint8).view(bool)
    x = np.arange(512, dtype=np.int16).reshape(2, 2, 2, 2, 2, 2, 8)
    normal, same = model.echo(OnDevice(bools), OnDevice(x, view))
    assert_array_equal(read(normal, np.uint8), [0, 1, 1, 1])
    assert_array_equal(read(same, np.int16), view(x), strict=True)


@pytest.mark.parametrize("view", [lambda x: x[:8], lambda x: x[1::2].T])
def test_an_input_that_is_written(model, view):
    whole = np.arange(128, dtype=np.float32).reshape(16, 8)
    expected, on_host, on_device = whole.copy(), whole.copy(), OnDevice(whole, view)
    view(expected)[:] *= 2
    assert "the sink failed" in refusal(model.double.with_sink(pow), on_device)
    assert_array_equal(model.double(view(on_host)), 4 * view(whole))
    assert_array_equal(read(model.double(on_device)), 4 * view(whole))
    assert_array_equal([on_host, on_device.read()], [expected] * 2)
    negative = OnDevice(-whole, view)
    assert "an element is negative" in refusal(model.double, negative)
    assert_array_equal(negative.read(), -whole)


def test_work_goes_to_the_callers_stream(model, use_stream):
    model(X)
    stream, x = use_stream(), OnDevice(0 * X)
    copy_later(x.address, emulator.upload(X), stream)
    assert_array_equal(read(model(x)), Y)
    assert x.streams == [stream]


def test_a_call_under_graph_capture_is_refused(model, use_stream):
    x = OnDevice(X)
    emulator.call("cuStreamBeginCapture_v2", use_stream(), 0)
    assert "the stream is being captured into a CUDA graph" in refusal(model, x)
    use_stream()
    assert_array_equal(read(model(x)), Y)


def test_calls_on_different_streams_keep_their_order(model, use_stream):
    x, outputs = OnDevice(X), []
    for _ in range(3):
        use_stream()
        outputs.append(model.accumulate(x, SUCCEED))
    for calls in (3, 2, 1):
        assert_array_equal(read(outputs[calls - 1]), 2 * (2 * HALF + calls * X))


@pytest.mark.parametrize("on_its_own_stream", [True, False])
def test_a_freed_output_waits_for_its_readers(model, use_stream, on_its_own_stream):
    first, second, kept = OnDevice(X), OnDevice(2 * X), OnDevice(X)
    home = use_stream()
    reader = home if on_its_own_stream else new_stream()
    y = model(first)
    address = get_address(y, reader)
    copy_later(kept.address, address, reader)
    del y
    use_stream()
    y = model(second)
    assert get_address(y) == address
    assert_array_equal(read(y), Y + X)
    emulator.synchronize()
    assert_array_equal(kept.read(), Y)


def test_host_inputs_of_calls_that_do_not_wait(model):
    empty, outputs = OnDevice(np.zeros(0, bool)), []
    x = np.zeros((1, 1, 1, 1, 1, 1, 3), np.int16)
    for value in range(3):
        x[:] = value
        outputs.append(model.echo(empty, x)[1])
    assert [read(y, np.int16).max() for y in outputs] == [0, 1, 2]


def test_torch_allocates_its_own_outputs(model, monkeypatch):
    def empty(shape, dtype, device):
        assert (dtype, device) == (torch.float32, CudaTensor.device)
        return CudaTensor.make(np.zeros(shape, np.float32))

    monkeypatch.setattr(torch, "empty", empty)
    monkeypatch.setattr(torch.utils.dlpack, "to_dlpack", lambda x: x.memory.__dlpack__(None))
    assert_array_equal(model.triple(CudaTensor.make(X)).memory.read(), 3 * X)
    assert model.triple(CudaTensor.make(X[:0])).shape == (0,)


def test_c_chooses_the_stream(folder):
    runtime = ctypes.CDLL(BUILD / "lib/libingle-runtime.so")
    runtime.ingleInstanceSetStream.argtypes = (ctypes.c_void_p,) * 2
    program, method, instance = (ctypes.c_void_p() for _ in range(3))
    assert not runtime.ingleProgramLoad(bytes(folder), ctypes.byref(program))
    assert not runtime.ingleProgramFindMethod(program, b"triple", ctypes.byref(method))
    assert not runtime.ingleInstanceCreate(program, 1, ctypes.byref(instance))
    stream, x = new_stream(), OnDevice(0 * X)
    copy_later(x.address, emulator.upload(X), stream)
    capsule, y, one = x.__dlpack__(stream), ctypes.POINTER(DLTensor)(), ctypes.c_size_t(1)
    inputs = ctypes.byref(open_capsule(capsule))
    assert not runtime.ingleInstanceSetStream(instance, stream)
    assert not runtime.ingleInstanceRun(instance, method, inputs, one, ctypes.byref(y), one)
    runtime.ingleInstanceFree(instance)
    runtime.ingleProgramFree(program)
    assert tuple(y.contents.device) == (2, 0)
    assert_array_equal(emulator.download(y.contents.data, 64, np.float32), 3 * X)


def test_the_device_is_that_of_the_current_context(folder, monkeypatch):
    monkeypatch.setenv("INGLE_EMULATOR_DEVICES", "2")
    context = emulator.create("cuDevicePrimaryCtxRetain", 1)
    emulator.call_without_context("cuCtxPushCurrent_v2", context)
    try:
        model = ingle.load(folder)
    finally:
        emulator.call_without_context("cuCtxPopCurrent_v2", None)
    assert_array_equal(model(X), Y)
    assert "('x') is on GPU 0, but the model is on GPU 1; move it" in refusal(model, OnDevice(X))
    del model
    gc.collect()

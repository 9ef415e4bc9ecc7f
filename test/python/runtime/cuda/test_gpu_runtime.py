"""The runtime on the emulated driver, mostly with the hand-written test/unit/Runtime/GpuLibrary."""

import ctypes
import gc
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import emulator
import numpy as np
import pytest
import torch
from conftest import BUILD, EMULATOR, assert_close, find_least_budget, refusal, try_tool
from hand_written import PACKED, read_library
from numpy.testing import assert_array_equal
from safetensors.numpy import load_file, save_file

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
def _use_emulator(monkeypatch):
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


# Tensors on the device


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_uint64),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("dtype", ctypes.c_uint32),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


def open_capsule(capsule):
    get_pointer = ctypes.pythonapi.PyCapsule_GetPointer
    get_pointer.restype, get_pointer.argtypes = ctypes.c_void_p, (ctypes.py_object, ctypes.c_char_p)
    return DLTensor.from_address(get_pointer(capsule, b"dltensor"))


class OnDevice:
    """A copy of an array on the device, of which DLPack shows a view."""

    def __init__(self, array, view=lambda array: array, device=0):
        self._array = array.copy()
        self._view, self._device = view(self._array), device
        self.address = emulator.upload(self._array) if array.size else 0
        self.streams = []

    def __dlpack_device__(self):
        return 2, self._device

    def __dlpack__(self, stream):
        self.streams.append(stream)
        capsule = self._view.__dlpack__()
        tensor = open_capsule(capsule)
        tensor.data = tensor.data - self._array.ctypes.data + self.address if self.address else 0
        tensor.device[:] = self.__dlpack_device__()
        return capsule

    def read(self):
        return emulator.download(self.address, self._array.shape, self._array.dtype)


def get_address(output, stream=None):
    capsule = output.__dlpack__(stream=stream)
    return open_capsule(capsule).data


def read(output, dtype=np.float32):
    """Reads an output as a library would that works on the default stream."""
    capsule = output.__dlpack__()
    tensor = open_capsule(capsule)
    assert tuple(tensor.device) == output.__dlpack_device__() == (2, 0)
    return emulator.download(tensor.data, tensor.shape[: tensor.ndim], dtype)


def new_stream():
    return emulator.create("cuStreamCreate", 1)


def copy_later(to, source, stream):
    """Queues a copy of 64 floats, which runs only once something waits for it."""
    emulator.call("cuMemcpyDtoDAsync_v2", to, source, X.nbytes, stream)


@pytest.fixture
def use_stream(monkeypatch):
    """Makes a new stream the one that torch calls current."""

    def use():
        stream = SimpleNamespace(cuda_stream=new_stream())
        monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
        monkeypatch.setattr(torch.cuda, "current_stream", lambda device: stream)
        return stream.cuda_stream

    return use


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


def test_weights_and_slots_give_way_to_each_other(folder):
    model = ingle.load(folder, memory_budget=LEAST_BUDGET)
    model(X)
    assert count(model.triple, X).growth == 0
    assert_array_equal(model.triple(X), 3 * X)
    assert_array_equal(model(X), Y)
    huge = np.zeros(WEIGHT_BYTES // 4 + 1, np.float32)
    assert "at least 4 bytes too small" in refusal(model.triple, huge)
    assert_array_equal(model.triple(X), 3 * X)


# DLPack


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


class CudaTensor(torch.Tensor):
    """Passes for a tensor on the device, which this build of torch cannot make."""

    is_cpu, is_cuda, device = False, True, torch.device("cuda", 0)

    @staticmethod
    def make(array):
        tensor = torch.from_numpy(array).as_subclass(CudaTensor)
        tensor.memory = OnDevice(array)
        return tensor

    def detach(self):
        return self

    resolve_neg = detach

    def data_ptr(self):
        return self.memory.address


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


# Compiled models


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


# Errors


def old_driver(version):
    library = BUILD / "test/unit/Runtime/libOldDriver.so"
    return {"INGLE_CUDA_DRIVER": str(library), "OLD_DRIVER_VERSION": str(version)}


def test_a_device_tensor_for_a_cpu_model():
    model = ingle.compile(torch.nn.ReLU().eval(), (X,))
    assert "is on GPU 0, but is needed on the CPU" in refusal(model, OnDevice(X))


@pytest.mark.parametrize(
    ("environment", "message"),
    [
        ({"INGLE_CUDA_DRIVER": "/no/driver.so"}, "driver cannot be loaded (/no/driver.so: "),
        ({"INGLE_CUDA_DRIVER": "libm.so.6"}, "libm.so.6 is no CUDA driver: it has no cuInit"),
        ({"INGLE_EMULATOR_DEVICES": "0"}, "finds no GPU; check CUDA_VISIBLE_DEVICES"),
        (old_driver(11080), "that of CUDA 11.8, and Ingle needs 12.0 or later; upgrade"),
        (old_driver(12020), "that of CUDA 12.2, which is too old for PTX 7.0; upgrade"),
    ],
)
def test_no_driver_that_will_do(folder, environment, message):
    process = ingle_run(folder, "--benchmark", **environment)
    assert process.returncode == 1
    assert "compiled for cuda:sm_80, but " in process.stderr and message in process.stderr
    described = ingle_run(folder, "--describe", **environment).stdout
    assert described.startswith("target: cuda:sm_80\nhost: x86-64\n")


@pytest.mark.parametrize(
    ("target", "chip", "message"),
    [
        ('sm_80" ', 75, "is sm_75; compile the model again with the target host"),
        ('sm_90" ', 87, "is sm_87; compile the model again with the target cuda:sm_87"),
        ('sm_90a"', 103, "is sm_103; compile the model again with the target cuda:sm_103"),
        ('sm_80" ', 86, "bytes of shared memory for a block, and a kernel needs 102400"),
        ('sm_9x" ', 90, "a target that this runtime does not know"),
        ('sm_90a"', 90, None),
        ('sm_90" ', 100, None),
    ],
)
def test_chips(make_folder, monkeypatch, target, chip, message):
    monkeypatch.setenv("INGLE_EMULATOR_CHIP", str(chip))
    folder = make_folder('sm_80" ', target)
    if message:
        assert message in refusal(ingle.load, folder)
    else:
        assert_array_equal(ingle.load(folder).triple(X), 3 * X)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"x86-64" ', '"aarch64"', "for cuda:sm_80 with aarch64 as its host, but this CPU is"),
        ("add.rn.f32", "odd.rn.f32", "kernel 'add' does not load: "),
    ],
)
def test_code_that_cannot_run(make_folder, old, new, message):
    assert message in refusal(ingle.load, make_folder(old, new))


def test_out_of_device_memory(model, monkeypatch):
    gc.collect()
    capacity = emulator.counters()["live_bytes"] + 2 * WEIGHT_BYTES
    monkeypatch.setenv("INGLE_EMULATOR_MEMORY", str(capacity))
    message = refusal(model, X)
    assert f"weight 'c': the GPU is out of memory: cannot allocate {WEIGHT_BYTES} bytes" in message
    assert "give the model a memory budget" in message
    monkeypatch.delenv("INGLE_EMULATOR_MEMORY")
    assert_array_equal(model(X), Y)


def test_a_forked_child(folder):
    script = f"""
import os, sys, ingle
model = ingle.load({str(folder)!r})
if os.fork():
    print(os.wait()[1], model.state["total"][0])
    sys.exit()
for use in (model.reset, model.fork, lambda: ingle.load({str(folder)!r})):
    try:
        use()
    except ingle.Error as error:
        print(error)
"""
    *errors, parent = subprocess.check_output(
        [sys.executable, "-c", script], text=True
    ).splitlines()
    assert len(errors) == 3 and parent == "0 200.0"
    assert all("a forked child cannot use the GPU" in line and "spawn" in line for line in errors)


def test_a_kernel_that_faults(model):
    message = refusal(model.misbehave, np.int64(1))
    assert "a kernel faulted on the GPU" in message and "CUDA_ERROR_ILLEGAL_ADDRESS" in message
    assert "restart it" in refusal(model, X)
    emulator.clear_error()


def test_launches_that_cannot_be_made(model):
    assert "launched kernel 2, which it does not have" in refusal(model.misbehave, np.int64(0))
    assert "needs 2147483648 blocks" in refusal(model.misbehave, np.int64(2**31))
    assert_array_equal(model(X), Y)


def test_what_needs_the_cpu(tmp_path):
    module = torch.nn.ReLU().eval()
    assert "compile from the CPU, with .cpu()" in refusal(
        ingle.compile, module, (CudaTensor.make(X),), target="cuda:sm_80"
    )
    assert "cannot tune for cuda:sm_80" in refusal(
        ingle.tune, module, (X,), target="cuda:sm_80", records=tmp_path / "records"
    )

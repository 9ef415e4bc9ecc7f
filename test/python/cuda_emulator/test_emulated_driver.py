"""The emulator's streams, memory, graphs and contexts act as NVIDIA's driver may."""

import ctypes
import struct
from concurrent.futures import ThreadPoolExecutor

import emulator
import numpy as np
import pytest
from emulator import DriverError, call, create, make_ptx


@pytest.fixture(scope="module")
def append_digit():
    """A kernel that sets word a to 10 a + b, so the digits tell the order of its launches."""
    body = "ld.global.b64 %d0, [%a]; mad.lo.s64 %d0, %d0, 10, %b; st.global.b64 [%a], %d0;"
    return emulator.load(make_ptx(body), "k")


@pytest.fixture
def word():
    address = emulator.upload(np.zeros(1, np.int64))
    emulator.reset_counters()
    yield address
    emulator.clear_error()
    emulator.free(address)


def read_word(address):
    return emulator.download(address, 1, np.int64)[0]


NON_BLOCKING, PER_THREAD = 1, 2


def test_work_runs_only_when_something_waits_for_it(append_digit, word):
    streams = [create("cuStreamCreate", NON_BLOCKING), create("cuStreamCreate", 0), PER_THREAD]
    for digit, stream in enumerate(streams, 1):
        emulator.launch(append_digit, [word, digit, 0], stream=stream)
    assert read_word(word) == 23
    call("cuStreamSynchronize", streams[0])
    assert read_word(word) == 231
    counters = emulator.counters()
    assert (counters["launches"], counters["synchronizations"], counters["bytes_to_host"]) == (
        3,
        3,
        16,
    )


@pytest.mark.parametrize(("waits_for_reader", "expected"), [(True, 123), (False, 213)])
def test_a_stream_that_is_waited_for_runs_ahead(append_digit, word, waits_for_reader, expected):
    main, side = (create("cuStreamCreate", NON_BLOCKING) for _ in range(2))
    event = create("cuEventCreate", 0)
    emulator.launch(append_digit, [word, 1, 0], stream=main)
    if waits_for_reader:
        call("cuEventRecord", event, main)
        call("cuStreamWaitEvent", side, event, 0)
    emulator.launch(append_digit, [word, 2, 0], stream=side)
    call("cuEventRecord", event, side)
    call("cuStreamWaitEvent", main, event, 0)
    emulator.launch(append_digit, [word, 3, 0], stream=main)
    call("cuEventRecord", event, main)
    call("cuEventSynchronize", event)
    assert read_word(word) == expected


def test_threads_may_call_at_once():
    ptx = make_ptx("st.global.b32 [%a4], %b;")
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda b: emulator.run(ptx, "k", np.zeros(32, "i4"), b, 0), range(64))
        assert [set(words) for (words,) in results] == [{b} for b in range(64)]


def test_a_device_cannot_use_the_memory_of_another(word, monkeypatch):
    monkeypatch.setenv("INGLE_EMULATOR_DEVICES", "2")
    driver, other = emulator.call_without_context, ctypes.c_void_p()
    driver("cuDevicePrimaryCtxRetain", ctypes.byref(other), 1)
    driver("cuCtxPushCurrent_v2", other)
    address = np.zeros(1, np.uint64)
    driver("cuMemAlloc_v2", address, 8)
    driver("cuCtxPopCurrent_v2", None)
    ptx = make_ptx("ld.global.b32 %r0, [%a];")
    with pytest.raises(DriverError, match="memory of another device"):
        emulator.run(ptx, "k", address.item(), 0, 0)
    live = emulator.counters()["live_bytes"]
    driver("cuDevicePrimaryCtxRelease_v2", 1)
    assert emulator.counters()["live_bytes"] == live - 8


def test_a_copy_touches_pinned_memory_when_it_runs(word):
    pinned = create("cuMemHostAlloc", 8, 0)
    host, pageable = ctypes.c_int64.from_address(pinned), np.array([3])
    host.value = 1
    call("cuMemcpyHtoDAsync_v2", word, pinned, 8, None)
    host.value = 2
    assert read_word(word) == 2
    call("cuMemcpyHtoDAsync_v2", word, pageable, 8, None)
    pageable[0] = 4
    call("cuMemcpyDtoHAsync_v2", pinned, word, 8, None)
    assert host.value == 2
    call("cuStreamSynchronize", None)
    assert host.value == 3
    call("cuMemFreeHost", pinned)


def test_use_after_free_is_sticky(append_digit, word):
    address = create("cuMemAllocAsync", 8, None)
    call("cuMemFreeAsync", address, None)
    emulator.launch(append_digit, [address, 1, 0])
    emulator.launch(append_digit, [word, 1, 0])
    for attempt in emulator.synchronize, lambda: emulator.allocate(8):
        with pytest.raises(DriverError, match=r"ILLEGAL_ADDRESS.*\nuse after free"):
            attempt()
    emulator.clear_error()
    assert read_word(word) == 0


def test_memory_from_a_stream_exists_only_in_its_order(append_digit, word):
    address = create("cuMemAllocAsync", 8, create("cuStreamCreate", NON_BLOCKING))
    emulator.launch(append_digit, [address, 1, 0])
    with pytest.raises(DriverError, match="before the stream has allocated it"):
        call("cuStreamSynchronize", None)
    emulator.clear_error()
    emulator.free(address)


def test_memory_is_garbage_counted_and_limited(word, monkeypatch):
    live = emulator.counters()["live_bytes"]
    monkeypatch.setenv("INGLE_EMULATOR_MEMORY", str(live + 100))
    address = emulator.allocate(100)
    assert np.isnan(emulator.download(address, 25, np.float32)).all()
    with pytest.raises(DriverError, match="OUT_OF_MEMORY"):
        emulator.allocate(1)
    with pytest.raises(DriverError, match="INVALID_VALUE"):
        emulator.download(address, 101, np.int8)
    emulator.free(address)
    assert [emulator.counters()[name] - live for name in ("live_bytes", "peak_bytes")] == [0, 100]


def describe_node(function, words):
    """A CUDA_KERNEL_NODE_PARAMS_v2 for one thread, and the array that it points to."""
    arguments = emulator.pack_words(words)
    fields = (function, 1, 1, 1, 1, 1, 1, 0, ctypes.addressof(arguments), 0, 0, 0)
    return struct.pack("P7I4P", *fields), arguments


@pytest.mark.parametrize(("dependencies", "expected"), [(1, 1213), (0, 2131)])
def test_graphs(append_digit, word, dependencies, expected):
    graph = create("cuGraphCreate", 0)
    nodes = [describe_node(append_digit, [word, digit, 0]) for digit in (1, 2, 3)]
    first = np.array([create("cuGraphAddKernelNode_v2", graph, None, 0, nodes[0][0])])
    second = create("cuGraphAddKernelNode_v2", graph, first, dependencies, nodes[1][0])
    executable = create("cuGraphInstantiateWithFlags", graph, 0)
    call("cuGraphLaunch", executable, None)
    call("cuGraphExecKernelNodeSetParams_v2", executable, second, nodes[2][0])
    call("cuGraphLaunch", executable, None)
    call("cuGraphDestroy", graph)
    with pytest.raises(DriverError, match="INVALID_VALUE"):
        call("cuGraphExecKernelNodeSetParams_v2", executable, second, nodes[2][0])
    call("cuGraphExecDestroy", executable)
    assert read_word(word) == expected
    names = "launches", "graph_launches", "graph_instantiations", "node_updates"
    assert [emulator.counters()[name] for name in names] == [0, 2, 1, 1]


def test_much_shared_memory_must_be_asked_for(word):
    function = emulator.load(make_ptx(""), "k")
    with pytest.raises(DriverError, match="INVALID_VALUE"):
        emulator.launch(function, [0, 0, 0], shared_bytes=(48 << 10) + 1)
    with pytest.raises(DriverError, match="INVALID_VALUE"):
        call("cuFuncSetAttribute", function, 8, 228 << 10)
    call("cuFuncSetAttribute", function, 8, 227 << 10)
    emulator.launch(function, [0, 0, 0], shared_bytes=227 << 10)
    assert emulator.counters()["launches"] == 1


@pytest.mark.parametrize(
    ("chip", "target", "body", "message"),
    [
        (75, "sm_80", "", "7.5 cannot run code for sm_80"),
        (100, "sm_90a", "", "10.0 cannot run code for sm_90a"),
        (90, "sm_80", "atom.add.u32 %r0, [%a], 1;", "line 13: unsupported instruction: atom.add"),
        (90, "sm_80", "add.odd.s32 %r0, %t, 1;", "unsupported instruction: add.odd"),
        (90, "sm_80", "add.s64 %d0, %t, 1;", "wrong type"),
        (90, "sm_80", "mov.b32 %r16, 1;", "expected a register"),
        (90, "sm_80", "bra NOWHERE;", "unknown label 'NOWHERE'"),
    ],
)
def test_modules_are_refused(monkeypatch, chip, target, body, message):
    monkeypatch.setenv("INGLE_EMULATOR_CHIP", str(chip))
    with pytest.raises(DriverError, match=f"(?s)INVALID_PTX.*{message}"):
        emulator.load_module(make_ptx(body, target))


def test_calls_need_a_device_and_a_context(word, monkeypatch):
    with pytest.raises(DriverError, match="INVALID_CONTEXT"):
        emulator.call_without_context("cuMemFree_v2", word)
    monkeypatch.setenv("INGLE_EMULATOR_DEVICES", "0")
    with pytest.raises(DriverError, match="NO_DEVICE"):
        emulator.call_without_context("cuInit", 0)

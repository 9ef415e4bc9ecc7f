"""Calls the emulator of the CUDA driver, which test/emulator/README.md describes."""

import ctypes
import functools

import numpy as np
from conftest import EMULATOR

COUNTERS = (
    "launches",
    "graph_launches",
    "graph_instantiations",
    "node_updates",
    "synchronizations",
    "lane_instructions",
    "bytes_to_device",
    "bytes_to_host",
    "bytes_within_device",
    "live_bytes",
    "peak_bytes",
)


class DriverError(RuntimeError):
    """Starts with the driver's name for the status. A trap or a module's log may follow."""


@functools.cache
def _library():
    library = ctypes.CDLL(str(EMULATOR))
    library.ingleEmulatorCounter.restype = ctypes.c_int64
    library.ingleEmulatorLastTrap.restype = ctypes.c_char_p
    return library


def counters():
    return {name: _library().ingleEmulatorCounter(name.encode()) for name in COUNTERS}


def reset_counters():
    """Zeroes the counts. `live_bytes` stays, and `peak_bytes` starts again from it."""
    _library().ingleEmulatorResetCounters()


def last_trap():
    return _library().ingleEmulatorLastTrap().decode()


def clear_error():
    """Makes the device usable after a trap, as no real one would be."""
    _library().ingleEmulatorClearError()


def _to_c(argument):
    if isinstance(argument, np.ndarray):
        return ctypes.c_void_p(argument.ctypes.data)
    return ctypes.c_uint64(argument) if isinstance(argument, int) else argument


def call_without_context(function, *arguments):
    """Calls the driver, with integers as 64-bit words and arrays by their address."""
    status = getattr(_library(), function)(*map(_to_c, arguments))
    if status != 0:
        name = ctypes.c_char_p()
        _library().cuGetErrorName(status, ctypes.byref(name))
        raise DriverError(f"{name.value.decode()} from {function}\n{last_trap()}".strip())


@functools.cache
def _context():
    context = ctypes.c_void_p()
    call_without_context("cuInit", 0)
    call_without_context("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    return context


def call(function, *arguments):
    """Makes device 0 current for just this call, so it cannot cover for code under test."""
    call_without_context("cuCtxPushCurrent_v2", _context())
    try:
        call_without_context(function, *arguments)
    finally:
        call_without_context("cuCtxPopCurrent_v2", None)


def create(function, *arguments):
    """Returns the handle or the address that a call writes to its first argument."""
    result = ctypes.c_uint64()
    call(function, ctypes.byref(result), *arguments)
    return result.value


def synchronize():
    call("cuCtxSynchronize")


def allocate(size):
    return create("cuMemAlloc_v2", size)


def free(address):
    call("cuMemFree_v2", address)


def upload(array):
    """Returns the address of a new allocation, which already holds the array."""
    array = np.ascontiguousarray(array)
    address = allocate(array.nbytes)
    call("cuMemcpyHtoD_v2", address, array, array.nbytes)
    call("cuStreamSynchronize", None)
    return address


def download(address, shape, dtype):
    """Waits only for the legacy stream, and those that take turns with it."""
    array = np.empty(shape, dtype)
    call("cuMemcpyDtoH_v2", array, address, array.nbytes)
    return array


def load_module(ptx):
    log = ctypes.create_string_buffer(1024)
    log_options = np.array([5, 6], np.int32)
    values = np.array([ctypes.addressof(log), len(log)], np.uint64)
    try:
        return create("cuModuleLoadDataEx", ptx.encode(), 2, log_options, values)
    except DriverError as error:
        raise DriverError(f"{error}\n{log.value.decode()}") from None


def load(ptx, name):
    """Returns the handle of a module's entry."""
    return create("cuModuleGetFunction", load_module(ptx), name.encode())


def pack_words(words):
    """The array of pointers by which the driver takes a kernel's 64-bit parameters."""
    values = (ctypes.c_uint64 * len(words))(*words)
    pointers = (ctypes.c_void_p * len(words))(
        *(ctypes.addressof(values) + 8 * index for index in range(len(words)))
    )
    pointers.values = values
    return pointers


def launch(function, words, blocks=1, threads=32, shared_bytes=0, stream=None):
    """Queues a kernel, which runs once something waits for it."""
    shape = (blocks, 1, 1, threads, 1, 1)
    call("cuLaunchKernel", function, *shape, shared_bytes, stream, pack_words(words), None)


def run(ptx, name, *arguments, blocks=1, threads=32, shared_bytes=0):
    """Runs a kernel on arrays and integers, and returns the arrays as it leaves them.

    A trap raises DriverError, and leaves the device usable.
    """
    module = load_module(ptx)
    words = [upload(value) if isinstance(value, np.ndarray) else value for value in arguments]
    arrays = [pair for pair in zip(words, arguments, strict=True) if np.ndim(pair[1]) > 0]
    try:
        function = create("cuModuleGetFunction", module, name.encode())
        call("cuFuncSetAttribute", function, 8, shared_bytes)
        launch(function, words, blocks, threads, shared_bytes)
        synchronize()
        return [download(address, array.shape, array.dtype) for address, array in arrays]
    finally:
        clear_error()
        for address, _ in arrays:
            free(address)
        call("cuModuleUnload", module)


def make_ptx(body, target="sm_80", declarations=""):
    """A kernel `k` with three parameters, which are in %a, %b and %c. %t is the thread, %s the
    start of shared memory, and %a4 and %s4 point to the thread's word of each."""
    return f"""
.version 8.1
.target {target}
.address_size 64
.extern .shared .align 16 .b8 shared[];
{declarations}
.visible .entry k(.param .u64 .ptr .global .align 16 a, .param .u64 b, .param .b64 c) {{
  .reg .pred %p<4>; .reg .b16 %h<8>; .reg .b32 %r<16>, %t, %s, %s4;
  .reg .b64 %d<8>, %a, %b, %c, %a4;
  ld.param.u64 %a, [a]; ld.param.u64 %b, [b]; ld.param.u64 %c, [c];
  mov.u32 %t, %tid.x; mov.u32 %s, shared;
  mad.wide.u32 %a4, %t, 4, %a; mad.lo.s32 %s4, %t, 4, %s;
  {body}
  ret;
}}"""

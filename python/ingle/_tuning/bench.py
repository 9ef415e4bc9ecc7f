"""A library of one task under several schedules, and inputs to run it on."""

import ctypes
import statistics
import tempfile
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ingle._model.loading import load
from ingle._model.tensors import to_numpy
from ingle._tools import run_tool
from ingle._tuning.tasks import Operand, Task, build_benchmark

Array = NDArray[Any]

# As in a saved model and its workspace.
_ALIGNMENT = 64
_TURN_SECONDS = 1e-3


class Inputs:
    """Random operands. A weight has many copies, so that it is as cold as in a model."""

    def __init__(self, task: Task, cold_bytes: int, seed: int, is_positive: bool) -> None:
        generator = np.random.default_rng(seed)
        copies = max(cold_bytes // max(task.weight_bytes, _ALIGNMENT * len(task.inputs), 1), 1)
        self._operands = task.inputs
        self._copies = [
            _repeat(_draw(operand, generator, is_positive), copies if operand.is_weight else 1)
            for operand in self._operands
        ]
        self._calls = 0

    def take(self) -> list[object]:
        """The operands of one call."""
        self._calls += 1
        return [
            _export(copies[self._calls % len(copies)].reshape(operand.shape), operand)
            for operand, copies in zip(self._operands, self._copies, strict=True)
        ]


class Bench:
    """The schedules share a library, and with it their threads and their workspace."""

    def __init__(self, task: Task, schedules: Sequence[str], threads: int | None) -> None:
        self._results = task.results
        text = build_benchmark(task, schedules)
        with tempfile.TemporaryDirectory(prefix="ingle-") as folder:
            run_tool("ingle-compile", text, ["-o", folder])
            self._model = load(folder, threads=threads)

    def compute(self, index: int, inputs: Inputs) -> list[Array]:
        method = getattr(self._model, f"compute{index}")
        arrays = _run(method, inputs.take())
        return [_as_numbers(*pair) for pair in zip(arrays, self._results, strict=True)]

    def time(self, index: int, inputs: Inputs) -> float:
        """The seconds of a call, from a turn of one or more."""
        method = getattr(self._model, f"time{index}")
        times, end = [], time.perf_counter() + _TURN_SECONDS
        while True:
            operands = inputs.take()
            start = time.perf_counter()
            _run(method, operands)
            stop = time.perf_counter()
            times.append(stop - start)
            if stop > end:
                return statistics.median(times)


def _run(method: Any, operands: list[object]) -> Any:
    # The method's own checks would take longer than a small task does.
    return method._instance.run(method._index, operands, None, 0, None, ())


def _as_numbers(array: Array, operand: Operand) -> Array:
    numbers = array.view(operand.number_dtype)
    return to_numpy(numbers, "bfloat16") if operand.number == "bf16" else numbers


def _draw(operand: Operand, generator: np.random.Generator, is_positive: bool) -> Array:
    dtype = operand.number_dtype
    count = operand.bytes // dtype.itemsize
    numbers: Array
    if dtype.kind == "b":
        numbers = generator.integers(2, size=count, dtype=np.bool_)
    elif dtype.kind == "i":
        # Safe as a divisor, and a gather clamps its index.
        numbers = generator.integers(1, 100, size=count, dtype=np.int8)
    else:
        numbers = generator.random(count, dtype=np.float32)
        numbers = numbers + 0.5 if is_positive else numbers * 2 - 1
        if operand.number == "bf16":
            numbers = numbers.view(np.uint32) >> 16
    return numbers.astype(dtype, copy=False).view(operand.dtype)


def _repeat(values: Array, count: int) -> Array:
    """A matrix with `values` in each row, and each row aligned."""
    stride = -(-values.nbytes // _ALIGNMENT) * _ALIGNMENT
    memory = np.empty(count * stride + _ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % _ALIGNMENT
    rows = memory[start : start + count * stride].view(values.dtype)
    rows = rows.reshape(count, stride // values.itemsize)[:, : values.size]
    rows[:] = values
    return rows


def _export(array: Array, operand: Operand) -> object:
    """A DLPack capsule. NumPy has no bfloat16, so that type is written into it afterwards."""
    capsule = array.__dlpack__()
    if operand.element == "bf16":
        get_pointer = ctypes.pythonapi.PyCapsule_GetPointer
        get_pointer.argtypes = ctypes.py_object, ctypes.c_char_p
        get_pointer.restype = ctypes.c_void_p
        dtype_code_offset, bfloat_code = 20, 4
        address = get_pointer(capsule, b"dltensor") + dtype_code_offset
        ctypes.c_uint8.from_address(address).value = bfloat_code
    return capsule

"""A library of one task under several schedules, and inputs to run it on."""

import ctypes
import dataclasses
import math
import os
import statistics
import tempfile
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ingle._errors import Error
from ingle._model.loading import load
from ingle._model.tensors import to_numpy
from ingle._tools import run_tool
from ingle._tuning.tasks import Operand, Task

Array = NDArray[Any]

_DTYPES = {"i1": "bool", "bf16": "uint16"} | {
    f"{kind[0]}{bits}": f"{kind}{bits}" for kind in ("int", "float") for bits in (8, 16, 32, 64)
}
# As in a saved model and its workspace.
_ALIGNMENT = 64
_TURN_SECONDS = 1e-3


def find_refusal(task: Task, schedule: str) -> str | None:
    """Why the compiler does not take a schedule, if it does not."""
    text = task.text.replace(task.schedule, schedule)
    try:
        run_tool("ingle-opt", text, ["--convert-te-to-loops", "-o", os.devnull])
    except Error as error:
        return str(error).partition("\n")[0].rpartition("error: ")[2]
    return None


class Inputs:
    """Random operands. A weight has many copies, so that it is as cold as in a model."""

    def __init__(self, task: Task, cold_bytes: int, seed: int, is_positive: bool) -> None:
        generator = np.random.default_rng(seed)
        copies = max(cold_bytes // max(task.weight_bytes, _ALIGNMENT * len(task.inputs), 1), 1)
        self._operands = [operand for operand in task.inputs if operand.is_tensor]
        self._copies = [
            _repeat(
                _draw(_as_numbers(operand, task), generator, is_positive).view(
                    _DTYPES[operand.element]
                ),
                copies if operand.is_weight else 1,
            )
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
        self._task = task
        text = "".join(_write_methods(task, *entry) for entry in enumerate(schedules))
        with tempfile.TemporaryDirectory(prefix="ingle-") as folder:
            run_tool("ingle-compile", text, ["-o", folder])
            self._model = load(folder, threads=threads)

    def compute(self, index: int, inputs: Inputs) -> list[Array]:
        method = getattr(self._model, f"compute{index}")
        arrays = _run(method, inputs.take())
        results = [_as_numbers(result, self._task) for result in self._task.results]
        return [
            to_numpy(array.view(np.uint16), "bfloat16") if result.element == "bf16" else array
            for array, result in zip(arrays, results, strict=True)
        ]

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


def _write_methods(task: Task, index: int, schedule: str) -> str:
    """One method returns the task's results. The other leaves them in the workspace."""
    operands = [(f"%x{number}", operand) for number, operand in enumerate(task.inputs)]
    parameters = ", ".join(f"{name}: {o.type}" for name, o in operands if o.is_tensor)
    results = ", ".join(f"%y{number}" for number in range(len(task.results)))
    types = ", ".join(result.type for result in task.results)
    body = "".join(
        f"{name} = arith.constant {'1.0' if 'f' in o.type else '1'} : {o.type}\n"
        for name, o in operands
        if not o.is_tensor
    )
    body += (
        f"{results} = call @task{index}({', '.join(name for name, _ in operands)})"
        f" : ({', '.join(operand.type for operand in task.inputs)}) -> ({types})\n"
    )
    attributes = f'attributes {{ingle.target = "{task.target}"}}'
    return (
        f"{task.text.replace(task.schedule, schedule).replace('@task(', f'@task{index}(')}\n"
        f"func.func @compute{index}({parameters}) -> ({types}) {attributes} {{\n"
        f"{body}return {results} : {types}\n}}\n"
        f"func.func @time{index}({parameters}) {attributes} {{\n{body}return\n}}\n"
    )


def _as_numbers(operand: Operand, task: Task) -> Operand:
    """In a task of bfloat16 dot products, an i32 is a pair of them."""
    if operand.element != "i32" or "te.dot " not in task.text:
        return operand
    return dataclasses.replace(operand, type=operand.type.replace("i32>", "2xbf16>"))


def _draw(operand: Operand, generator: np.random.Generator, is_positive: bool) -> Array:
    count, dtype = math.prod(operand.shape), _DTYPES[operand.element]
    if dtype == "bool":
        return generator.integers(2, size=count, dtype=np.bool_)
    if dtype.startswith("int"):
        # Safe as a divisor, and a gather clamps its index.
        return generator.integers(1, 100, size=count, dtype=np.int8).astype(dtype)
    values = generator.random(count, dtype=np.float32)
    values = values + 0.5 if is_positive else values * 2 - 1
    if operand.element == "bf16":
        return (values.view(np.uint32) >> 16).astype(dtype)
    return values.astype(dtype, copy=False)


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

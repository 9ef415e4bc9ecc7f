"""Makes the calls that stock_mlir.py sends, through MLIR's C interface for memrefs."""

import ctypes
import faulthandler
import math
import pickle
import sys
from pathlib import Path

SCALARS = {"i1": ctypes.c_uint8, "i32": ctypes.c_int32, "i64": ctypes.c_int64}
SCALARS |= {"index": ctypes.c_int64, "f32": ctypes.c_float, "f64": ctypes.c_double}


def get_type(element, rank):
    """A memref is two pointers, an offset, the sizes and the strides."""
    return SCALARS[element] if rank is None else ctypes.c_int64 * (3 + 2 * rank)


def get_strides(shape):
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def read_result(value, element, rank, size):
    if rank is None:
        return None, value & 1 if element == "i1" else value
    shape = value[3 : 3 + rank]
    return shape, ctypes.string_at(value[1] + value[2] * size, math.prod(shape) * size)


def call(function, arguments, results):
    passed, buffers = [], []
    for element, shape, data, is_writable in arguments:
        if shape is None:
            passed.append(SCALARS[element](data))
            continue
        buffer = ctypes.create_string_buffer(data, len(data))
        address = ctypes.addressof(buffer)
        passed.append(
            get_type(element, len(shape))(address, address, 0, *shape, *get_strides(shape))
        )
        buffers.append((buffer, data, is_writable))

    fields = [(f"r{n}", get_type(element, rank)) for n, (element, rank, _) in enumerate(results)]
    if len(results) == 1 and results[0][1] is None:
        function.restype = fields[0][1]
        values = [function(*passed)]
    else:
        returned = type("Results", (ctypes.Structure,), {"_fields_": fields})()
        function(*[ctypes.byref(returned)] * bool(results), *passed)
        values = [getattr(returned, name) for name, _ in fields]
    for buffer, data, is_writable in buffers:
        assert is_writable or buffer.raw == data, f"{function.__name__} changed an argument"
    return [read_result(value, *result) for value, result in zip(values, results, strict=True)]


if __name__ == "__main__":
    faulthandler.enable()
    library = ctypes.CDLL(sys.argv[1])
    answers = [
        call(library[f"_mlir_ciface_{method}"], arguments, results)
        for method, arguments, results in pickle.load(sys.stdin.buffer)
    ]
    Path(sys.argv[2]).write_bytes(pickle.dumps(answers))

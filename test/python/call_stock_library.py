"""Makes the calls that stock_mlir.py sends, through MLIR's C interface for memrefs."""

import ctypes
import faulthandler
import math
import pickle
import sys
from pathlib import Path


def get_descriptor(rank):
    """A memref is two pointers, an offset, the sizes and the strides."""
    return ctypes.c_int64 * (3 + 2 * rank)


def describe(buffer, shape):
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return get_descriptor(len(shape))(*[ctypes.addressof(buffer)] * 2, 0, *shape, *strides)


def read(descriptor, rank, size):
    _, start, offset, *shape = descriptor[: 3 + rank]
    return shape, ctypes.string_at(start + offset * size, math.prod(shape) * size)


def call(function, arguments, results):
    buffers = [ctypes.create_string_buffer(data, len(data)) for _, data, _ in arguments]
    pairs = list(zip(buffers, arguments, strict=True))
    fields = [(f"result{n}", get_descriptor(rank)) for n, (rank, _) in enumerate(results)]
    returned = type("Results", (ctypes.Structure,), {"_fields_": fields})()
    first = [ctypes.byref(returned)] if results else []
    function(*first, *(describe(buffer, shape) for buffer, (shape, _, _) in pairs))
    for buffer, (_, data, is_writable) in pairs:
        assert is_writable or buffer.raw == data, f"{function.__name__} changed an argument"
    return [read(getattr(returned, f"result{n}"), *result) for n, result in enumerate(results)]


if __name__ == "__main__":
    faulthandler.enable()
    library = ctypes.CDLL(sys.argv[1])
    answers = [
        call(library[f"_mlir_ciface_{method}"], arguments, results)
        for method, arguments, results in pickle.load(sys.stdin.buffer)
    ]
    Path(sys.argv[2]).write_bytes(pickle.dumps(answers))

"""Ingle's C API for PyTorch's tensors. Unlike the package, it works in any version of Python."""

import ctypes
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from ctypes import POINTER, byref, c_char_p, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import torch
from torch.utils.dlpack import from_dlpack, to_dlpack

# With these, a DLTensor can be passed on by its size alone.
Tensor = ctypes.c_uint64 * 6
Source = ctypes.CFUNCTYPE(c_void_p, c_void_p, POINTER(c_char_p), POINTER(c_void_p))
CAPSULE = b"dltensor"
USED_CAPSULE = b"used_dltensor"


def declare(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


open_capsule = declare("PyCapsule_GetPointer", c_void_p, ctypes.py_object, c_char_p)
rename_capsule = declare("PyCapsule_SetName", ctypes.c_int, ctypes.py_object, c_char_p)
make_capsule = declare("PyCapsule_New", ctypes.py_object, c_void_p, c_char_p, c_void_p)


class LoadOptions(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("weights", c_char_p),
        ("source", Source),
        ("context", c_void_p),
        ("budget", c_size_t),
    )


class Model:
    def __init__(self, runtime: Path, folder: Path, weights: Mapping[str, torch.Tensor]) -> None:
        self.runtime = ctypes.CDLL(str(runtime))
        self.runtime.ingleErrorMessage.restype = c_char_p

        def give(context: int, name: Any, weight: Any) -> None:
            if name[0].decode() in weights:
                capsule = to_dlpack(weights[name[0].decode()].cpu())
                weight[0] = open_capsule(capsule, CAPSULE)
                rename_capsule(capsule, USED_CAPSULE)

        options = LoadOptions(ctypes.sizeof(LoadOptions), None, Source(give))
        self.program, self.instance = c_void_p(), c_void_p()
        self.ask("ProgramLoadWithOptions", bytes(folder), byref(options), byref(self.program))
        self.ask("InstanceCreate", self.program, 0, byref(self.instance))

    def close(self) -> None:
        self.runtime.ingleInstanceFree(self.instance)
        self.runtime.ingleProgramFree(self.program)

    def ask(self, name: str, *arguments: Any) -> None:
        function = getattr(self.runtime, f"ingle{name}")
        function.restype = c_void_p
        if error := function(*arguments):
            raise RuntimeError(self.runtime.ingleErrorMessage(c_void_p(error)).decode())

    def call(self, name: str, *args: torch.Tensor) -> torch.Tensor | None:
        """Runs a method of one result or none, on the default stream."""
        method = c_void_p()
        self.ask("ProgramFindMethod", self.program, name.encode(), byref(method))
        capsules = [to_dlpack(arg) for arg in args]
        inputs = (Tensor * len(args))(
            *(Tensor.from_address(open_capsule(capsule, CAPSULE)) for capsule in capsules)
        )
        count, output = self.runtime.ingleMethodOutputCount(method), c_void_p()
        sizes = c_size_t(len(args)), c_size_t(count)
        self.ask("InstanceRun", self.instance, method, inputs, sizes[0], byref(output), sizes[1])
        return from_dlpack(make_capsule(output, CAPSULE, None)) if count else None


@contextmanager
def open_model(
    runtime: Path, folder: Path, weights: Mapping[str, torch.Tensor]
) -> Iterator[Callable[..., torch.Tensor | None]]:
    with closing(Model(runtime, folder, weights)) as model:
        yield model.call

"""Stands in for a library that has tensors and streams on the GPU."""

import ctypes
from types import SimpleNamespace

import emulator
import numpy as np
import pytest
import torch
from gpu_library import X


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

"""Passes tensors on a GPU to the runtime, and back. `torch` is the module or None."""

from collections.abc import Sequence
from typing import Any

from ingle._model import _runtime

# DLPack's numbers for a device type, and for two values of `stream`.
_CUDA = 2
_DEFAULT_STREAM, _NO_STREAM = 1, -1


def is_cuda_array(value: object) -> bool:
    """Whether `value` offers memory on a GPU through DLPack, as a CuPy array does."""
    find_device = getattr(type(value), "__dlpack_device__", None)
    return find_device is not None and find_device(value)[0] == _CUDA


def find_stream(device: int | None, torch: Any) -> int:
    """Torch's current stream on the model's GPU, or else 0, which is the default stream."""
    if device is None or not torch or not torch.cuda.is_initialized():
        return 0
    return int(torch.cuda.current_stream(device).cuda_stream)


def export_array(value: Any, stream: int) -> object:
    """A capsule whose elements are ready for work on `stream`."""
    return value.__dlpack__(stream=stream or _DEFAULT_STREAM)


class TorchOutputs(dict[int, Any]):
    """The outputs of one call. They come from torch's allocator, so its rules for streams hold."""

    def __init__(self, dtypes: Sequence[str], device: int, torch: Any) -> None:
        self._dtypes, self._device, self._torch = dtypes, torch.device("cuda", device), torch

    def allocate(self, index: int, shape: Sequence[int]) -> int:
        dtype = getattr(self._torch, self._dtypes[index])
        self[index] = self._torch.empty(shape, dtype=dtype, device=self._device)
        return int(self[index].data_ptr())


class DeviceArray:
    """An output on a GPU, for the `from_dlpack` of any library, or for another call."""

    def __init__(self, tensor: _runtime.DeviceTensor) -> None:
        self._tensor = tensor

    def __repr__(self) -> str:
        return f"<{self._tensor.type} on GPU {self._tensor.device}>"

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CUDA, self._tensor.device

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: object = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError(f"{self!r} can only be shared where it is; copy it afterwards")
        if stream != _NO_STREAM:
            self._tensor.share_with(0 if stream in (None, _DEFAULT_STREAM) else stream)
        return self._tensor.to_capsule()

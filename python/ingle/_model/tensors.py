"""Passes NumPy arrays and torch tensors to the runtime, and back. `torch` is the module or None."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ingle._errors import Error
from ingle._model.cuda import export_array, is_cuda_array

_NUMPY_TYPES = np.ndarray, np.generic
# Of an element of each kind that a model can take.
_MOST_BYTES = {"b": 1, "i": 8, "u": 8, "f": 8, "c": 16}


def convert_tensor(value: Any, expected: str, torch: Any, stream: int = 0) -> object:
    """Gives `value` a form that the binding takes. The runtime checks its type and its device."""
    if isinstance(value, np.ma.MaskedArray):
        came = "a masked array"
    elif isinstance(value, _NUMPY_TYPES):
        array = np.asarray(value)
        if array.dtype.itemsize <= _MOST_BYTES.get(array.dtype.kind, -1):
            if array.dtype.isnative and array.flags.aligned:
                return array
            return array.astype(array.dtype.newbyteorder("="))
        came = f"an array of {array.dtype}"
    elif torch and isinstance(value, torch.Tensor):
        if not (value.is_cpu or value.is_cuda):
            came = f"on the {value.device} device"
        elif value.layout != torch.strided or value.is_nested:
            came = "a sparse or nested tensor"
        elif type(value).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
            came = f"a {type(value).__name__}, whose elements are not plain memory"
        elif value.is_quantized:
            came = f"a tensor of {value.dtype}"
        else:
            try:
                plain = value.detach()
                # As under torch.func.functionalize. The runtime could not tell from the address.
                offset = plain.storage_offset() * plain.element_size()
                if offset and plain.numel() and plain.data_ptr() == offset:
                    raise BufferError("it is a view of a tensor that has no memory")
                if plain.is_neg() or plain.is_conj():
                    plain = plain.resolve_neg().resolve_conj()
                return torch.utils.dlpack.to_dlpack(plain)
            except (RuntimeError, BufferError, ValueError) as error:
                came = f"a tensor whose data cannot be read ({error})"
    elif is_cuda_array(value):
        return export_array(value, stream)
    else:
        came = f"a {type(value).__name__}"
    raise Error(
        f"is {came}, but the model was compiled for {expected}; "
        "pass that as a NumPy array or a dense torch tensor on the CPU"
    )


def check_writable(value: Any, torch: Any) -> None:
    """Refuses what may not be written to, and what `convert_tensor` gives a copy of."""
    if isinstance(value, np.generic):
        fault = "is a NumPy scalar; pass an array"
    elif isinstance(value, np.ndarray):
        if not value.flags.writeable:
            fault = "is read-only; pass a copy"
        elif not value.dtype.isnative or not value.flags.aligned:
            fault = "is big-endian or misaligned; convert it with astype"
        else:
            return
    elif not (torch and isinstance(value, torch.Tensor)):
        return
    elif value.is_neg():
        fault = "is a negated view; pass a copy"
    elif value.is_conj():
        fault = "is a conjugated view; pass a copy"
    elif value.requires_grad and torch.is_grad_enabled():
        fault = "requires grad; detach it, or call under torch.no_grad()"
    else:
        return
    raise Error(f"is written by the method, but {fault}")


def check_modes(method: str, devices: Iterable[str], torch: Any) -> None:
    """Refuses a call under a mode that would act on each of eager's ops on these devices."""
    for device in devices:
        if torch.is_autocast_enabled(device):
            raise Error(
                f"{method}: cannot run under torch.autocast, since its dtypes were fixed when it "
                f'was compiled; call it under torch.autocast("{device}", enabled=False), and for '
                'fewer bits compile with precision="bf16"'
            )
    if torch.jit.is_tracing():
        raise Error(
            f"{method}: cannot run under torch.jit.trace, which would record its results as "
            "constants; trace the module itself"
        )


def to_torch(array: NDArray[Any], dtype: str, torch: Any) -> Any:
    tensor = torch.from_numpy(array)
    return tensor.view(torch.bfloat16) if dtype == "bfloat16" else tensor


def to_numpy(array: NDArray[Any], dtype: str) -> NDArray[Any]:
    if dtype != "bfloat16":
        return array
    # NumPy has no bfloat16. It is the upper half of a float32, which holds it exactly.
    bits = array.astype(np.uint32)
    bits <<= 16
    return bits.view(np.float32)

"""Version counters, storages, fake tensors and dispatch modes."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

from ingle._frontend.compat.version import get_private, private_names

with private_names():
    from torch._C import DisableTorchFunction
    from torch._guards import detect_fake_mode
    from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode, is_fake
    from torch.multiprocessing.reductions import StorageWeakRef
    from torch.utils._python_dispatch import TorchDispatchMode
    from torch.utils._python_dispatch import _disable_current_modes as disable_dispatch_modes

__all__ = [
    "DisableTorchFunction",
    "FakeTensor",
    "FakeTensorMode",
    "TorchDispatchMode",
    "detect_fake_mode",
    "disable_dispatch_modes",
    "fake_mode_of",
    "find_native_library",
    "is_fake",
    "is_view",
    "mark_as_parameter",
    "storage_id",
    "untraced",
    "version_counter",
    "weak_storage",
]


@contextlib.contextmanager
def untraced() -> Iterator[None]:
    """Hides what is done to tensors from every mode, and so from the trace."""
    with DisableTorchFunction(), disable_dispatch_modes():
        yield


def version_counter(tensor: torch.Tensor) -> int:
    """Grows with each write to the tensor or to a view of it. An inference tensor has none."""
    count: int = get_private(tensor, "_version")
    return count


def storage_id(tensor: torch.Tensor) -> int:
    """The same for all views of one storage, even if it has no data. A later one may reuse it."""
    address: int = get_private(tensor.untyped_storage(), "_cdata")
    return address


def weak_storage(tensor: torch.Tensor) -> Any:
    """A key for a tensor's storage, which no later storage can have. It may be `expired()`."""
    return StorageWeakRef(tensor.untyped_storage())  # type: ignore[no-untyped-call]


def is_view(tensor: torch.Tensor) -> bool:
    return bool(get_private(tensor, "_is_view")())


def mark_as_parameter(fake: torch.Tensor) -> None:
    """Makes `isinstance` take a traced tensor for an `nn.Parameter`."""
    fake._is_param = True


def fake_mode_of(fake: torch.Tensor) -> FakeTensorMode:
    mode: FakeTensorMode = get_private(fake, "fake_mode")
    return mode


def find_native_library() -> str:
    """The path of PyTorch's extension module, through which its OpenMP and MKL can be reached."""
    path: str = get_private(torch, "_C").__file__
    return path

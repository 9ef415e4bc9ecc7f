"""What Dynamo puts in a graph, and the storages of the tensors that it passes to one.

Each call of a compiled graph uses the functions on storages for each weight, so most are PyTorch's
own, with no wrapper.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch.autograd import grad_mode

from ingle._frontend.compat.version import get_private, private_names

with private_names():
    # PyTorch's stubs lack some of its functions.
    _C: Any = torch._C

    SET_GRAD_ENABLED = _C._set_grad_enabled
    # The calls in a graph that switch gradients or log, and so change no value.
    CALLS_WITHOUT_VALUES = (
        SET_GRAD_ENABLED,
        grad_mode._enter_inference_mode,
        grad_mode._exit_inference_mode,
        _C._log_api_usage_once,
    )

    # Where a storage's data starts. Unlike `data_ptr`, this does not count as a write.
    data_address: Callable[[torch.Tensor], int] = _C._data_address
    # As `storage_id`, but makes no Python object for the storage.
    storage_address: Callable[[torch.Tensor], int] = _C._storage_address
    has_storage: Callable[[torch.Tensor], bool] = _C._has_storage
    # A copy that shares the storage until either is written. It marks both as copy-on-write.
    lazy_clone: Callable[[torch.Tensor], torch.Tensor] = torch._lazy_clone
    is_copy_on_write: Callable[[torch.Tensor], bool] = _C._is_cow_tensor
    # How many references C++ has to a tensor, of which its Python object is one.
    count_references: Callable[[torch.Tensor], int] = torch.Tensor._use_count
    _count_storage_references = _C._storage_Use_Count


def count_storage_holders(tensor: torch.Tensor) -> int:
    """How many tensors refer to this one's storage. Its own Python object is left out."""
    storage = tensor.untyped_storage()
    return int(_count_storage_references(get_private(storage, "_cdata"))) - 1

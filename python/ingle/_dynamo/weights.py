"""Notices when tensors are no longer those that a model's weights were packed from."""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.optim.optimizer import register_optimizer_step_post_hook

from ingle._dynamo.layouts import memory_of

# By a parameter's id. A fused optimizer leaves versions as they were.
_FUSED_STEPS: Counter[int] = Counter()


def _count_step(optimizer: torch.optim.Optimizer, *_: object) -> None:
    for group in optimizer.param_groups:
        if group.get("fused"):
            _FUSED_STEPS.update(map(id, group["params"]))


register_optimizer_step_post_hook(_count_step)


class Stamps:
    """Remembers some tensors, by the indices of a graph's inputs, and keeps none of them alive."""

    def __init__(self, tensors: Mapping[int, torch.Tensor]) -> None:
        self._stamps = {index: _stamp(tensor) for index, tensor in tensors.items()}
        # While these last, no other storage can get the same address.
        self._storages: dict[int, Any] = {
            index: StorageWeakRef(tensor.untyped_storage())  # type: ignore[no-untyped-call]
            for index, tensor in tensors.items()
        }

    def find_changed(self, tensors: Mapping[int, torch.Tensor]) -> set[int]:
        return {index for index, tensor in tensors.items() if _stamp(tensor) != self._stamps[index]}

    def is_any_freed(self, indices: Collection[int]) -> bool:
        return any(self._storages[index].expired() for index in indices)


def locate(tensor: torch.Tensor) -> Hashable:
    return memory_of(tensor), tensor.data_ptr()


def _stamp(tensor: torch.Tensor) -> Hashable:
    stamp = id(tensor), locate(tensor), tensor._version, _FUSED_STEPS.get(id(tensor))
    if tensor.dim() != 1 or isinstance(tensor, torch.nn.Parameter):
        return stamp
    # In training, batch_norm writes its statistics and leaves their versions as they were.
    return stamp, tensor.detach().contiguous().view(torch.uint8).numpy().tobytes()

"""Notices when tensors no longer have the values that a model's weights were packed from."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import torch

from ingle._frontend.compat.dynamo import data_address, storage_address
from ingle._frontend.compat.tensors import version_counter, weak_storage
from ingle._model import _runtime
from ingle._torch_compile.writes import Watcher

# Each call hashes this much of each tensor, which for a small one is quicker than watching it.
_HEAD_BYTES = 16 << 10

# An address and a number of bytes.
_Span = tuple[int, int]


@dataclass(slots=True)
class _Record:
    layout: Hashable
    head: _Span
    tail: _Span
    # Those of the tensor when its tail was last found unchanged.
    stamp: Hashable = None
    epoch: int | None = None


class Digests:
    """Remembers the values of some tensors, by the indices of a graph's inputs.

    Make it before they are packed, so that a write in between counts as a change. It keeps none of
    them alive.
    """

    def __init__(self, tensors: Mapping[int, torch.Tensor], threads: int | None) -> None:
        self._threads = threads or 0
        self._records = {index: _make_record(tensor) for index, tensor in tensors.items()}
        self._heads = self._hash({index: record.head for index, record in self._records.items()})
        self._tails = self._hash({index: record.tail for index, record in self._records.items()})
        # While these last, no other storage can get the same address.
        self._storages: dict[int, Any] = {
            index: weak_storage(tensor) for index, tensor in tensors.items() if _is_plain(tensor)
        }

    def find_changed(self, tensors: Mapping[int, torch.Tensor]) -> set[int]:
        watcher, heads = Watcher(), {}
        doubted: dict[int, _Record] = {}
        for index, tensor in tensors.items():
            record, stamp = self._records[index], (locate(tensor), version_counter(tensor))
            has_tail = record.tail[1] > 0
            epoch = watcher.find_epoch(tensor) if has_tail else 0
            if epoch is None or epoch != record.epoch or stamp != record.stamp:
                record = doubted[index] = _make_record(tensor)
                record.stamp, record.epoch = stamp, epoch
            heads[index] = record.head

        found = self._hash(heads)
        changed = (
            set() if found == self._heads else {i for i in found if found[i] != self._heads[i]}
        )
        if doubted:
            tails = self._hash({index: record.tail for index, record in doubted.items()})
            for index, record in doubted.items():
                if (record.layout, tails[index]) == (
                    self._records[index].layout,
                    self._tails[index],
                ):
                    self._records[index] = record
                else:
                    changed.add(index)
        return changed

    def is_any_freed(self, indices: Collection[int]) -> bool:
        return any(self._storages[index].expired() for index in indices)

    def _hash(self, spans: Mapping[int, _Span]) -> dict[int, int]:
        return dict(zip(spans, _runtime.digest(list(spans.values()), self._threads), strict=True))


def locate(tensor: torch.Tensor) -> Hashable:
    return storage_address(tensor), data_address(tensor), tensor.storage_offset()


def _is_plain(tensor: torch.Tensor) -> bool:
    """Packing refuses any other."""
    is_wrapper = type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
    return tensor.layout == torch.strided and not (is_wrapper or tensor.is_nested)


def _make_record(tensor: torch.Tensor) -> _Record:
    if not (_is_plain(tensor) and tensor.numel()):
        return _Record(None, (0, 0), (0, 0))
    shape, strides, width = tensor.shape, tensor.stride(), tensor.element_size()
    start = int(tensor.storage_offset()) * width
    size = (1 + sum((n - 1) * stride for n, stride in zip(shape, strides, strict=True))) * width
    # A storage can be resized under its tensors.
    size = max(min(size, tensor.untyped_storage().nbytes() - start), 0)
    start += data_address(tensor)
    head = min(size, _HEAD_BYTES)
    return _Record((shape, strides, tensor.dtype), (start, head), (start + head, size - head))

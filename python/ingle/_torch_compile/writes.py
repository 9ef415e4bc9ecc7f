"""Tells, without reading a tensor, that nothing has written to it.

A version counter misses a write through `.data`. But a storage that `lazy_clone` has marked as
copy-on-write loses the mark when anyone asks for its address in order to write. Once the clone is
gone, that copies nothing. The mark says nothing about an address that was handed out before, as to
a NumPy view, so it counts only for a storage that nothing but plain tensors refers to.
"""

import functools
import gc
import itertools
import threading
import weakref
from collections import Counter
from dataclasses import dataclass
from typing import Any

import torch

from ingle._frontend.compat.dynamo import (
    count_references,
    count_storage_holders,
    has_storage,
    is_copy_on_write,
    lazy_clone,
    storage_address,
)


@dataclass
class _Watch:
    # None unless the mark can be trusted.
    epoch: int | None = None
    # PyTorch marks only what its own allocator gave: no mapped file, and no shared memory.
    is_foreign: bool = False
    # How often other tensors were found to share the storage.
    times_shared: int = 0


# All graphs share these, since one that renews a mark would hide a write from the others.
_WATCHES: weakref.WeakKeyDictionary[torch.UntypedStorage, _Watch] = weakref.WeakKeyDictionary()
_EPOCHS = itertools.count()
_LOCK = threading.Lock()


class Watcher:
    """Serves one look at a set of tensors."""

    def find_epoch(self, tensor: torch.Tensor) -> int | None:
        """A number that changes if the tensor may have been written, or None if nothing tells."""
        storage = tensor.untyped_storage()
        watch = _WATCHES.get(storage)
        if watch and is_copy_on_write(tensor) and (epoch := watch.epoch) is not None:
            return epoch
        with _LOCK:
            watch = _WATCHES.setdefault(storage, _Watch())
            watch.epoch = None
            if not watch.is_foreign and self._is_private(tensor, watch):
                try:
                    lazy_clone(tensor.detach())
                    vars(storage)["resize_"] = functools.partial(_resize, weakref.ref(storage))
                    watch.epoch = next(_EPOCHS)
                except RuntimeError:
                    watch.is_foreign = True
            return watch.epoch

    def _is_private(self, tensor: torch.Tensor, watch: _Watch) -> bool:
        holders = count_storage_holders(tensor)
        if holders == 1 and count_references(tensor) == 1:
            return True
        # A NumPy view holds a plain tensor, but has fixed the storage's size.
        if not tensor.untyped_storage().resizable():
            return False
        # The others may be harmless, as those of a state_dict are. Finding out is slow, so it is
        # tried ever more seldom.
        watch.times_shared += 1
        if watch.times_shared.bit_count() > 1:
            return False
        return holders == self._plain_tensors[storage_address(tensor)]

    @functools.cached_property
    def _plain_tensors(self) -> Counter[int]:
        """For each storage, its tensors that only Python refers to. DLPack's are not such."""
        types = torch.Tensor, torch.nn.Parameter
        return Counter(
            storage_address(tensor)
            for tensor in gc.get_referrers(*types)
            if type(tensor) in types and count_references(tensor) == 1 and has_storage(tensor)
        )


def _resize(reference: "weakref.ref[Any]", size: int) -> Any:
    """Takes the mark off first, since PyTorch 2.15 would refuse every later write."""
    storage: Any = reference()
    storage.data_ptr()
    return type(storage).resize_(storage, size)

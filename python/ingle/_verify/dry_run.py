"""Lets a module's Python code run on real tensors at almost no cost, by skipping the large ops.

Such an op gives zeros, in memory that the system provides only once it is touched.
"""

import mmap
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from ingle._frontend.compat.ops import OpOverload
from ingle._frontend.compat.pytree import tree_flatten, tree_map_only, tree_unflatten
from ingle._frontend.compat.tensors import weak_storage
from ingle._frontend.tensors import has_data
from ingle._verify.sandbox import find_tensors, run_op

# Small ops do run, since Python code may read positions and masks.
LARGEST_COMPUTED = 1 << 14
# So do larger ones on constants alone, since a package may keep a mask for its later callers.
_LARGEST_CONSTANT = 1 << 22
# Linux would refuse a mapping that is larger than its memory. Python names this from 3.13 on.
_MAP_NORESERVE = 0x4000


def zeros_like(tensor: torch.Tensor) -> torch.Tensor:
    """Zeros with the strides of `tensor`, or else its values, if they are few and known."""
    with torch.inference_mode(False):
        if has_data(tensor) and tensor.numel() <= LARGEST_COMPUTED:
            return tensor.detach().clone()
        steps = zip(tensor.shape, tensor.stride(), strict=True)
        count = 1 + sum(max(length - 1, 0) * stride for length, stride in steps)
        if tensor.numel() == 0:
            count = 1  # Its other axes may be longer than any mapping.
        flags = mmap.MAP_PRIVATE | _MAP_NORESERVE
        memory = mmap.mmap(-1, count * tensor.element_size(), flags=flags)
        storage = torch.frombuffer(memory, dtype=torch.uint8).untyped_storage()
        empty = torch.empty(0, dtype=tensor.dtype, device="cpu")
        return empty.set_(storage, 0, tensor.shape, tensor.stride())


def constant_zeros_like(tensor: torch.Tensor) -> torch.Tensor:
    """Zeros that are only read, so that a large model takes no address space either."""
    if tensor.numel() <= LARGEST_COMPUTED:
        return zeros_like(tensor)
    return torch.zeros((), dtype=tensor.dtype, device="cpu").expand(tensor.shape)


class DryRun:
    """A `Compute`. It remembers the shapes of results, since layers repeat."""

    def __init__(self) -> None:
        self._results: dict[object, Any] = {}
        self._constants: set[object] = set()

    def _is_constant(self, tensor: torch.Tensor) -> bool:
        return weak_storage(tensor) in self._constants

    def __call__(self, op: OpOverload, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if op.is_view or torch.Tag.inplace_view in op.tags:
            return op(*args, **kwargs)
        operands = find_tensors(args, kwargs)
        try:
            key = op, _describe(args), _describe([*kwargs.items()])
            if key not in self._results:
                self._results[key] = _run_on_meta(op, args, kwargs)
        except Exception:
            # The result depends on values.
            return op(*args, **kwargs)
        result, sources = self._results[key]
        size = sum(tensor.numel() for tensor in find_tensors(operands, result))
        is_constant = all(map(self._is_constant, operands))
        if op.namespace == "aten" and size <= (
            _LARGEST_CONSTANT if is_constant else LARGEST_COMPUTED
        ):
            result = run_op(op, args, kwargs)
            for tensor in find_tensors(result) if is_constant else ():
                self._constants.add(weak_storage(tensor))
            return result

        def make(meta: torch.Tensor) -> Any:
            return operands[sources[id(meta)]] if id(meta) in sources else zeros_like(meta)

        if isinstance(result, torch.Tensor):
            return make(result)
        return tree_map_only(torch.Tensor, make, result)


def _describe(value: Any) -> object:
    if isinstance(value, torch.Tensor):
        return value.dtype, value.shape, value.stride()
    return tuple(map(_describe, value)) if isinstance(value, tuple | list) else repr(value)


def _run_on_meta(
    op: OpOverload, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[Any, dict[int, int]]:
    """The result, and for the id of each tensor operand that it returns, that operand's index."""

    def convert(leaf: Any) -> Any:
        if isinstance(leaf, torch.Tensor):
            return torch.empty_strided(leaf.shape, leaf.stride(), dtype=leaf.dtype, device="meta")
        return torch.device("meta") if isinstance(leaf, torch.device) else leaf

    leaves, structure = tree_flatten((args, kwargs))
    args, kwargs = tree_unflatten(list(map(convert, leaves)), structure)
    metas = find_tensors(args, kwargs)
    result = op(*args, **kwargs)
    returned = set(map(id, find_tensors(result)))
    return result, {id(meta): index for index, meta in enumerate(metas) if id(meta) in returned}

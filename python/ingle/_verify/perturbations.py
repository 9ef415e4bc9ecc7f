"""Runs eager in other ways that are just as right, to learn which elements PyTorch leaves open.

Each op rounds otherwise, ties are broken in another order, and a NaN that attention's mask hides
reaches nothing or everything. An element that changes with these cannot be held to eager's value.
"""

import contextlib
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from ingle._frontend.compat.ops import OpOverload, schema_of
from ingle._frontend.compat.patches.eager import replacing_attention
from ingle._frontend.compat.pytree import tree_map_only
from ingle._frontend.compat.tensors import disable_dispatch_modes
from ingle._frontend.tensors import as_real
from ingle._verify.sandbox import bind, run_op

aten = torch.ops.aten

# In units of the dtype's epsilon. Sums of 16-bit floats are taken in float32.
_NOISE = {torch.float64: 16, torch.float32: 16, torch.float16: 1, torch.bfloat16: 1}
# These return values and indices along `dim`, and may take equal elements in any order.
_UNSTABLE = (
    *(aten.sort.default, aten.sort.stable, aten.topk.default, aten.kthvalue.default),
    *(aten.median.dim, aten.nanmedian.dim, aten.mode.default),
)
_PAIRS = 4
_SAMPLE = 1000


class Perturbation:
    """A `Compute`. Two with one seed and opposite signs tip each near tie both ways."""

    def __init__(self, seed: int, sign: int) -> None:
        self._generator, self._sign = torch.Generator().manual_seed(seed), sign

    def __call__(self, op: OpOverload, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if op in _UNSTABLE and args[0].dim() and not kwargs.get("stable"):
            return self._break_ties(op, args, kwargs)
        if op.namespace != "aten":
            # A custom op may draw random numbers. The sandbox rewinds the generator.
            torch.default_generator.manual_seed(2 * self._generator.initial_seed() + self._sign + 1)
        result = run_op(op, args, kwargs)
        if op.is_view or schema_of(op).is_mutable:
            return result
        is_pointwise = torch.Tag.pointwise in op.tags
        return tree_map_only(torch.Tensor, lambda x: self._round(x, is_pointwise), result)

    def _round(self, x: torch.Tensor, is_pointwise: bool) -> torch.Tensor:
        if x.is_complex() and x.layout == torch.strided:
            parts = self._round(as_real(x), is_pointwise).unbind(-1)
            return torch.empty_like(x).copy_(torch.complex(*parts))
        if x.dtype not in _NOISE or x.layout != torch.strided or not x.numel():
            return x
        # A sum's error goes with the size of its terms, for which the other sums stand.
        scale = x.abs()
        if not is_pointwise:
            scale += scale.flatten()[:: x.numel() // _SAMPLE + 1].nanmedian().nan_to_num(0, 0)
        noise = torch.randn(x.shape, generator=self._generator, dtype=x.dtype, device="cpu")
        moved = x.addcmul(
            noise, scale, value=self._sign * _NOISE[x.dtype] * torch.finfo(x.dtype).eps
        )
        # Whole numbers are taken to be exact.
        return torch.empty_like(x).copy_(torch.where(moved.isfinite() & (x != x.round()), moved, x))

    def _break_ties(self, op: OpOverload, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        dim = bind(op, args, kwargs)["dim"]
        order = torch.randperm(args[0].shape[dim], generator=self._generator, device="cpu")
        order = order if self._sign > 0 else order.flip(0)
        values, indices = op(args[0].index_select(dim, order), *args[1:], **kwargs)
        return values, order.take(indices)

    def attending(self) -> contextlib.AbstractContextManager[None]:
        return replacing_attention(self._attend)

    def _attend(self, attend: Callable[..., torch.Tensor], *args: Any, **kwargs: Any) -> Any:
        call = _ATTENTION.bind(*args, **kwargs)
        result = attend(*args, **kwargs)
        query, key, value = (call.arguments[name] for name in ("query", "key", "value"))
        is_bad = ~(key.isfinite().all(-1, keepdim=True) & value.isfinite().all(-1, keepdim=True))
        if not is_bad.any():
            return result

        def attend_to(*operands: torch.Tensor) -> torch.Tensor:
            return attend(*operands, *call.args[3:], **call.kwargs)

        with disable_dispatch_modes():
            marks = is_bad.to(value.dtype)
            sees_it = attend_to(torch.zeros_like(query), torch.zeros_like(key), marks) > 0
        if self._sign < 0:
            return torch.where(sees_it, result, torch.nan)
        clean = attend_to(query, key.masked_fill(is_bad, 0), value.masked_fill(is_bad, 0))
        return torch.where(sees_it, result, clean)


_ATTENTION = inspect.signature(lambda query, key, value, *args, **kwargs: None)


def make_perturbations() -> list[Perturbation]:
    return [Perturbation(seed, sign) for seed in range(_PAIRS) for sign in (1, -1)]

"""Gives `nn.TransformerEncoder` the result that it has in eager, without its fused kernels.

Eager packs a padded batch into a nested tensor, so the padded positions come out as zeros. Export
takes the plain path, which computes them like any others.
"""

import contextlib
import functools
import types
from collections.abc import Callable, Iterator
from typing import Any

import torch

from ingle._frontend.compat.patches.replacing import patch_for_this_thread

# A float mask above this is a bias, which the fused kernels mistake for padding.
_LEAST_MASK = -1e4


@contextlib.contextmanager
def plain_transformer_layers() -> Iterator[None]:
    forward = functools.partial(_encode, torch.backends.mha.get_fastpath_enabled)
    with (
        patch_for_this_thread(torch.nn.TransformerEncoder, "forward", forward),
        patch_for_this_thread(torch.backends.mha, "get_fastpath_enabled", lambda _: False),
        patch_for_this_thread(torch.nn.modules.transformer, "_detect_is_causal_mask", _take_hint),
    ):
        yield


def _take_hint(detect: Any, mask: Any, is_causal: bool | None = None, size: Any = None) -> bool:
    """A causal mask gives the same result as any other, so testing for one needs no branch."""
    return is_causal is True


def _encode(
    is_fast: Callable[[], bool],
    forward: Callable[..., torch.Tensor],
    self: Any,
    src: torch.Tensor,
    mask: torch.Tensor | None = None,
    src_key_padding_mask: torch.Tensor | None = None,
    is_causal: bool | None = None,
) -> torch.Tensor:
    padding = src_key_padding_mask
    if padding is None or mask is not None or not (is_fast() and _packs(self, src)):
        return forward(self, src, mask, padding, is_causal)
    is_padded = padding.bool()
    # Packing keeps as many of a row's first positions as the row has unpadded ones.
    dropped = torch.arange(src.shape[1]) >= (~is_padded).sum(1, keepdim=True)
    if not getattr(self, "mask_check", True):
        padding = dropped
    elif padding.is_floating_point():
        dropped = dropped & torch.where(dropped, padding <= _LEAST_MASK, ~is_padded).all()
    else:
        dropped = dropped & (dropped == is_padded).all()
    layers = types.SimpleNamespace(layers=self.layers, norm=None)
    output = forward(layers, src, None, padding, is_causal).masked_fill(dropped[..., None], 0)
    return output if self.norm is None else self.norm(output)


def _packs(encoder: Any, src: torch.Tensor) -> bool:
    if not getattr(encoder, "use_nested_tensor", False) or src.dim() != 3:
        return False
    inputs = (src, *encoder.layers[0].parameters()) if torch.is_grad_enabled() else ()
    return not any(tensor.requires_grad for tensor in inputs)

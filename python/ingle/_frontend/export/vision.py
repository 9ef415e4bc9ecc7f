"""Stand-ins for the functions of torchvision whose Python loops run as often as the data says."""

import contextlib
import functools
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from ingle._frontend.compat import internal_ops
from ingle._frontend.compat.patches.data_sizes import sizes_from_zero
from ingle._frontend.compat.patches.replacing import patch_body_for_this_thread

# Past this many coordinates, torchvision no longer moves the boxes of each label apart.
_MOST_SHIFTED = 4000
_NMS_BY_LABEL = "ingle::nms_by_label"


@contextlib.contextmanager
def restating_torchvision() -> Iterator[None]:
    """Touches only those of its modules that the program has imported."""
    with contextlib.ExitStack() as stack:
        if boxes := sys.modules.get("torchvision.ops.boxes"):
            stack.enter_context(patch_body_for_this_thread(boxes.batched_nms, _batched_nms))
            stack.enter_context(sizes_from_zero())
        if heads := sys.modules.get("torchvision.models.detection.roi_heads"):
            paste = functools.partial(_paste_masks, heads)
            stack.enter_context(patch_body_for_this_thread(heads.paste_masks_in_image, paste))
        yield


def _batched_nms(boxes: Tensor, scores: Tensor, idxs: Tensor, iou_threshold: float) -> Any:
    """Keeps both of torchvision's ways, since shifting boxes rounds them and may not part them."""
    are_many = torch.full((), boxes.numel()) > _MOST_SHIFTED
    greatest = torch.cat([boxes.flatten(), boxes.new_full((1,), -torch.inf)]).max()
    shifts = torch.where(are_many, 0, idxs.to(boxes) * (greatest + 1))
    labels = torch.where(are_many, idxs, 0)
    return torch.ops.ingle.nms_by_label(boxes + shifts[:, None], scores, labels, iou_threshold)


def _suppress_by_label(dets: Tensor, scores: Tensor, labels: Tensor, threshold: float) -> Tensor:
    """What the op means. The check against eager runs it."""
    is_kept = torch.zeros_like(scores, dtype=torch.bool)
    for label in torch.unique(labels):
        (own,) = torch.where(labels == label)
        is_kept[own[torch.ops.torchvision.nms(dets[own], scores[own], threshold)]] = True
    (kept,) = torch.where(is_kept)
    # For many boxes torchvision leaves the order of ties open, and the check must see its own.
    return kept[scores[kept].argsort(descending=True, stable=dets.numel() <= _MOST_SHIFTED)]


def _make_kept(dets: Tensor, *_: Any) -> Tensor:
    return dets.new_empty(torch.library.get_ctx().new_dynamic_size(), dtype=torch.int64)


torch.library.define(
    _NMS_BY_LABEL, "(Tensor dets, Tensor scores, Tensor labels, float iou_threshold) -> Tensor"
)
torch.library.impl(_NMS_BY_LABEL, "cpu", _suppress_by_label)
torch.library.register_fake(_NMS_BY_LABEL, _make_kept)


def _paste_masks(
    heads: Any, masks: Tensor, boxes: Tensor, img_shape: Sequence[int], padding: int = 1
) -> Tensor:
    """Resizes each mask to its box, in an image of zeros."""
    masks, scale = heads.expand_masks(masks, padding=padding)
    left, top, right, bottom = heads.expand_boxes(boxes, scale).to(torch.int64).unbind(1)
    pasted = masks[:, 0].to(torch.promote_types(masks.dtype, torch.float32))
    pasted = _stretch(pasted, 2, left, right + 1, img_shape[1])
    pasted = _stretch(pasted, 1, top, bottom + 1, img_shape[0])
    return pasted[:, None].to(masks.dtype)


def _stretch(masks: Tensor, dim: int, starts: Tensor, ends: Tensor, length: int) -> Tensor:
    """Gives `dim` this length, with each mask resized linearly to lie from its start to its end."""
    internal_ops.assert_async.msg(
        (starts.clamp(min=0) <= ends.clamp(max=length)).all(),
        "the box of a mask is reversed, or lies outside the image",
    )
    size, shape = masks.shape[dim], list(masks.shape)
    shape[dim] = length
    offsets = (torch.arange(length) - starts[:, None]).unsqueeze(3 - dim)
    spans = (ends - starts)[:, None, None]
    steps = masks.new_full((), size) / spans.clamp(min=1)
    places = ((offsets.to(masks.dtype) + 0.5) * steps - 0.5).clamp(0, size - 1)
    before = places.to(torch.int64)
    after, fraction = (before + 1).clamp(max=size - 1), places - before
    first, second = (masks.gather(dim, pixels.expand(shape)) for pixels in (before, after))
    blended = first * (1 - fraction) + second * fraction
    return torch.where((offsets >= 0) & (offsets < spans), blended, 0)

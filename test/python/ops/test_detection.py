from math import inf, nan

import pytest
import torch
from conftest import as_module, assert_close
from op_cases import assert_family_matches_eager
from torch.export import Dim
from torchvision import ops
from torchvision.models.detection.roi_heads import paste_masks_in_image
from torchvision.ops import batched_nms

import ingle

vision = torch.ops.torchvision
# For `image`, which is 5 by 9: inside, across each border, outside, reversed, and with ties.
ROIS = torch.tensor(
    [
        [0, 1.2, 0.7, 6.3, 3.9],
        [1, -3, -2, 12, 7.5],
        [1, 20, 20, 30, 30],
        [0, 5, 4, 2, 1],
        [1.9, 2.5, -0.5, 2.5, 4.5],
    ]
)
# The first two overlap by a third. The others are empty, reversed, NaN and endless.
BOXES = torch.tensor(
    [
        [0, 0, 2, 1],
        [1, 0, 3, 1],
        [1, 1, 1, 1],
        [2, 1, 0, 0],
        [0, nan, 2, 1],
        [-inf, 0, inf, 1],
        [0, 0, 2, 1],
    ]
)
SCORES = torch.tensor([0.5, 0.4, 0.5, nan, 0.9, inf, 0.5])
THIRD = torch.tensor(1 / 3).item()


def spoil(image):
    return torch.where(image > 1.5, nan, torch.where(image < 0, -inf, image.round()))


def deform(image, kernel, bias):
    """With two groups of each kind, and offsets that are whole or far outside."""
    offset = torch.linspace(-40, 40, 2 * 24 * 3 * 7).sin().view(2, 24, 3, 7) * 3
    offset[0, :, 0] = offset[0, :, 0].round()
    offset[1, :4, 1, 0] = torch.tensor([inf, 0, -1e30, 0])
    mask = offset[:, 12:].cos()
    return vision.deform_conv2d(
        image, kernel[:, :2].clone(), offset, mask, bias, 2, 1, 1, 0, 1, 2, 2, 2, True
    )


TEXTS = [
    lambda: [vision.nms(BOXES, SCORES, limit) for limit in (THIRD, THIRD - 1e-12)],
    lambda: vision.nms(make_detections(300)[0], torch.arange(300.0) % 3, 0.2),
    lambda: vision.nms(BOXES[:0], SCORES[:0], 0.5),
    lambda image: vision.roi_align(image, ROIS, 0.8, 2, 3, 2, False),
    lambda image: vision.roi_align(image.half(), ROIS.half(), 0.8, 2, 3, 1, False),
    lambda image: vision.roi_align(image, ROIS[:0], 1.0, 2, 2, 2, False),
    lambda image: vision.roi_pool(spoil(image), ROIS, 1.0, 2, 3),
    lambda image, kernel, bias: deform(image, kernel, bias),
]
VARYING = [
    lambda image: vision.roi_align(image.double(), ROIS.double(), 1.0, 2, 3, -1, True),
    lambda image: vision.roi_pool(image, ROIS, 0.7, 3, 1),
]


def test_cases():
    assert_family_matches_eager("Detection", [], TEXTS, VARYING, elsewhere=["ingle.nms_by_label"])


def make_detections(count):
    """Crowded boxes, some left of the origin, with scores that all differ."""
    corners = torch.rand(count, 2) * 40 - 20
    boxes = torch.cat([corners, corners + torch.rand(count, 2) * 10 + 2], 1)
    return boxes, (torch.randperm(count) + 1) / (count + 1), torch.randint(-1, 4, (count,))


def test_numbers_of_boxes_that_come_from_data():
    layer, image = ops.DeformConv2d(4, 4, 3, padding=1), torch.randn(1, 4, 8, 8)

    def detect(boxes, scores, labels, least, image, offset):
        good = scores > least
        boxes, scores, labels = boxes[good], scores[good], labels[good]
        kept = boxes[ops.nms(boxes, scores, 0.3)]
        masks = scores[:3, None, None, None] * image[:, :1]
        return (
            kept,
            batched_nms(boxes, scores, labels, iou_threshold=0.5),
            ops.roi_align(image, [kept], 3, 0.5, 2),
            ops.roi_pool(image, [kept], 2, 0.5),
            paste_masks_in_image(masks, boxes[:3].clamp(0, 12), (13, 17)),
            layer(image, offset),
        )

    module, rest = as_module(detect), (image, torch.randn(1, 18, 8, 8))
    module.layer = layer.eval()
    boxes = {0: Dim("boxes", min=1)}
    model = ingle.compile(
        module,
        (*make_detections(40), torch.tensor(0.3), *rest),
        dynamic_shapes=((boxes, boxes, boxes, None, None, None),),
    )
    # torchvision parts the labels of up to 1,000 boxes in one way, and of more in another.
    for count, least in (40, 0.3), (40, 1.0), (1, 0.0), (64, 0.0), (1000, 0.0), (1500, 0.1):
        args = (*make_detections(count), torch.tensor(least), *rest)
        with torch.no_grad():
            assert_close(model(*args), module(*args))


def test_bad_values_fail_the_call():
    def run(image, rois, labels, boxes):
        return (
            ops.roi_align(image, rois, 2),
            torch.ops.ingle.nms_by_label(BOXES[:1], SCORES[:1], labels, 0.5),
            paste_masks_in_image(image[:, :1], boxes, (8, 8)),
        )

    good = [torch.ones(1, 2, 4, 4), ROIS[:1].clone(), torch.zeros(1), BOXES[:1].clone()]
    model = ingle.compile(as_module(run), tuple(good))
    for place, bad, message in (
        (1, [[1.0, 0, 0, 1, 1]], "index 1 is out of range for size 1"),
        (1, [[-1e9, 0, 0, 1, 1]], "index -1000000000 is out of range for size 1"),
        (1, [[0, 0, 0, 1e9, 1e9]], r"a region has 2\^31 samples or more"),
        (2, [nan], "the label of a box is NaN"),
        (3, [[20.0, 0, 22, 1]], "the box of a mask is reversed, or lies outside the image"),
    ):
        with pytest.raises(ingle.Error, match=message):
            model(*good[:place], torch.tensor(bad), *good[place + 1 :])


def test_the_check_gives_torchvision_no_region_outside_the_batch():
    """Its kernel would crash the process."""
    module = as_module(lambda image, rois: ops.roi_pool(image, rois, 2))
    with pytest.raises(ingle.Error, match="a region of roi_pool is in none of the 1 images"):
        ingle.verify(module, (torch.ones(1, 2, 4, 4), ROIS - 1e8))


class BestBoxes(torch.nn.Module):
    def forward(self, boxes, scores, limit: float):
        return boxes[ops.nms(boxes, scores, limit)]


def test_torchscript():
    module, args = BestBoxes().eval(), (*make_detections(50)[:2], 0.1)
    assert_close(ingle.compile(torch.jit.script(module), args)(*args), module(*args))

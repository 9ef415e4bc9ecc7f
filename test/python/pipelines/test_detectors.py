"""torchvision's detectors, from a raw image to their final result, with tiny backbones."""

import pytest
import torch
from conftest import assert_close
from torch import nn
from torchvision.models import detection
from torchvision.models.detection import anchor_utils, faster_rcnn, mask_rcnn, ssd, ssdlite
from torchvision.ops import MultiScaleRoIAlign

import ingle

CLASSES, WIDTH = 3, 8


class Pyramid(nn.Module):
    out_channels = WIDTH

    def __init__(self):
        super().__init__()
        self.fine, self.coarse = nn.Conv2d(3, WIDTH, 8, 8), nn.Conv2d(WIDTH, WIDTH, 2, 2)

    def forward(self, x):
        fine = self.fine(x)
        return {"0": fine, "1": self.coarse(fine)}


def make_mask_rcnn():
    """It has all of Faster R-CNN."""

    def pool(size):
        return MultiScaleRoIAlign(["0", "1"], size, 2, canonical_scale=24)

    return detection.MaskRCNN(
        Pyramid(),
        min_size=64,
        max_size=96,
        rpn_anchor_generator=anchor_utils.AnchorGenerator(((16,), (32,)), ((0.5, 2.0),) * 2),
        rpn_post_nms_top_n_test=40,
        rpn_score_thresh=0.5,
        box_roi_pool=pool(2),
        box_head=faster_rcnn.TwoMLPHead(WIDTH * 4, 16),
        box_predictor=faster_rcnn.FastRCNNPredictor(16, CLASSES),
        box_detections_per_img=10,
        mask_roi_pool=pool(4),
        mask_head=mask_rcnn.MaskRCNNHeads(WIDTH, [WIDTH], 1),
        mask_predictor=mask_rcnn.MaskRCNNPredictor(WIDTH, WIDTH, CLASSES),
    )


def make_ssdlite():
    anchors = anchor_utils.DefaultBoxGenerator([[2], [2]])
    head = ssdlite.SSDLiteHead(
        [WIDTH] * 2, anchors.num_anchors_per_location(), CLASSES, nn.BatchNorm2d
    )
    for weight in head.parameters():
        nn.init.normal_(weight, std=0.3)
    options = {"score_thresh": 0.35, "topk_candidates": 20, "detections_per_img": 15}
    return ssd.SSD(Pyramid(), anchors, (48, 48), CLASSES, head=head, **options)


@pytest.mark.parametrize("make", [make_mask_rcnn, make_ssdlite])
def test_detector(make):
    torch.manual_seed(0)
    module = make().eval()
    images = [torch.rand(3, 40, 50), torch.rand(3, 40, 50), torch.full((3, 40, 50), torch.nan)]
    model = ingle.compile(module, ([images[0]],))
    with torch.no_grad():
        expected = [module([image]) for image in images]
    # No score passes a threshold where the image is NaN.
    assert [len(found["boxes"]) > 1 for (found,) in expected] == [True, True, False]
    assert_close([model([image]) for image in images], expected)

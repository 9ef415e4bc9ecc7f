import pytest
import torch
import torch.nn.functional as F
from op_cases import assert_family_matches_eager

CASES = [
    lambda image, kernel, bias: F.conv2d(image, kernel, bias),
    lambda image, kernel: F.conv2d(image, kernel, None, (2, 3), (2, 1), (1, 2)),
    lambda image, kernel: F.conv2d(image[0], kernel[:, :2], padding=1, groups=2),
    lambda image, kernel: F.conv2d(image, kernel[:4, :1], stride=2, groups=4),
    lambda image, kernel: F.conv2d(image[:0], kernel),
    lambda image, kernel: F.conv2d(image, kernel, padding="same", dilation=(2, 3)),
    lambda image, kernel, bias: F.conv1d(image[:, :, 0], kernel[..., 0], bias, 2, 4),
    lambda image, kernel: F.conv1d(image[0, :, 0], kernel[..., 0], padding="valid"),
    lambda image, kernel: F.conv3d(image[:, None], kernel[:2, None], padding=(1, 0, 1)),
    lambda image, kernel: F.conv3d(image[None, :1], kernel[:2, None, :3, :, :1], padding="same"),
    lambda image, kernel, row: F.conv_transpose2d(image, kernel[:4], row, (2, 3), 1, (1, 0)),
    lambda image, kernel: F.conv_transpose2d(image[0], kernel[:4, :3], groups=2, dilation=2),
    lambda image, kernel: F.conv_transpose1d(image[:, :, 0], kernel[:4, :, 0], stride=2),
    lambda image, kernel: F.conv_transpose3d(image[:, None], kernel[:1, None], stride=2),
    lambda image, kernel: torch.convolution(image, kernel, None, [2], [1], [1], False, [0], 1),
    lambda image, kernel: torch.convolution(image, kernel[:4], None, [2], [0], [1], True, [1], 1),
    "torch._convolution(image, kernel, bias, [1], [1], [1], False, [0], 1, yes, yes, yes, yes)",
]


@pytest.mark.filterwarnings("ignore:Using padding=.same.")
def test_cases():
    assert_family_matches_eager("Convolutions", CASES)

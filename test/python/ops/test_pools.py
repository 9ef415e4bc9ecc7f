import torch.nn.functional as F
from op_cases import assert_family_matches_eager

CASES = [
    lambda image: (F.max_pool2d(image, 2), F.max_pool2d(image, (2, 3), 1, (1, 0), 2)),
    # The last window is dropped along one axis and kept along the other.
    lambda image: F.max_pool2d(image - 4, 3, 3, 1, ceil_mode=True),
    lambda image: F.max_pool2d(F.pad(-1 - image.abs(), (1, 1, 1, 1)), 3, 2),
    lambda s, pixels: (F.max_pool2d(s[None], 2, 1), F.max_pool2d(pixels, 3, 2, 1)),
    lambda cube, image: (F.max_pool1d(cube, 3, 2, ceil_mode=True), F.max_pool3d(image, 2)),
    lambda image: (F.avg_pool2d(image, 2), F.avg_pool2d(image, 3, 3, 1, ceil_mode=True)),
    lambda image: F.avg_pool2d(image, (2, 4), 3, 1, ceil_mode=True, count_include_pad=False),
    lambda image: F.avg_pool2d(image, 2, ceil_mode=True, divisor_override=3),
    lambda cube, image: (F.avg_pool1d(cube, 3, 1, 1), F.avg_pool3d(image, 2, padding=1)),
    lambda image: [F.adaptive_avg_pool2d(image, size) for size in (1, (5, 3), (3, 4), (7, 20))],
    lambda s, image: (F.adaptive_avg_pool1d(s, 3), F.adaptive_avg_pool3d(image, (3, 2, 1))),
    # Ties, several NaN, nothing but -inf, and a window that misses the image.
    lambda image: F.max_pool2d(image.round(), 3, 2, 1, ceil_mode=True, return_indices=True),
    lambda s: F.max_pool2d(s[None].log(), 2, 1, 1, return_indices=True),
    lambda x: F.max_pool2d(x[None, :2, :2], 2, 1, 1, 3, return_indices=True),
    lambda image: F.max_pool3d(image, (2, 3, 2), 2, 1, (1, 1, 2), return_indices=True),
    lambda image, s: [
        F.adaptive_max_pool2d(t, (2, 3), True) for t in (image.round(), s[None].log())
    ],
    lambda image: F.adaptive_max_pool3d(image, (2, 7, 3), True),
    "torch.ops.aten.max_pool2d_with_indices(image, [2, 2])",
]


def test_cases():
    assert_family_matches_eager("Pools", CASES)

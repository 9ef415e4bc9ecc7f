from op_cases import assert_family_matches_eager
from torch.nn.functional import interpolate

CASES = [
    lambda image, pixels: (interpolate(image, scale_factor=2), interpolate(pixels, (15, 7))),
    lambda image: interpolate(image, scale_factor=(1.9, 0.7)),
    lambda cube: (interpolate(cube, scale_factor=41), interpolate(cube[None, None], (4, 2, 9))),
    lambda image: interpolate(image, scale_factor=(1.1, 2.3), mode="bilinear"),
    lambda image: interpolate(image, (1, 14), mode="bilinear", align_corners=True),
    lambda s, double: [interpolate(t[None], 7, mode="linear") for t in (s, double)],
    lambda cube: interpolate(cube[None, None], (3, 2, 9), mode="trilinear"),
]


def test_cases():
    assert_family_matches_eager("Resizing", CASES)

from op_cases import assert_family_matches_eager
from torch.nn.functional import interpolate

SMOOTH = ("bilinear", "bicubic", "lanczos")

CASES = [
    lambda image, pixels: (interpolate(image, scale_factor=2), interpolate(pixels, (15, 7))),
    lambda image: interpolate(image, scale_factor=(1.9, 0.7)),
    lambda cube: (interpolate(cube, scale_factor=41), interpolate(cube[None, None], (4, 2, 9))),
    lambda image: interpolate(image, scale_factor=(1.1, 2.3), mode="bilinear"),
    lambda image: interpolate(image, (1, 14), mode="bilinear", align_corners=True),
    lambda s, double: [interpolate(t[None], 7, mode="linear") for t in (s, double)],
    lambda cube: interpolate(cube[None, None], (3, 2, 9), mode="trilinear"),
    lambda double, image: (
        interpolate(double[None], 7),
        interpolate(image[..., :1, :1], None, 2.3),
    ),
    lambda cube, image: [
        interpolate(t, 7, mode="nearest-exact") for t in (cube, image, image[None])
    ],
    lambda image: interpolate(image, scale_factor=(0.7, 4), mode="nearest-exact"),
    lambda image: interpolate(image, scale_factor=(1.1, 2.3), mode="bicubic"),
    lambda image: interpolate(image.double(), (5, 4), mode="bicubic", align_corners=True),
    lambda image: [interpolate(image, (8, 2), mode=mode, antialias=True) for mode in SMOOTH],
    lambda image: [interpolate(image, None, (1.1, 0.6), mode, antialias=True) for mode in SMOOTH],
    lambda image: [
        interpolate(image, (1, 4), None, mode, True, antialias=True) for mode in SMOOTH[:2]
    ],
    lambda s: interpolate(s[None, None], (2, 9), mode="bilinear", antialias=True),
]


def test_cases():
    assert_family_matches_eager("Resizing", CASES)

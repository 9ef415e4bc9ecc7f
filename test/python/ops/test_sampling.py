import torch
from op_cases import assert_family_matches_eager
from torch.nn.functional import grid_sample

BORDERS = [("zeros", False), ("border", True), ("reflection", False), ("reflection", True)]


def sample_in_every_way(image, grid, *modes):
    return [grid_sample(image, grid, mode, *border) for mode in modes for border in BORDERS]


CASES = [
    lambda image, v: sample_in_every_way(image, v[..., :2], "bilinear", "nearest", "bicubic"),
    lambda image, v: sample_in_every_way(
        image[:, None], v[:, None, ..., :3], "bilinear", "nearest"
    ),
    lambda image, v: sample_in_every_way(image[..., :1], v[..., :2], "bilinear"),
    lambda image, s: sample_in_every_way(image[:1], s.view(1, 3, 2, 2), "bilinear", "nearest"),
    lambda image, s: sample_in_every_way(
        image[None, :1, ..., :4], s.view(1, 1, 2, 2, 3), "bilinear"
    ),
    lambda image, v: grid_sample(
        image[:, None], v[:, None, ..., :3], "bicubic", "reflection", False
    ),
    lambda image, v: torch.grid_sampler_2d(image.double(), v[..., :2].double(), 0, 0, False),
    lambda image, v: torch.grid_sampler_3d(image[:, None], v[:, None, ..., :3], 0, 0, True),
]


def test_cases():
    assert_family_matches_eager("Sampling", CASES)

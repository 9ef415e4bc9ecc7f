import torch
from op_cases import assert_family_matches_eager

aten = torch.ops.aten

CASES = [
    lambda x: [x.diagonal(offset) for offset in (0, 2, -1, 4, -9)],
    lambda image, empty: (image.diagonal(1, 3, 1), empty.diagonal()),
    lambda image: (image.unfold(-1, 4, 2), image.unfold(1, 2, 5), image.unfold(0, 0, 1)),
    lambda real: real.unfold(0, 1, 1),
    lambda x, row: (x.diagonal_scatter(row[:2], -1), x.diag_embed(1, 2, 0)),
]
TEXTS = [
    lambda x: (aten.as_strided(x, [2, 3], [1, 2], 3), aten.as_strided_copy(x, [4, 2], [0, 5])),
    lambda x, y: aten.as_strided_scatter(x, y[:2, :2], [2, 2], [1, 5], 4),
    lambda x, real: (aten.resize(x, [2, 1, 3]), aten.resize(real, [1]), aten.resize(x, [0])),
    lambda s, i8, real, empty: aten.block_diag([s, i8, real, empty, s[:, :0]]),
    lambda v: aten.col2im(v[0, :, :, :4], [3, 4], [2, 2], [1, 2], [1, 0], [2, 1]),
    lambda long: aten.col2im(long[:144].view(12, 12), [9, 12], [3, 2], [2, 3], [1, 0], [2, 4]),
]
VARYING = [
    lambda x: aten.resize(x, [3, 2]),
    lambda x, row: (aten.block_diag([x, row]), aten.as_strided_copy(x, [2, 2], [3, 1], 5)),
    lambda long: aten.col2im(long[:432].view(2, 18, 12), [5, 8], [3, 3], [1, 1], [1, 1], [2, 2]),
]


def test_cases():
    assert_family_matches_eager("Strides", CASES, TEXTS, VARYING)

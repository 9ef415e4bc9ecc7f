import torch
from op_cases import assert_family_matches_eager

aten = torch.ops.aten

TEXTS = [
    lambda real, x: [op.Sequence([real, x]) for op in (aten.atleast_1d, aten.atleast_2d)],
    lambda row, x: aten.atleast_3d.Sequence([row, x]),
    lambda real, row, x: [
        op(v) for op in (aten.atleast_2d, aten.atleast_3d) for v in (real, row, x)
    ],
    lambda real: (aten.atleast_1d(real), aten.numpy_T(real), aten.mH(real)),
]
VARYING = [
    lambda image: aten.im2col(image, [2, 3], [2, 1], [1, 0], [1, 2]),
    lambda x, y: [op([x, y]) for op in (aten.hstack, aten.vstack, aten.dstack, aten.column_stack)],
    lambda row: [op([row, -row]) for op in (aten.hstack, aten.vstack, aten.column_stack)],
    lambda image: [aten.tensor_split.sections(image, 4, -1), aten.vsplit.int(image, 2)],
    lambda image: (aten.tensor_split.indices(image, [2, -3, 20], 3), aten.hsplit.int(image, 2)),
    lambda cube: [op.array(cube, [1]) for op in (aten.vsplit, aten.hsplit, aten.dsplit)],
    lambda cube, row, column: (aten.dsplit.int(cube, 2), aten.broadcast_tensors([row, column])),
    lambda row, bias: (
        aten.meshgrid([row, bias]),
        aten.meshgrid.indexing([row, bias], indexing="xy"),
    ),
    lambda row, bias, cube: (aten.cartesian_prod([row, bias]), aten.sum_to_size(cube, [3, 1])),
    lambda image: (aten.movedim.int(image, 1, -1), aten.movedim.intlist(image, [3, 0], [1, 2])),
    lambda cube: [op(cube) for op in (aten.ravel, aten.mT, aten.mT.a, aten.fliplr, aten.flipud)],
    lambda x: (aten.matrix_H(x), aten.numpy_T.a(x), aten.diag(x, 1), aten.diagflat(x, -1)),
    lambda cube: [aten.rot90(cube, turns, [2, 1]) for turns in (0, 1, 2, -1)],
    lambda cube, row: (aten.fft_fftshift(cube), aten.fft_ifftshift(cube, [1]), aten.diag(row, 2)),
    lambda image, q: (aten.channel_shuffle(image, 2), aten.pixel_unshuffle(q.transpose(1, 2), 2)),
]


def test_cases():
    assert_family_matches_eager("Rearranging", texts=TEXTS, varying=VARYING)

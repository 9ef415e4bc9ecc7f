import random

import torch
import torch.nn.functional as F
from op_cases import assert_cases_match_eager, assert_family_matches_eager

CASES = [
    lambda x: (x.detach(), x.clone(), torch.ops.aten.alias(x)),
    lambda cube: (cube.view(4, -1), cube.view(2, 1, 2, 6), cube.flatten(1)),
    lambda cube: torch.ops.aten._unsafe_view(cube.transpose(0, 2).contiguous(), [6, 4]),
    lambda real, ones, empty: (real.view(1, 1), ones[:, :1].view(()), empty.view(2, 0, 5)),
    lambda x, real: (x.unsqueeze(-1), x[None], real.unsqueeze(0)),
    lambda ones: (ones.squeeze(), ones.squeeze(-1), ones.squeeze(1), ones.squeeze((0, 1))),
    lambda cube, real: (cube.permute(-1, 0, 1), cube.transpose(-1, 0), real.transpose(0, -1)),
    lambda x, row, empty: (x.t(), row.t(), empty.t()),
    lambda cube, u8: (cube.flip(0, -1), u8.flip(0)),
    lambda x, empty: (x.roll(5), x.roll((-1, 9), (0, -1)), x.roll((1, 1), (1, 1)), empty.roll(1)),
    lambda image: F.pixel_shuffle(image, 2),
    lambda x: (x[-40:2], x[:, -11:90:3], x[2:77, -9:-2], x[2:1], x[:, 1 :: 2**62]),
    lambda cube, row: (cube[-1], cube[:, 1], row[2]),
    lambda x, empty: (x.split(3, -1), x.split([1, 0, 2]), x.split(9), empty.split(2)),
    lambda cube: cube.unbind(1),
    lambda column, real: (column.expand(2, -1, 4), column.expand(3, 0), real.expand(2)),
    lambda x, ones: (x.repeat(2, 1, 3), x.repeat(0, 1), ones.tile(2)),
    lambda x: (x.repeat_interleave(2, -1), x.repeat_interleave(3)),
    "cube.reshape(4, -1), x.view_as(x.t()), x.t().reshape_as(x), x.t().contiguous()",
    "cube.flatten(), cube.flatten(-2), real.flatten(), x.unflatten(1, (2, -1))",
    "x.chunk(3, 1), x.chunk(9), empty.chunk(2), torch.ops.aten.split(x, [1, 2])",
    "x.unsafe_chunk(2, 1)",
    "row.expand_as(x), row.broadcast_to(2, 4), torch.ops.prims.squeeze(ones, [0])",
    "x[one], x[:, minus2], x[one : one + 2], x[:, minus2 - 1 : minus2 + 1 : 2]",
    "x.narrow(1, -3, 2), x.narrow(0, minus2, 2), x.narrow(1, one, 0)",
]


def test_cases():
    assert_family_matches_eager("Views", CASES)


def test_random_reshapes():
    generator = random.Random(0)

    def shape():
        sizes = [1] * generator.randint(1, 5)
        for factor in (2, 2, 2, 3, 3, 5):
            sizes[generator.randrange(len(sizes))] *= factor
        return sizes

    def reshaping(source, target):
        # The transposes keep the two views from cancelling out.
        return lambda image: image.view(source).transpose(0, -1).reshape(target).transpose(0, -1)

    assert_cases_match_eager([reshaping(shape(), shape()) for _ in range(12)])

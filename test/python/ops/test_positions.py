import torch
import torch.nn.functional as F
from op_cases import assert_family_matches_eager

aten = torch.ops.aten

WAYS = ("linear", "lower", "higher", "nearest", "midpoint")

TEXTS = [
    lambda long: [aten.quantile.scalar(long[:11], 0.7, interpolation=way) for way in WAYS],
    lambda real, s: (aten.quantile(real, real, 0), aten.nanquantile.scalar(s[:, :1], 1.0, 1)),
    lambda x, row: (aten.bucketize.Scalar(0.1, row.sort()[0]), aten.nonzero_static(x[:0], size=2)),
    lambda real, row: aten.isin.Tensor_Tensor(real, row * 0 + 0.3),
    lambda s, x: [aten.isin.Tensor_Tensor(s, t, invert=True) for t in (s[0], s[:, ::2], x[:0])],
    lambda: [
        op(4, 3, k) for op in (aten.tril_indices, aten.triu_indices) for k in (-5, -1, 0, 1, 5)
    ],
]
VARYING = [
    lambda s, row: [op(s, row[:2].sigmoid(), 0, True) for op in (aten.quantile, aten.nanquantile)],
    lambda x, c, m: aten._unsafe_masked_index(x, c, [None, m[2] * torch.tensor([1, 1, 9, -9])], 9),
    lambda x, ids: aten.embedding_renorm(x, ids, 3.5, 3.0),
    lambda x, n: (aten.take(x, n.clamp_max(11)), aten.take_along_dim(x, n[:1] % 3, 0)),
    lambda x, ids: (aten.take_along_dim(x, ids), aten.put(x, ids, x[0], True)),
    lambda x, c, y: aten.masked_scatter(x, c, y),
    lambda x, ids, y: aten.scatter.reduce(x, 0, ids, y, reduce="multiply"),
    lambda x, ids: aten.scatter.value_reduce(x, 1, ids, 2, reduce="add"),
    lambda x, n, y: aten.index_reduce(x, 1, n[2] % 4, y, "mean", include_self=False),
    lambda image: aten.max_unpool2d(*F.max_pool2d(image, 2, return_indices=True), [5, 9]),
    lambda q: aten.max_unpool3d(
        *F.max_pool3d(q, 2, return_indices=True), [4, 3, 8], [2] * 3, [0] * 3
    ),
    lambda x, row: aten.bucketize.Tensor(x, row.sort()[0], right=True, out_int32=True),
    lambda b: [aten.nonzero_static(b, size=size, fill_value=-7) for size in (3, 9)],
    lambda b, n, m: (aten.argwhere(b), aten.nonzero_numpy(b), aten.isin.Tensor_Tensor(n, m)),
    lambda s, x: [aten.isin.Tensor_Tensor(s, t) for t in (s[:2], s[:, 0], x[:0])],
    lambda n: aten.repeat_interleave.Tensor(n[1].abs()),
    lambda x, m: aten.repeat_interleave.self_Tensor(x, m[2].abs(), 1),
]


def test_cases():
    assert_family_matches_eager("Positions", texts=TEXTS, varying=VARYING)

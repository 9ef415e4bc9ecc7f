from math import inf

import pytest
import torch
import torch.nn.functional as F
from op_cases import assert_family_matches_eager

CASES = [
    lambda cube: (cube.sum(), cube.sum((0, -1), keepdim=True), cube.sum(())),
    lambda s, empty, real: (s.sum(0), empty.sum(0), empty.sum(1), real.sum(-1)),
    lambda i32, u8, b: (i32.sum(), u8.sum(), b.sum(1), b.sum(1, dtype=torch.bool)),
    lambda x, n, empty: (x.prod(), n.prod(-1), empty.prod(0), x.sum(0, dtype=torch.int32)),
    lambda cube, n, empty: (cube.mean(), cube.mean(1), n.mean(0, dtype=float), empty.mean(0)),
    lambda long: (long.sum(), long.mean(), (long + 100).var(), long.cumsum(0)),
    lambda b, s: (b.any(), b.all(), b.any(1), b.all(-1, keepdim=True), s.all(1)),
    lambda b, u8, empty: (b.any((0, 1)), b.all(()), u8.all(), empty.any(0), empty.all(0)),
    lambda x, b, i32: (x.cumsum(-1), x.cumsum(0), b.cumsum(1), i32.cumsum(0)),
    lambda s, n, real, empty: (s.cumsum(0), n.cumprod(1), real.cumsum(0), empty.cumsum(1)),
    lambda s, cube: (s.amax(0), s.amin(1), cube.amax((0, 2), keepdim=True), s.max(), cube.min()),
    lambda u8, i8, b: (u8.max(), u8.min(), i8.max(), b.amax(1), b.amin(1)),
    lambda s, n: (*s.max(0), *s.min(1, keepdim=True), *n.max(1)),
    lambda b, u8, real: (*b.max(1), u8.argmax(), real.argmin(0)),
    lambda cube, s: (cube.argmax(), cube.argmin(-2), cube.argmax(keepdim=True), s.T.argmin()),
    lambda s: (s[0, 2].expand(3).argmax(), s[0, 0].expand(3).argmax()),
    lambda cube: (cube.var(), cube.var(1), cube.var((0, 2), correction=2.5, keepdim=True)),
    lambda x, column: (x.std(), x.std(0, unbiased=False), column.var(1)),
    lambda x: (x.var(unbiased=False), x.std(unbiased=True), torch.var_mean(x, unbiased=False)),
    lambda x: (torch.var_mean(x, 1), torch.var_mean(x, 0, correction=0)),
    lambda x: [torch.linalg.vector_norm(x, order, 1) for order in (0, 1, 2, 3, -1, inf, -inf)],
    lambda x, s: (F.normalize(x), s.norm(dim=0), torch.linalg.vector_norm(x, dtype=float)),
    lambda s, x, n: (s.logsumexp(0), (x * 100).logsumexp((0, 1), True), n.logsumexp(1)),
    lambda x, row, column: (F.cosine_similarity(x, row), F.cosine_similarity(x * 0, column, 0)),
    "torch.ops.aten.norm(x, 2, [1], True), torch.ops.aten.norm(x, 1, [0])",
]


@pytest.mark.filterwarnings("ignore:var.*degrees of freedom")
def test_cases():
    assert_family_matches_eager("Reductions", CASES)

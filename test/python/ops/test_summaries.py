from math import inf

import torch
from op_cases import assert_family_matches_eager

aten = torch.ops.aten

count_in_cells = aten._histogramdd_from_bin_cts
EDGES = torch.tensor([-4, -0.5, 0, 5])

TEXTS = [
    lambda empty: aten.median(empty),
    lambda u8, s, empty: [aten.trapezoid.dx(y, dim=0) for y in (u8, s, s[:1], empty)],
    lambda x: [aten._pdist_forward(x, 3.0), aten.pdist(x[:1])],
    lambda cube: (aten._histogramdd_bin_edges(cube, [2, 1, 3, 2]), count_in_cells(cube, [2] * 4)),
    lambda s, x: count_in_cells(
        s.view(6, 2), [2, 3], range=[-1.0, 1.0, 0.0, 3.0], weight=x.view(-1)[:6]
    ),
    lambda x, empty: [count_in_cells(t.view(-1, 2), [3, 2], density=True) for t in (x, empty)],
]
VARYING = [
    lambda s, x: (aten.aminmax(s, dim=1), aten.aminmax(x), aten.median(x), aten.nanmedian(s)),
    lambda x: (aten.std_mean(x), aten.std_mean.dim(x, [0], False), aten.std_mean.correction(x)),
    lambda s: (aten.count_nonzero(s), aten.count_nonzero.dim_IntList(s, [1])),
    lambda s: (aten.nansum(s, [0]), aten.nanmean(s, [0], True)),
    lambda x, n: (aten.argsort(x, 0, True), aten.argsort.stable(n, stable=True), aten.msort(x)),
    lambda x: (aten.trace(x), aten.norm.Scalar(x, 3), aten.frobenius_norm.dim(x, [0, 1], True)),
    lambda x, y: (aten.linalg_norm(x), aten.linalg_norm(x, 1, [1]), aten.renorm(x, 2, 0, 3.5)),
    lambda x, cube: (aten.linalg_norm(x, 1), aten.linalg_norm(cube, -inf, [2, 0], True)),
    lambda x, cube: (aten.linalg_norm(x, inf), aten.linalg_norm(cube, -1, [-1, 1])),
    lambda empty: (aten.median(empty), aten.nanmedian(empty.half())),
    lambda x, row: (aten.dist(x, row, 1), aten.pairwise_distance(x, row), aten.pdist(x)),
    lambda cube, x: [aten.cdist(cube, x, order) for order in (0.0, 2.0, inf)],
    lambda x, y: aten._cdist_forward(x, y, 1.0, None),
    lambda cube, x, column: (aten.trapezoid.x(cube, x), aten.trapz.x(cube, column[:, 0], dim=1)),
    lambda x, n: (aten.trapezoid.dx(n, dx=3), aten.trapz.dx(x, dx=0.5, dim=0)),
    lambda x, y: (aten.cumulative_trapezoid.x(x, y), aten.cumulative_trapezoid.dx(x, dim=0)),
    lambda x, y: aten._histogramdd_from_bin_tensors(x[:, :2], [y[0].sort()[0], EDGES]),
]


def test_cases():
    assert_family_matches_eager("Summaries", texts=TEXTS, varying=VARYING)

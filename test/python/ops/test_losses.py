import torch
from op_cases import assert_family_matches_eager

aten = torch.ops.aten

TEXTS = [
    lambda s, y, row: aten.binary_cross_entropy(s.nan_to_num().sigmoid(), y.sigmoid(), row, 0),
    lambda x, y: [aten.mse_loss(x, y, reduction) for reduction in range(3)],
    lambda x, y: (aten.l1_loss(x, y), aten.smooth_l1_loss(x, y, 0, 1.5)),
    lambda x, y: (aten.kl_div(x, y.relu(), 0), aten.kl_div(x, y, log_target=True)),
    lambda x, y: [aten.poisson_nll_loss(x.abs(), y.abs(), f, f, 0.1, 0) for f in (False, True)],
    lambda x, y, row: aten.binary_cross_entropy_with_logits(x, y.sigmoid(), row, row.exp(), 0),
    lambda x, y, n: aten.margin_ranking_loss(x, y, n.sign(), 0.5, 0),
    lambda x, n: aten.hinge_embedding_loss(x, n.sign(), 1.0, 0),
    lambda x, y, m: aten.cosine_embedding_loss(x, y, m[2, :3], -0.9, 0),
    lambda x, y: aten.triplet_margin_loss(x, y, y.flip(0), swap=True, reduction=0),
    lambda row, ids: aten.nll_loss_forward(row, ids[0, 0], row.abs(), 0, -100),
    lambda s, double: (aten.huber_loss(s, double, 0, 1.5), aten.soft_margin_loss(s, double, 0)),
    lambda row, ids: aten.multi_margin_loss(row, ids[0, 0], reduction=0),
    lambda row, n: aten.multilabel_margin_loss(row, n[2] % 4, 0),
]
VARYING = [
    lambda x, y: (aten.huber_loss(x, y), aten.soft_margin_loss(x, y, 2)),
    lambda s, n, row: aten.multi_margin_loss(s, n[:, 0] % 4, 2, 0.5, row, 0),
    lambda s, n: aten.multilabel_margin_loss_forward(s, n % 5 - 1, 0),
    lambda x, n, row: [aten.nll_loss_forward(x, n[:, 0] % 4, row, r, 0) for r in (0, 1)],
    lambda cube, n: aten.nll_loss_nd(cube, n[:2] % 3, None, 2, 1),
    lambda x, n, row: aten.cross_entropy_loss(x, n[:, 0] % 4, row.abs(), 1, 0, 0.2),
    lambda x, y, row: aten.cross_entropy_loss(x, y.softmax(1), row.abs(), 1, -100, 0.2),
]


def test_cases():
    assert_family_matches_eager("Losses", texts=TEXTS, varying=VARYING)

from math import inf

import torch
from op_cases import assert_family_matches_eager
from torch.nn.functional import scaled_dot_product_attention as attend

CASES = [
    lambda q, k, v: (attend(q, k, v), attend(q[0, 0], k[0, 0], v[0, 0], scale=0.1)),
    lambda q, k, v: (attend(q, k, v, is_causal=True), attend(k, q, q, is_causal=True)),
    # One row of the mask hides every key.
    lambda q, k, v, b: (attend(q, k, v, b), attend(q, k, v, torch.where(b, 0.5, -inf))),
    lambda q, k, v: attend(q, k[:, :2], v[:, :2], enable_gqa=True),
    lambda q, k, v, x: attend(q.double(), k[:1].double(), v[:1].double(), x.double()),
]


def test_cases():
    assert_family_matches_eager("Attention", CASES)

"""Products and attention in each form that a GPU's tiled kernels take."""

from math import inf

import torch
from torch import nn
from torch.nn.functional import scaled_dot_product_attention as attend


class Products(nn.Module):
    """Factors that lie each way round, are aligned or not, and leave tiles partly empty."""

    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(72, 200)
        self.first = nn.Conv2d(3, 16, 5, stride=2, padding=2)
        self.second = nn.Conv2d(16, 64, 3, padding=2, dilation=2)
        self.grouped = nn.Conv2d(64, 64, 3, padding=1, groups=2)

    def forward(self, a, b, odd, image):
        return (
            self.linear(a).relu(),
            a @ b,
            a.mT @ a[:, :, 8:],
            b.T @ a.mT,
            self.linear(a[0, :3]),
            odd @ odd.T,
            odd[:, 1:] @ b[:18, 2:],
            self.grouped(self.second(self.first(image).sign()).sign()),
        )


def attend_in_all_ways(q, k, v, mask):
    return (
        attend(q, k, v, mask),
        attend(q, k, v, is_causal=True),
        attend(q, k[:, :2], v[:, :2, :, :9], torch.where(mask, 0.5, -inf), enable_gqa=True),
    )


def draw_attention(queries, keys, dtype):
    q, k, v = (torch.randn(2, 4, length, 24).to(dtype) for length in (queries, keys, keys))
    mask = torch.rand(queries, keys) < 0.7
    # One query sees no key, and another none but the last.
    mask[0], mask[-1, :-1] = False, False
    return q * 3, k, v, mask


def keep_low_bits(x):
    """Stores parts of floats' bits, which NVIDIA's assembler can mistake for conversions."""
    return (
        (x.double() * 3).view(torch.int64),
        (x.double() * 5).view(torch.int64).int(),
        (x * 7).view(torch.int32).short(),
        (x * 9).half().view(torch.int16).byte(),
    )

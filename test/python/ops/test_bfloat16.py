"""A cast to bfloat16 takes fewer steps for some values. Each way must round every input right."""

import torch
from conftest import as_module

import ingle


def narrowings(x, y, wide, mask):
    moved = x.abs(), -x, x.copysign(y), torch.where(mask, x, y), x.masked_fill(mask, -2)
    exact = x.floor(), x.ceil(), x.round(), x.relu(), x.clamp(-1, 1), (x < y).to(x.dtype)
    rounded = x + y, x * y, x / y, x.sqrt(), x * 0.3, x.masked_fill(mask, 0.3)
    return *moved, *exact, *rounded, wide.to(x.dtype), (x * wide).to(x.dtype)


def test_every_bfloat16_is_narrowed_as_in_eager():
    # A few more than all, so that the last vector is a narrow one.
    bits = torch.arange(2**16 + 11)
    x = bits.short().view(torch.bfloat16)
    # The low halves lie around a tie, and would carry a NaN over into a number.
    halves = torch.tensor([0, 1, 0x7FFF, 0x8000, 0x8001, 0xFFFF]).unsqueeze(1)
    wide = (bits << 16 | halves).int().view(torch.float32)
    args = x, x[torch.randperm(len(x))], wide, bits % 3 == 0
    results = ingle.compile(as_module(narrowings), args)(*args)
    torch.testing.assert_close(results, narrowings(*args), rtol=0, atol=0, equal_nan=True)

"""float16 and bfloat16: an op works in float32 and rounds its result once, as in eager."""

import pytest
import torch
import torch.nn.functional as F
from conftest import as_module, assert_close, assert_matches_eager
from safetensors.torch import load_file
from torch import nn

import ingle

both = pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])


@both
def test_each_op_rounds_as_eager_does(dtype):
    def exact(x, y, n):
        moved = torch.cat([x.t(), F.pad(y, (0, 0, 1, 1), value=0.1).t()], 1)
        scaled = (x * 1e-3 * 1e5, x / 3e5, x * y.float()[0, 0], x + 0.1, (x + y) - x, n * x)
        return moved, scaled, x == 0.1, x.float().to(dtype), n.to(dtype), x.long(), x.max(1)

    x, y = torch.randn(2, 5, 37).to(dtype)
    x[0, 0] = 0.1
    assert_matches_eager(exact, x, y, torch.randint(0, 5000, (37,)), tolerance=0)


@both
def test_what_an_op_works_out_on_the_way_is_not_rounded(dtype):
    def wide(x, weight):
        norm = F.layer_norm(x, (70000,), weight, weight)
        return x.mean(), x.var(), x.norm(dim=0, p=4), norm, (x / 64).softmax(1), x.cumsum(0)

    assert_matches_eager(wide, (torch.randn(2, 70000) * 9 + 300).to(dtype), torch.rand(70000))


@both
def test_layers_and_state(dtype):
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.norm = nn.Conv1d(8, 16, 3, padding=1), nn.BatchNorm1d(16)
            self.rnn = nn.GRU(16, 16, batch_first=True)
            self.register_buffer("seen", torch.zeros(40, 16))

        def forward(self, x):
            y = self.rnn(self.norm(self.conv(x)).transpose(1, 2))[0]
            self.seen[3:12] += F.scaled_dot_product_attention(y, y, y)[0]
            return self.seen * 1

    assert_matches_eager(Net().to(dtype), torch.randn(1, 8, 9).to(dtype))


def test_a_weight_is_packed_in_its_own_dtype(tmp_path):
    layer, x = as_module(nn.Linear(96, 128, bias=False).bfloat16()), torch.randn(7, 96).bfloat16()
    model = ingle.compile(layer, (x,))
    assert_close(model(x), layer(x).detach())
    model.save(tmp_path)
    assert load_file(tmp_path / "weights.safetensors")["weight.packed"].dtype == torch.bfloat16


@both
def test_scattered_terms_add_up_as_in_eager(dtype):
    def gathered(x, index):
        zeros, spread = x.new_zeros(2, 20), index[:, None].expand_as(x)
        return (
            zeros.scatter_add(0, spread, x),
            zeros[0].scatter_add(0, index, x[:, 0]),
            zeros.scatter_reduce(0, spread, x, "mean", include_self=False),
            zeros.index_add(0, index, x),
            zeros[0].index_add(0, index, x[:, 0]),
            zeros.index_add(0, index, x, alpha=2),
            zeros.index_add(0, index.int(), x),
            zeros[None].index_add(1, index, x[None]),
        )

    x, index = torch.ones(4096, 20, dtype=dtype), torch.zeros(4096, dtype=torch.int64)
    assert_matches_eager(gathered, x, index, tolerance=0)


@both
def test_a_single_divisor_is_not_rounded_for_a_quotient(dtype):
    def divided(x, single):
        quotients = [x.div(d, rounding_mode="trunc") for d in (0.1, 257, single)]
        return quotients, x // 0.1, x * 300 // 257, x // single, x % 0.1, x.fmod(0.1)

    x = (torch.arange(-99, 200) * 0.1).to(dtype)
    assert_matches_eager(divided, x, torch.tensor(0.1), tolerance=0)

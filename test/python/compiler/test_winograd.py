"""3 by 3 convolutions by Winograd's method give what eager's plain sums do."""

import math

import pytest
import torch
from conftest import assert_close, assert_matches_eager, run_tool
from torch import nn

import ingle


class Beside(nn.Module):
    """A layer beside a large table, whose bytes leave room for the larger tile."""

    def __init__(self, layer):
        super().__init__()
        self.layer, self.table = layer, nn.Parameter(torch.randn(1 << 18))

    def forward(self, x):
        return self.layer(x) + self.table[7]


def with_tile(layer, tile):
    return (Beside(layer) if tile == 4 else layer).eval()


def find_tiles(module, *args, **options):
    text = ingle.to_mlir(module, *args, **options)
    lines = run_tool("ingle-opt", "--ingle-to-te", "--te-use-winograd", text=text).splitlines()
    points = [int(line.split("tensor<")[1][:2]) for line in lines if "te.stored" in line]
    return [math.isqrt(count) - 2 for count in points]


@pytest.mark.parametrize("tile", [2, 4])
@pytest.mark.parametrize(
    ("shape", "outputs", "padding"),
    [((1, 64, 28, 28), 64, 1), ((3, 67, 19, 26), 80, 0), ((48, 23, 37), 96, (2, 1))],
)
def test_any_size_and_padding(tile, shape, outputs, padding):
    layer = nn.Sequential(nn.Conv2d(shape[-3], outputs, 3, padding=padding), nn.SiLU())
    module, x = with_tile(layer, tile), torch.randn(shape)
    assert find_tiles(module, (x,)) == [tile]
    assert_matches_eager(module, x)


@pytest.mark.parametrize("tile", [2, 4])
def test_what_is_not_finite_stays_in_its_own_windows(tile):
    conv = nn.Conv2d(64, 64, 3, padding=1)
    with torch.no_grad():
        conv.weight[torch.rand_like(conv.weight) < 0.3] = 0
    module, x = with_tile(nn.Sequential(conv, nn.ReLU()), tile), torch.randn(1, 64, 30, 30)
    x[0, 3, 0, 0], x[0, 5, 9, 14], x[0, 63, 29, 20] = math.nan, math.inf, -math.inf
    assert find_tiles(module, (x,)) == [tile]
    model = assert_matches_eager(module, x)
    assert 0 < model(x).isnan().sum() < 64 * 27 and model(x).isinf().any()

    # The transforms overflow, though no result does.
    huge = torch.randn(1, 64, 30, 30).sign() * 1e38
    with torch.no_grad():
        conv.weight /= 16
        assert module(huge).isfinite().all()
    assert_matches_eager(module, huge)


def test_sizes_that_vary():
    layers = nn.Sequential(nn.Conv2d(64, 64, 3, padding=1), nn.ReLU(), nn.Conv2d(64, 64, 3))
    module, x = with_tile(layers, 4), torch.randn(2, 64, 9, 11)
    sizes = {0: torch.export.Dim("batch", max=4)}
    sizes |= {axis: torch.export.Dim(f"side{axis}", min=4, max=99) for axis in (2, 3)}
    assert find_tiles(module, (x,), dynamic_shapes=(sizes,)) == [4, 4]
    model = ingle.compile(module, (x,), dynamic_shapes=(sizes,))
    for batch, height, width in [(1, 4, 4), (2, 13, 6), (3, 32, 41)]:
        x = torch.randn(batch, 64, height, width)
        with torch.no_grad():
            assert_close(model(x), module(x))


def test_weights_stay_within_twice_their_size(tmp_path):
    module = nn.Sequential(*[nn.Conv2d(64, 64, 3, padding=1) for _ in range(24)]).eval()
    x = torch.randn(1, 64, 32, 32)
    assert set(find_tiles(module, (x,))) == {2, 4}
    assert_matches_eager(module, x).save(tmp_path)
    original = sum(parameter.nbytes for parameter in module.parameters())
    assert (tmp_path / "weights.safetensors").stat().st_size <= 2 * original


class TwoSizes(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(64, 64, 3, bias=False)

    def large(self, x):
        return self.conv(x)

    def small(self, x):
        return self.conv(x)

    def strided(self, x):
        return nn.functional.conv2d(x, self.conv.weight, stride=2)


def test_methods_share_one_form_of_a_weight(tmp_path):
    module, x = TwoSizes().eval(), torch.randn(1, 64, 40, 40)
    methods = {"large": ingle.Method((x,)), "small": ingle.Method((x[..., :4, :5].clone(),))}
    assert find_tiles(module, methods=methods) == [2, 2]
    model = ingle.compile(module, methods=methods)
    model.save(tmp_path)
    assert (tmp_path / "weights.safetensors").stat().st_size < 2 * module.conv.weight.nbytes
    with torch.no_grad():
        assert_close(model.small(x[..., :4, :5]), module.small(x[..., :4, :5]))
    assert find_tiles(module, methods=methods | {"strided": ingle.Method((x,))}) == []


@pytest.mark.parametrize(
    ("use", "tiles"),
    [
        (lambda count: count == 0, []),
        (lambda count: count.mul(2).transpose(2, 3) > 0, []),
        (lambda count: 1 / (count + 1e-8), []),
        (lambda count: count.int(), []),
        (lambda count: (nn.functional.leaky_relu(count), count.sigmoid() > 0.7), [4]),
    ],
)
def test_a_count_under_a_mask_keeps_its_zeros(use, tiles):
    class Counter(Beside):
        def forward(self, mask):
            return use(self.layer(mask)), self.table * mask[0, 0, 0, 0]

    module = Counter(nn.Conv2d(64, 64, 3, padding=1, bias=False)).eval()
    nn.init.ones_(module.layer.weight)
    mask = torch.ones(1, 64, 32, 32)
    mask[..., 9:22, 6:19] = 0
    assert find_tiles(module, (mask,)) == tiles
    assert_matches_eager(module, mask)

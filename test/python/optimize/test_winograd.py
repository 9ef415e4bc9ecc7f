"""3 by 3 convolutions by Winograd's method give what eager's plain sums do."""

import math

import numpy as np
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


@pytest.mark.parametrize(("side", "tiles"), [(64, []), (320, [2])])
def test_the_example_tells_whether_a_late_layer_gains(side, tiles):
    module = nn.Sequential(nn.AvgPool2d(32), nn.Conv2d(256, 256, 3, padding=1)).eval()
    sizes = {axis: torch.export.Dim(f"side{axis}", min=64) for axis in (2, 3)}
    assert find_tiles(module, (torch.randn(1, 256, side, side),), dynamic_shapes=(sizes,)) == tiles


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


@pytest.fixture(scope="module", params=[2, 4])
def convolve(request, tmp_path_factory):
    """Convolves an image of 64 by 30 by 30 with any weight, by one compiled library."""
    tile, folder = request.param, tmp_path_factory.mktemp("convolution")
    module = with_tile(nn.Conv2d(64, 64, 3, padding=1, bias=False), tile)
    if tile == 4:
        nn.init.zeros_(module.table)
    example = (torch.zeros(1, 64, 30, 30),)
    assert find_tiles(module, example) == [tile]
    ingle.compile(module, example).save(folder)

    def convolve(x, weight):
        (module.layer if tile == 4 else module).weight.data = weight
        return ingle.load(folder, weights=module.state_dict())(x)

    return convolve


def make_weight(kind):
    weight = torch.randn(64, 64, 3, 3) / 24
    match kind:
        case "positive":
            weight.abs_()
        case "causal":
            weight.flatten(2)[..., 4:] = 0
        case "identity":
            nn.init.dirac_(weight)
        case "shifts":
            weight *= nn.functional.one_hot(torch.arange(64) % 9).view(64, 1, 3, 3)
        case "diagonal":
            weight *= torch.eye(64).view(64, 64, 1, 1)
        case "pruned":
            weight[::3] = 0
        case "uneven":
            weight[:, 0] *= 1e-6
    return weight


def make_images():
    """Images of which some part is far larger than the rest."""
    for fill in (-1e9, -9999, 0):
        for part in (np.s_[..., 18:], np.s_[..., 9:22, 6:19], np.s_[:, 5, 1::7, 2::9]):
            x = torch.randn(1, 64, 30, 30)
            x[part] = fill
            yield x
    yield torch.randn(1, 64, 30, 30).relu()
    yield torch.randn(1, 64, 30, 30) * (torch.rand(30, 30) < 0.05)
    yield torch.randn(1, 64, 30, 30) * 10.0 ** torch.arange(-15, 15)


def assert_accurate_in_each_window(result, x, weight):
    """Where the products of a window are all 0, this leaves no room for error."""
    exact = nn.functional.conv2d(x.double(), weight.double(), padding=1)
    size = nn.functional.conv2d(x.double().abs(), weight.double().abs(), padding=1)
    excess = (result - exact).abs() / size.clamp(min=1e-300)
    assert excess.max() < 2e-3
    assert excess.square().mean().sqrt() < 3e-5


@pytest.mark.parametrize(
    "kind", ["dense", "positive", "causal", "identity", "shifts", "diagonal", "pruned"]
)
def test_an_error_is_relative_to_the_products_of_its_own_window(convolve, kind):
    weight = make_weight(kind)
    for x in make_images():
        assert_accurate_in_each_window(convolve(x, weight), x, weight)


def test_a_large_channel_with_small_weights_hides_no_fill_value(convolve):
    weight, x = make_weight("uneven"), torch.randn(1, 64, 30, 30)
    x[:, 0], x[:, 1, :, 18:] = 1e6, -1e6
    result, expected = convolve(x, weight), nn.functional.conv2d(x, weight, padding=1)
    assert_close(result[..., :17], expected[..., :17])


def test_a_fill_value_changes_only_the_windows_that_hold_it(convolve):
    weight, x = make_weight("dense"), torch.randn(1, 64, 30, 30)
    for fill in (-1e9, -9999, -999):
        x[..., 18:] = fill
        result, expected = convolve(x, weight), nn.functional.conv2d(x, weight, padding=1)
        assert_close(result[..., :17], expected[..., :17])


def test_a_spike_in_one_channel_changes_only_the_windows_that_hold_it(convolve):
    weight, x = make_weight("dense"), torch.randn(1, 64, 30, 30)
    is_near = torch.zeros(30, 30, dtype=torch.bool)
    is_near[8:11, 13:16] = True
    for spike in (1e2, 1e3, 1e4, 1e30):
        x[0, 7, 9, 14] = spike
        error = convolve(x, weight) - nn.functional.conv2d(x, weight, padding=1)
        assert error[..., ~is_near].abs().max() < 1e-4


def test_a_root_beside_a_blank_patch_is_not_nan():
    class Root(Beside):
        def forward(self, x):
            return self.layer(x).sqrt() + self.table[7]

    module, x = Root(nn.Conv2d(64, 64, 3, padding=2, bias=False)).eval(), torch.rand(1, 64, 28, 28)
    module.layer.weight.data.abs_()
    x[..., 14:] = 0
    assert find_tiles(module, (x,)) == [4]
    assert_matches_eager(module, x)


def test_sums_of_whole_numbers_are_exact(convolve):
    hole = torch.ones(1, 64, 30, 30)
    hole[..., 9:22, 6:19] = 0
    speckles = hole * (torch.rand(30, 30) < 0.05)
    levels = torch.randint(16, hole.shape).float()
    for weight in (torch.ones(64, 64, 3, 3), torch.randint(-3, 4, (64, 64, 3, 3)).float()):
        for x in (hole, speckles, levels):
            result, expected = convolve(x, weight), nn.functional.conv2d(x, weight, padding=1)
            assert torch.equal(result, expected)


def test_weights_that_are_not_finite(convolve):
    weight, x = make_weight("dense"), torch.randn(1, 64, 30, 30) / 8
    x[..., 20:] = 0
    weight[3, 5, 1, 1], weight[20, 0, 1, 1], weight[21, 9, 1, 1] = math.inf, -math.inf, math.nan
    weight[40, 7] = 3e38
    result, expected = convolve(x, weight), nn.functional.conv2d(x, weight, padding=1)
    assert_close(result[:, :40], expected[:, :40])
    weight[[3, 20, 21]] = 0
    weight[63, 1, 0, 2] = math.inf
    x /= 8
    result, expected = convolve(x, weight), nn.functional.conv2d(x, weight, padding=1)
    assert_close(result[:, 40], expected[:, 40])
    # Eager's own kernels disagree on an infinite tap over the padding.
    assert_close(result[:, 63, 1:, :-1], expected[:, 63, 1:, :-1])

"""Sums, means, variances and norms are about as near to float64's as eager's are."""

from math import fsum, inf, nan

import pytest
import torch
import torch.nn.functional as F
from conftest import as_module, assert_close, assert_matches_eager
from torch import nn
from torch.export import Dim

import ingle


@pytest.fixture(params=["cpu", "gpu"])
def on_each_device(request):
    if request.param == "gpu":
        request.getfixturevalue("on_gpu")


def find_statistics(x):
    """Of columns and of rows, whose kernels differ. Each result is named."""
    results = {"whole sum": x.sum(), "whole std": x.std()}
    for axis, y in enumerate([x, x.T.contiguous() + 0]):
        own = {
            "sum": y.sum(axis),
            "mean": y.mean(axis),
            "sum of products": (y * y.flip(1 - axis)).sum(axis) / 1024,
            "var": y.var(axis),
            "std": y.std(axis),
            "norm": y.norm(dim=axis),
            "cumsum": y.cumsum(axis),
        }
        results |= {f"{name} along {axis}": result for name, result in own.items()}
    rows = x.T[None]
    return results | {
        "layer norm": F.layer_norm(rows, rows.shape[2:]),
        "group norm": F.group_norm(rows, 2),
        "instance norm": F.instance_norm(rows),
        "RMS norm": F.rms_norm(rows, rows.shape[2:]),
        "pool": F.adaptive_avg_pool1d(rows, 1),
    }


def make_samples(length):
    yield torch.full((length, 16), 0.1)
    yield 101325 + torch.randn(length, 16)
    yield torch.rand(length, 16)
    yield torch.cat([torch.full((1, 16), 1e4), torch.rand(length - 1, 16)])


def assert_as_accurate_as_eager(model, x):
    exact, eager = find_statistics(x.double()), find_statistics(x)
    for name, result in model(x).items():
        error, allowed = ((y.double() - exact[name]).norm() for y in (result, eager[name]))
        rounding = 8 * torch.finfo(x.dtype).eps * exact[name].norm()
        assert error <= 4 * allowed + rounding + 1e-12, f"{name} of {len(x)} like {x[0, 0]}"


@pytest.mark.usefixtures("on_each_device")
@pytest.mark.parametrize("length", [1001, 4096])
def test_any_axis(length):
    model = ingle.compile(as_module(find_statistics), (torch.zeros(length, 16),))
    for x in make_samples(length):
        assert_as_accurate_as_eager(model, x)


@pytest.mark.parametrize(("most", "dtype"), [(4096, torch.float32), (None, torch.bfloat16)])
def test_a_length_that_varies(most, dtype):
    sizes = {"args": ({0: Dim("length", min=2, max=most)},)}
    example = (torch.zeros(50, 16, dtype=dtype),)
    model = ingle.compile(as_module(find_statistics), example, dynamic_shapes=sizes)
    for length in (2, 33, 1025, most or 40000):
        for x in make_samples(length):
            assert_as_accurate_as_eager(model, x.to(dtype))


@pytest.mark.usefixtures("on_each_device")
def test_long_sums_of_float64():
    x = torch.full((50001, 4), 0.1, dtype=torch.float64)
    columns, whole = ingle.compile(as_module(lambda x: (x.sum(0), x.sum())), (x,))(x)
    assert_close(columns, torch.full_like(columns, fsum(x[:, 0])), 2e-15)
    assert_close(whole, torch.full_like(whole, fsum(x.flatten())), 2e-15)


@pytest.mark.usefixtures("on_each_device")
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
def test_equal_numbers_have_no_spread(dtype):
    def find_spreads(x):
        rows, spread = x.T[None], x.std(0)
        standardised = (x - torch.var_mean(x, 0)[1]) / torch.where(spread == 0, 1, spread)
        norms = F.layer_norm(rows, (1000,)), F.group_norm(rows, 4), F.instance_norm(rows)
        return spread, rows.var(2), standardised, *norms

    values = [0.1, -200.7, 1 / 3, torch.finfo(dtype).max / 3]
    x = torch.tensor(values, dtype=dtype).repeat(1000, 1)
    for result in ingle.compile(as_module(find_spreads), (x,))(x):
        assert not result.any()


def test_instance_norm_of_a_flat_image():
    module = nn.Sequential(nn.Conv2d(3, 32, 3), nn.InstanceNorm2d(32)).eval()
    x = torch.full((1, 3, 64, 64), 200.0)
    assert ingle.compile(module, (x,))(x).abs().max() < 0.02


@pytest.mark.usefixtures("on_each_device")
def test_squares_that_do_not_fit_float32():
    def find(x):
        lone = torch.linalg.vector_norm(x[..., :1], 2, 2)
        norms = F.layer_norm(x, (300,), eps=1e-30), F.group_norm(x, 1), F.instance_norm(x)
        return x.std(2), *torch.std_mean(x, 1), lone, *norms

    x = torch.randn(2, 3, 300)
    model = ingle.compile(as_module(find), (x,))
    for scale in (1e18, 1e30, 1e-25):
        exact = find((x * scale).double())
        assert_close(model(x * scale), [result.float() for result in exact])


@pytest.mark.usefixtures("on_each_device")
def test_values_that_are_not_finite():
    def find(x, weight):
        means = [torch.std_mean(x, 2), torch.var_mean(x, 1), torch.var_mean(x[3])]
        lengths = [torch.linalg.vector_norm(x, order, 2) for order in (0, 1, 2, inf, -inf)]
        norms = [
            F.layer_norm(x, (4,), weight),
            F.rms_norm(x, (4,), weight),
            F.group_norm(x, 2, weight, weight.flip(0)),
            F.instance_norm(x, weight=weight),
            F.batch_norm(x, torch.ones(4), torch.ones(4), weight),
        ]
        return means, lengths, norms

    x = torch.randn(6, 4, 4)
    x[1, 0, 0], x[2, 1, 2], x[3, 3, 3], x[4, 2], x[5, 0, 1] = inf, -inf, inf, inf, nan
    assert_matches_eager(find, x, torch.tensor([inf, 0.5, 0, -2]))

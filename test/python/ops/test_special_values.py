"""Values and dtypes at which eager's kernels do something else than their formulas say."""

from math import inf, nan, pi

import pytest
import torch
import torch.nn.functional as F
from conftest import as_module, assert_close, assert_matches_eager, refusal
from op_cases import assert_cases_match_eager, script
from torch.export import Dim

import ingle
from ingle._frontend.decompositions import elementwise

aten = torch.ops.aten


def test_cases():
    assert_cases_match_eager(
        [
            lambda s: [t.polygamma(n) for t in (s[0], s[0].double()) for n in range(4)],
            lambda s, x: [torch.cdist(s, t, p) for t in (s, x * 1e30) for p in (0, 0.5, 2, 3, inf)],
            lambda s, x: [F.pdist(t, p) for t in (s, x[:, :1] * 1e30) for p in (0, 1, 2, inf)],
            lambda s, x: aten._softmax_backward_data(s[:, 1:], x[:, 1:], 1, torch.float32),
            lambda x, double, n: [aten.threshold_backward(g, double, 0.5) * 2 for g in (x, n)],
            lambda n, m, s: [aten.threshold_backward(n, t, -4.5) for t in (m, s)],
            lambda x, double, n, s: [aten.native_dropout_backward(n, t, 2) for t in (double, s)],
            lambda x, double: (F.huber_loss(x, double), F.soft_margin_loss(x, double)),
            lambda real, row, x: (real.addr(row, row).float(), x[0].addr(row * 1e30, row, alpha=0)),
            lambda s, row: (s[0].addr(row, row, beta=0), row.addr(s[0], row, alpha=0)),
            lambda row, m, c: aten._unsafe_masked_index(row, c, [m[2]], 9.0),
            lambda n: [torch._unique2(n, True, a, b) for a in (False, True) for b in (False, True)],
        ]
    )


def test_an_alpha_of_zero_hides_nan_only_where_it_does_in_eager():
    def products(bias, a, b):
        return [
            torch.addmm(bias, a[0], b[0], alpha=0),
            torch.addmv(bias, a[0], b[0, :, 0], alpha=0),
            torch.addbmm(bias, a, b, alpha=0, beta=2),
            torch.baddbmm(bias, a, b, alpha=0),
            torch.baddbmm(bias * nan, a[:, 1:], b, beta=0),
        ]

    def make(rows):
        a = torch.ones(2, rows, 8)
        a[:, 0, 0] = nan
        return torch.ones(1), a, torch.ones(2, 8, 5)

    def in_each_dtype(*args):
        dtypes = (torch.float32, torch.bfloat16)
        return [products(*(x.to(dtype) for x in args)) for dtype in dtypes]

    shapes = ((None, {1: Dim("rows", min=3, max=64)}, None),)
    model = ingle.compile(as_module(in_each_dtype), make(4), dynamic_shapes=shapes)
    # Eager's own loop serves a batch of products with fewer than 400 terms.
    for rows in (9, 10):
        assert_close(model(*make(rows)), in_each_dtype(*make(rows)))


def test_mode_of_values_with_nan():
    x = torch.tensor([nan, inf, -inf, 1, 2])[torch.randint(5, (200, 17))]
    assert_matches_eager(lambda x: [x[:, :n].mode() for n in (1, 3, 16)] + [x[:7].mode(0)], x)
    model = assert_matches_eager(lambda x: x.mode().values, x.nan_to_num(0))
    assert "more than 16 values that hold NaN have no mode" in refusal(model, x)


def test_the_angle_of_negative_zero_follows_pytorch(monkeypatch):
    x = torch.tensor([-0.0, 0, -1, nan])
    assert_matches_eager(torch.angle, x)
    monkeypatch.setattr(elementwise, "_is_negative_zero_turned", lambda: True)
    assert_close(ingle.compile(as_module(torch.angle), (x,))(x), torch.tensor([pi, 0, pi, nan]))


def test_bags_whose_last_offset_is_short_of_the_end():
    def bags(weight, indices, offsets):
        return [
            F.embedding_bag(indices, w, offsets, mode=mode, include_last_offset=True, **options)
            for w, options in (
                (weight, {}),
                (weight.double(), {}),
                (weight.T.contiguous().T, {}),
                (weight, {"padding_idx": 6}),
            )
            for mode in ("sum", "mean", "max")
        ]

    weight, indices = torch.randn(10, 3), torch.arange(8)
    model = assert_matches_eager(bags, weight, indices, torch.tensor([0, 2, 5]))
    for offsets in map(torch.tensor, ([0, 5, 5], [0, 3, 8], [0, 8, 8])):
        assert_close(model(weight, indices, offsets), bags(weight, indices, offsets))


HALVES, INDICES = torch.full((2, 1, 2), 0.5), torch.tensor([[[0, 3]], [[1, 2]]])


@pytest.mark.parametrize(
    ("function", "good", "bad", "message"),
    [
        (F.binary_cross_entropy, HALVES, (2.5, -3, nan), "target must be between 0 and 1"),
        (
            lambda target, x: F.binary_cross_entropy(x, target),
            HALVES,
            (1.01, -inf, nan),
            "input must be between 0 and 1",
        ),
        (lambda x, i: F.max_unpool1d(x, i, 2), INDICES, (-1, 4), "is out of range for size"),
        (
            lambda x, i: F.max_unpool3d(x[None, None], i[None, None], (1, 1, 2)),
            INDICES,
            (-1, 8),
            "is out of range for size",
        ),
        (torch.quantile, torch.tensor([0.2, 1]), (-0.1, 1.1, nan), "between 0 and 1"),
    ],
)
def test_values_that_eager_refuses_fail_the_call(function, good, bad, message):
    model = assert_matches_eager(function, HALVES, good)
    for value in bad:
        wrong = good.clone()
        wrong.view(-1)[0] = value
        with pytest.raises(RuntimeError):
            function(HALVES, wrong)
        assert message in refusal(model, HALVES, wrong)


def test_a_remainder_whose_quotient_overflows():
    """Eager's vector loop gives NaN for these. Its plain loop, and float64, do not."""
    a, b = torch.tensor([1e30, 3e38, -1e30] * 16), torch.tensor([1e-30, 0.3, 1e-20] * 16)
    module = as_module(lambda a, b: (a.fmod(b), a.remainder(b)))
    expected = tuple(x.float() for x in module(a.double(), b.double()))
    assert all(map(torch.equal, ingle.compile(module, (a, b))(a, b), expected))


@pytest.mark.parametrize("case", ["-b", "b.abs()", "b.relu()"])
def test_a_script_cannot_take_a_mask_for_numbers(case):
    module, args = script([case])
    with pytest.raises(RuntimeError, match=r"(?i)bool"):
        module(*args)
    assert "it takes numbers, not bools" in refusal(ingle.compile, module, args)

"""Less common ops, on what the OpInfo samples leave out: NaN, infinity, ties and errors."""

import functools

import pytest
import torch
import torch.nn.functional as F
from conftest import as_module, assert_matches_eager, refusal
from op_cases import assert_cases_match_eager, find_op_names

import ingle


def write_through_views(x):
    x = x * 1
    x.diagonal(1).add_(10)
    x[1:].as_strided((2,), (5,)).mul_(3)
    return x


CASES = {
    "elementwise": [
        lambda s, x: (F.softshrink(s), F.softshrink(s, 0), F.softshrink(x.bfloat16(), 0.3)),
        lambda s, n: (s.signbit()[1:], n.signbit(), s.angle(), n.angle()),
        lambda s, n, m: (s.fmax(s.flip(1)), s.fmin(s.flip(1)), n.fmax(m), s.fmin(n)),
        lambda s, x, double: (s.hypot(s[0, :, None, None]), (x * 1e30).hypot(x * 1e29)),
        lambda double: (double * 1e300).hypot(double.flip(0) * 1e300),
        lambda s: s[1:].nextafter(s[:, :, None, None])[1:].view(torch.int32),
        lambda s, x, double: [part for t in (s, x * 1e-42, double * 1e-315) for part in t.frexp()],
    ],
    "special": [
        lambda s, n, double: [t.lgamma() for t in (s, n, double * 9, double.abs() * 1e200)],
        lambda s, n, double: [t.digamma() for t in (s, n, double * 9)],
        lambda s, double: (s[1].polygamma(1), s[1:].polygamma(2), (double * 9).polygamma(3)),
        lambda s, double: [t.erfinv() for t in (s, double.tanh(), double * 1e-20)],
        lambda s, x, double: [t.i0() for t in (s, x * 50, double, double * 40)],
    ],
    "strides": [
        lambda x: (x.as_strided((2, 3), (1, 2), 3), x.as_strided((4, 2), (0, 5))),
        # These reach outside the view, into the memory that it shares.
        lambda x: (x[1].as_strided((2, 3), (4, 1)), x[:, 2].as_strided((3,), (1,), 0)),
        lambda x: x.as_strided((2, 2), (4, 2), 1).as_strided((3,), (1,)),
        # The result of a rule has eager's strides.
        lambda x: (x.t().clone().as_strided((5,), (2,)), x.t().fmax(x.t()).t().view(-1)),
        lambda x, row: x.t().as_strided_scatter(row, (4,), (3,), 1),
        lambda x: write_through_views(x),
        lambda x: torch.empty_strided([3, 4], [1, 3], dtype=torch.int32).copy_(x),
    ],
    "diagonals": [
        lambda s, row, empty: (s.diag_embed(-1, 2, 0), row.diag(2), empty.diag_embed(1, 1, 0)),
        lambda image: image.diagonal_scatter(image[..., 0], 2, -2, -1),
        lambda cube, x: (
            cube.diagonal_scatter(x[:, :2], -1, 2, 0),
            x.diagonal_scatter(x[0, :0], 9),
        ),
        lambda s, i8, real, empty: torch.block_diag(s, i8, real, empty, s[:, :0], s.T),
    ],
    "indexing": [
        lambda row: [
            torch.combinations(row, r, repeats) for r in (0, 1, 3, 5) for repeats in (False, True)
        ],
        lambda s, empty: (
            torch.combinations(s.flatten()),
            torch.combinations(empty[:, 0], 2, True),
        ),
        lambda x, b, y, c: (x.masked_scatter(b, y), x.masked_scatter(c & False, y[:0])),
        lambda x, whole, real: x.put(whole, real.float(), accumulate=True),
        lambda x, ids: F.embedding(ids, x.clone(), max_norm=3.5, norm_type=3),
        lambda cube, b: cube[0, 0].masked_select(b),
        lambda b: (b.nonzero_static(size=3), b.nonzero_static(size=9, fill_value=7)),
    ],
    "ranks": [
        lambda s, x: (
            s.median(1),
            s.nanmedian(0),
            s.median(),
            s.nanmedian(),
            x.kthvalue(2, 0, True),
        ),
        lambda n, b, x: (n.mode().values, b.mode(0).values, x.quantile(0.3), torch.isin(n, n[1])),
    ],
    "unique": [
        lambda n, s: [t.unique(True, True, True) for t in (n, s[1:], n[:0])],
        lambda b: (b.unique(dim=1, return_inverse=True), b.unique_consecutive(True, True)),
        lambda b: b.unique_consecutive(dim=-1),
        lambda ids, row: (ids.flatten().bincount(row, 5), ids[0].bincount()),
        lambda x, m: x.repeat_interleave(m[2].abs(), 1),
    ],
    "losses": [
        lambda s, ids, row: F.multi_margin_loss(
            s, ids.flatten()[:3], 2, 0.5, row, reduction="none"
        ),
        lambda s, n: F.multilabel_margin_loss(s, n % 5 - 1, reduction="none"),
    ],
    "resizing": [
        lambda image: torch.ops.aten.upsample_bicubic2d(image, [7, 4], False),
        lambda image: torch.ops.aten.upsample_bilinear2d(image, [8, 4], False, 1.7, 0.5),
    ],
    "histograms": [
        lambda s, x: (s.histc(4, -1, 1), x.histc(7), (x * 0).histc(3)),
        lambda x, y: (*x.histogram(5, weight=y), *x.histogram(3, range=(-1, 2), density=True)),
    ],
    "products": [
        lambda s, x: [torch.cdist(s, x, p) for p in (0, 1, 2, 3.5)],
        lambda cube, x: (F.pdist(x), x[:, :3].addbmm(cube, cube.mT, beta=2, alpha=0.5)),
        lambda x, s: (x[:, 0].addmv(s, s[0], alpha=0), s[:, 0].addmv(x, x[0], beta=0, alpha=2)),
        lambda x, y, kernel: F.bilinear(x, y[:, :3], kernel[..., 0]),
        lambda kernel, bias: torch._weight_norm(kernel, bias.view(6, 1, 1, 1)),
    ],
}


@pytest.mark.parametrize("family", CASES)
def test_cases(family):
    assert_cases_match_eager(CASES[family])


def test_a_mask_may_not_outrun_its_source():
    x, source = torch.zeros(3), torch.ones(2)
    model = assert_matches_eager(torch.masked_scatter, x, torch.arange(3) > 0, source)
    assert "needs more source elements" in refusal(model, x, x == 0, source)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: (x.unfold(0, 1, 2).neg_(), x), "it writes through the windows of unfold"),
        (lambda x: (x.as_strided((2, 2), (1, 1)).add_(1), x), "or write to an element twice"),
        (lambda x: x.as_strided((2,), (4,)), "outside the tensor's own elements"),
        (
            lambda x: x.clone().resize_(1, 2, 2, 1, memory_format=torch.channels_last),
            "cannot compile a resize to torch.channels_last",
        ),
    ],
)
def test_strides_that_cannot_be_followed_are_refused(function, message):
    assert message in refusal(ingle.compile, as_module(function), (torch.ones(4),))


def test_a_resize_keeps_the_strides_only_of_the_same_shape():
    def resized(x, other):
        restrided = x.mT.clone().resize_(3, 2, memory_format=torch.contiguous_format)
        kept = x.mT.clone().resize_(3, 2), x.mT.clone().resize_as_(other)
        return restrided, kept, x.mT.clone().resize_(2, 3), x.mT.clone().resize_as_(x)

    assert_matches_eager(resized, torch.randn(2, 3), torch.randn(3, 2))


def test_an_out_argument_is_resized():
    def resized(x):
        total, values, indices = torch.empty(0), torch.empty(0), torch.empty(0, dtype=torch.int64)
        torch.add(x, 1, out=total)
        torch.sort(x, out=(values, indices))
        joined = torch.cat([x, x], out=x.new_empty(0))
        return [y.flatten() for y in (total, values, indices, joined)], total.t(), total[-1]

    assert_matches_eager(resized, torch.randn(2, 3))
    module = as_module(lambda x: torch.add(x, 1, out=x.clone()[:0]))
    assert "tensor that is passed as out=" in refusal(ingle.compile, module, (torch.ones(2, 3),))


def test_what_has_a_lowering_stays_whole():
    module = as_module(lambda x: F.softmin(F.layer_norm(F.linear(x, x), [4]), 0).kron(x))
    text = ingle.to_mlir(module, (torch.ones(4, 4),))
    assert {"aten.linear", "aten.layer_norm", "aten.softmax.int"} <= find_op_names(text)
    assert "torch.aten.kron" not in text


def test_a_library_s_composite_op_is_decomposed():
    torch.library.define("ingle_test::twice", "(Tensor x) -> Tensor")
    torch.library.impl("ingle_test::twice", "CompositeImplicitAutograd", lambda x: x + x)
    assert_matches_eager(lambda x: torch.ops.ingle_test.twice(x), torch.randn(3))


@pytest.mark.skipif(not hasattr(F, "linear_cross_entropy"), reason="this PyTorch lacks it")
@pytest.mark.filterwarnings("ignore:linear_cross_entropy. forcing")
def test_linear_cross_entropy_in_chunks():
    def run_all(x, matrix, bias, labels, shares):
        options = torch.nn.LinearCrossEntropyOptions(batch_chunk_size=2)
        loss = functools.partial(F.linear_cross_entropy, x, matrix, options=options)
        return [
            loss(labels, linear_bias=bias, weight=bias.exp(), ignore_index=1),
            loss(labels, reduction="none", ignore_index=2),
            loss(shares, reduction="sum"),
        ]

    args = torch.randn(5, 4), torch.randn(3, 4), torch.randn(3), torch.tensor([0, 1, 2, 2, 0])
    assert_matches_eager(run_all, *args, torch.rand(5, 3))


def test_an_error_in_a_step_names_the_op_that_was_written():
    module = torch.nn.Sequential(as_module(lambda x: torch.linalg.cond(x))).eval()
    error, note, *_ = refusal(ingle.compile, module, (torch.ones(2, 2),)).splitlines()
    assert error.startswith(__file__) and note.endswith("in module '0'")
    assert "cannot compile aten.linalg_cond at its step aten._linalg_svd: " in error


@pytest.mark.parametrize("x", [torch.ones(2, 2).t(), torch.ones(5)[1:]])
def test_as_strided_needs_arguments_that_are_no_views(x):
    module = as_module(lambda x: x.as_strided((2,), (1,), 0))
    assert "how these arguments lie in memory" in refusal(ingle.compile, module, (x,))


def test_autocast_picks_the_dtypes_that_it_picks_in_eager():
    def function(x):
        with torch.autocast("cpu"):
            return F.linear(x, x), x[0].addmv(x, x[0]), torch.cdist(x.bfloat16(), x)

    assert_matches_eager(function, torch.randn(4, 4))

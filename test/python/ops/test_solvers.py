from math import inf, nan

import pytest
import torch
from conftest import (
    as_module,
    assert_close,
    assert_matches_eager,
    compile_text,
    find_least_budget,
    refusal,
)
from op_cases import assert_family_matches_eager
from torch import linalg
from torch.distributions import MultivariateNormal
from torch.export import Dim

import ingle

aten = torch.ops.aten
_generator = torch.Generator().manual_seed(0)


def randn(*shape):
    return torch.randn(shape, generator=_generator)


def make_regular(*batch, n):
    """Matrices that are far from singular, but need pivots."""
    return linalg.qr(randn(*batch, n, n)).Q.contiguous() * (1 + randn(n).abs())


def make_definite(*batch, n):
    a = make_regular(*batch, n=n)
    return a @ a.mT


# The matrices of MANY are interleaved, and those of FEW are not.
MANY, FEW, ONE = make_regular(2, 9, n=3), make_regular(2, n=19), make_regular(n=3)
B, ROWS, WIDE = randn(9, 3, 2), randn(2, 1, 2, 3), randn(2, 19, 37)
DEFINITE, LARGE_DEFINITE = make_definite(2, 9, n=3), make_definite(2, n=19)
LU, PIVOTS = linalg.lu_factor(MANY)
# A zero column, a row that repeats, a NaN that is passed over, one that is not, and a tie.
ODD = torch.tensor(
    [
        [[0, 1, 2], [0, 3, 4], [0, 5, 7]],
        [[1, 2, 4], [4, 1, 1], [1, 2, 4]],
        [[1, 2, 3], [nan, 1, 0], [5, 1, 1]],
        [[nan, 2, 3], [9, 1, 0], [5, 1, 1]],
        [[1, 2, 3], [-2, 1, 0], [2, 7, 1]],
    ]
)
# Its upper half is never read.
LOWER = DEFINITE + torch.full((3, 3), nan).triu(1)

TEXTS = [
    lambda: (aten.linalg_inv(MANY), aten.inverse(FEW), aten.linalg_inv_ex(ONE.double())),
    lambda: (aten.linalg_lu_factor_ex(ODD), aten._lu_with_info(ODD), aten._linalg_det(ODD[:2])),
    lambda: (aten.linalg_lu_factor(WIDE), aten.linalg_lu(B), aten.lu_unpack(LU, PIVOTS)),
    lambda: aten.lu_unpack(LU, PIVOTS, False, False),
    lambda: (aten.linalg_solve(MANY, B), aten.linalg_solve_ex(MANY, ROWS, left=False)),
    lambda: (aten._linalg_solve_ex(MANY, MANY[..., 0]), aten.linalg_solve(ONE, B)),
    lambda: (aten.lu_solve(B, LU, PIVOTS), aten.linalg_lu_solve(LU, PIVOTS, B, adjoint=True)),
    lambda: aten.linalg_lu_solve(LU, PIVOTS, ROWS, left=False, adjoint=True),
    lambda: (aten.linalg_det(MANY), aten.det(FEW), aten.logdet(MANY), aten.slogdet(MANY)),
    lambda: (aten.linalg_slogdet(ODD[0]), aten._linalg_slogdet(MANY)),
    lambda: (aten.linalg_cholesky(LOWER), aten.linalg_cholesky(LARGE_DEFINITE, upper=True)),
    lambda: (aten.linalg_cholesky_ex(MANY), aten.linalg_cholesky_ex(ODD, upper=True)),
    lambda: (aten.cholesky_solve(B, LOWER), aten.cholesky_inverse(LOWER.mT, True)),
    lambda: aten.linalg_solve_triangular(LOWER, ROWS.double(), upper=False, left=False),
    lambda: aten.linalg_solve_triangular(LARGE_DEFINITE, WIDE, upper=True),
    lambda: aten.triangular_solve(B, ONE, True, True, True),
    lambda: aten.linalg_tensorinv(make_regular(n=6).reshape(6, 2, 3), 1),
    lambda: aten.linalg_tensorsolve(make_regular(n=6).reshape(2, 3, 6), randn(6), [0, 1]),
    lambda: aten._linalg_check_errors(PIVOTS * 0, "linalg.inv", is_matrix=False),
    lambda: (aten.matrix_power(MANY, -3), aten.linalg_matrix_power((ONE * 3).long(), 6)),
    lambda: (
        aten.matrix_power(ONE, 0),
        aten.matrix_exp(MANY * torch.arange(9.0).view(9, 1, 1) / 3),
    ),
    lambda: [aten.linalg_matrix_exp(x) for x in (ODD.double(), torch.tensor([[-inf]]))],
    lambda: [op(ONE[:1, :1].abs()) for op in (aten.linalg_inv, aten.linalg_cholesky)],
    lambda: [
        op(x)
        for op in (aten.linalg_inv, aten.linalg_cholesky, aten.slogdet, aten.linalg_lu)
        for x in (torch.ones(2, 0, 0), torch.ones(0, 2, 2))
    ],
]
VARYING = [
    lambda: (aten.linalg_inv(MANY), aten.linalg_slogdet(FEW), aten.linalg_lu(WIDE)),
    lambda: aten.linalg_solve(FEW, WIDE),
    lambda: (aten.linalg_cholesky(LOWER), aten.matrix_exp(ONE)),
    lambda: [aten.linalg_inv(x) for x in (torch.ones(2, 0, 0), torch.ones(0, 2, 2))],
]


@pytest.mark.filterwarnings("ignore:.*is deprecated")
def test_cases():
    assert_family_matches_eager("Solvers", texts=TEXTS, varying=VARYING)


def test_inverse_of_camera_matrix():
    def cast_rays(camera, pixels):
        return linalg.inv(camera) @ pixels

    def make_args(batch):
        return torch.eye(3) * 4 + torch.rand(batch, 3, 3), randn(batch, 3, 10)

    shapes = ({0: Dim("batch")},) * 2
    model = ingle.compile(as_module(cast_rays), make_args(2), dynamic_shapes=(shapes,))
    for args in map(make_args, [1, 2, 37]):
        assert_close(model(*args), cast_rays(*args))


def test_log_prob_of_a_multivariate_normal():
    def log_prob(covariance, x):
        return MultivariateNormal(x[0], covariance).log_prob(x)

    assert_matches_eager(log_prob, DEFINITE[0], randn(5, 9, 3))


def test_a_large_matrix_keeps_as_many_digits_as_in_eager_at_any_precision(tmp_path):
    def run(a, definite):
        return linalg.inv(a), linalg.cholesky(definite)

    args = randn(130, 130), make_definite(n=130)
    ingle.compile(as_module(run), args, precision="bf16").save(tmp_path)
    # The rows of a Cholesky factor grow shorter, but the least budget has no dynamic buffer.
    results = ingle.load(tmp_path, memory_budget=find_least_budget(tmp_path))(*args)
    for own, eager, exact in zip(
        results, run(*args), run(*(x.double() for x in args)), strict=True
    ):
        assert (own - exact).norm() < 3 * (eager - exact).norm()


def test_a_call_fails_where_eager_raises():
    def run(a, definite, factor, pivots):
        # No result is used.
        linalg.inv(a)
        linalg.cholesky(definite)
        torch.cholesky_inverse(factor)
        return linalg.lu_solve(LU[0, 0], pivots, a)

    args = [MANY[0], DEFINITE[0, 0], DEFINITE[0], PIVOTS[0, 0]]
    model = assert_matches_eager(run, *args)
    singular = torch.cat([MANY[0, :7], ODD[1:2], ODD[:1]])
    for place, bad, message in [
        (0, singular, "matrix 7 of the batch is singular: element 3 of its factor's diagonal"),
        (1, ODD[4], "the matrix is not positive definite: its leading minor of order 2"),
        (2, singular, "matrix 8 of the batch is singular: element 1 "),
        (3, PIVOTS[0, 0] + 2**30, "each pivot must be from 1 to the number of rows"),
    ]:
        call = [*args[:place], bad, *args[place + 1 :]]
        with pytest.raises(RuntimeError):
            run(*call)
        assert message in refusal(model, *call)


def test_vectors_or_a_matrix_is_checked_where_only_run_time_can_tell(tmp_path):
    a, b = "!torch.vtensor<[?,3,3],f32>", "!torch.vtensor<[3,3],f32>"
    for result, batch, bad_batch, message in [
        (a, 2, 3, "compiled as a matrix, but has the shape of A's rows"),
        (b, 3, 2, "compiled as vectors, but lacks the shape of A's rows"),
    ]:
        text = f"""func.func @forward(%a: {a}, %b: {b}) -> {result} {{
          %left = torch.constant.bool true
          %x = torch.aten.linalg_solve %a, %b, %left : {a}, {b}, !torch.bool -> {result}
          return %x : {result}
        }}"""
        model = compile_text(text, tmp_path / str(batch))
        assert_close(model(MANY[0, :batch], ONE), linalg.solve(MANY[0, :batch], ONE))
        assert message in refusal(model, MANY[0, :bad_batch], ONE)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_program_that_was_decomposed_keeps_its_check():
    program = torch.export.export(as_module(linalg.inv), (ONE,)).run_decompositions()
    model = ingle.compile(program)
    assert_close(model(ONE), linalg.inv(ONE))
    assert "the matrix is singular" in refusal(model, ODD[0])


def test_on_a_gpu(on_gpu):
    def run(a, b, definite):
        return linalg.solve(a, b), linalg.cholesky(definite), linalg.matrix_exp(definite)

    assert_matches_eager(run, MANY, B, DEFINITE[0, 0])

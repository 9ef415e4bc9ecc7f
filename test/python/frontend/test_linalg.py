"""Upstream's linalg and tensor ops give PyTorch's values, and bad sizes give errors."""

import re
from math import inf, nan
from pathlib import Path

import pytest
import torch
from conftest import assert_close, compile_text, refusal, run_tool
from torch import nn, randn, tensor


@pytest.fixture(scope="module")
def ops(tmp_path_factory):
    text = Path(__file__).with_name("linalg_ops.mlir").read_text()
    return compile_text(text, tmp_path_factory.mktemp("linalg"))


def test_the_sizes_of_a_product_must_agree(ops):
    for rows, depth, columns in (5, 7, 33), (1, 1, 1), (2, 0, 3), (0, 2, 3):
        a, b, c = randn(rows, depth), randn(depth, columns), randn(rows, columns)
        assert_close(ops.matmul(a, b, c), a @ b + c)
    message = refusal(ops.matmul, randn(2, 3), randn(4, 5), randn(2, 5))
    assert "linalg.matmul: sizes 3 and 4 must be equal" in message


def test_a_window_must_stay_in_bounds(ops):
    x, w = randn(9), randn(3)
    assert_close(ops.window(x, w, torch.zeros(7)), x.unfold(0, 3, 1) @ w)
    message = refusal(ops.window, x, w, torch.zeros(8))
    assert "its loops go beyond axis 0 of operand 0, whose size is 9" in message


def test_reshapes(ops):
    x = randn(3, 4)
    assert_close(ops.views(x, tensor([2, 6])), (x.view(6, 2), x.view(2, 6), x.view(6, 2)))
    assert ops.views(randn(0, 4), tensor([5, 0]))[1].shape == (5, 0)
    assert "12 elements cannot take a shape that holds 14" in refusal(ops.views, x, tensor([2, 7]))
    assert "a size is -2, but must be from 0 to" in refusal(ops.views, x, tensor([-2, -6]))
    assert refusal(ops.views, randn(0, 4), tensor([2**32, 2**32]))
    assert "sizes 9 and 8 must be equal" in refusal(ops.views, randn(3, 3), tensor([1, 9]))
    assert_close(ops.fixed(x[:, 0]), x[:, 0])
    assert "tensor.cast: sizes 3 and 4 must be equal" in refusal(ops.fixed, x[0])


def test_concat(ops):
    for a, b in (randn(2, 3), randn(2, 20)), (randn(2, 0), randn(2, 1)):
        assert_close(ops.join(a, b), torch.cat([a, b, a], 1))
    assert "sizes 2 and 3 must be equal" in refusal(ops.join, randn(2, 3), randn(3, 3))


def test_a_pad_runs_its_body_only_for_the_new_elements(ops):
    x = randn(1, 5)
    for low in 0, 4, -2:
        plain = nn.functional.pad(x, (low, 1), value=0.5)
        mirrored = nn.functional.pad(x, (low, 0), mode="reflect")
        assert_close(ops.pads(x[0], tensor(low)), (plain[0], mirrored[0]))
    assert "out of bounds for axis 0" in refusal(ops.pads, x[0], tensor(5))
    assert "a size is -1" in refusal(ops.pads, x[0], tensor(-7))


def test_slices_at_run_time(ops):
    x = randn(40)
    for offset, size, stride in (0, 40, 1), (3, 5, 9), (39, 1, 2**40), (40, 0, 1):
        part, y = slice(offset, offset + size * stride, stride), x.clone()
        y[part] *= -1
        assert_close(ops.slices(x, tensor([offset, size, stride])), (x[part], y))
    for offset, size, stride in (-1, 2, 1), (4, 5, 9), (2**63 - 1, 2, 1), (0, 2**24 + 1, 2**40):
        message = refusal(ops.slices, x, tensor([offset, size, stride]))
        assert f"a slice of {size} elements from {offset} on is out of bounds for axis 0" in message


def test_a_cache_takes_rows_at_run_time(ops):
    rows = randn(6, 32)
    for at, row in enumerate(rows):
        assert "is out of bounds" in refusal(ops.append, row + 1, tensor(6))
        assert_close(ops.append(row, tensor(at)), rows[: at + 1])


def test_single_elements(ops):
    x = tensor([5.0, 6.0, 7.0])
    expected = tensor([5.0, 6.0, 1.0]), tensor([[5.0, 1.0], [7.0, 7.0]]), tensor([7.0, 7.0])
    assert_close(ops.elements(x, tensor(2)), expected)
    assert "out of bounds for axis 0, whose size is 3" in refusal(ops.elements, x, tensor(3))
    message = refusal(ops.elements, x[:0], tensor(0))
    assert "a slice that reaches to 1 is out of bounds for axis 0, whose size is 0" in message


def test_gather(ops):
    x, at = randn(4, 5, 3), tensor([[3, 0], [1, 2], [1, 1]], dtype=torch.int32)
    y = x[at[:, 0], :, at[:, 1]]
    assert_close(ops.gather(x, at), (y, y.view(3, 1, 5, 1)))
    assert "out of bounds for an axis of size 3" in refusal(ops.gather, x, at.flip(1))


def test_affine_ops_in_a_body(ops):
    for n in 0, 1, 21:
        x, i, j = randn(n), torch.arange((n + 1) // 2)[:, None], torch.arange(n)
        assert_close(ops.generate(x), x[(i * 2 + (j - 1) // 3 + j % 2).clamp(0, n - 1)])


def test_a_branch_that_is_not_taken_fails_no_check(ops):
    table = tensor([5, 6, 7, 8], dtype=torch.int32)
    assert ops.branches(table, table.new_tensor([3, -100, -80, 0])).tolist() == [8, -100, 5, 5]
    assert "out of bounds" in refusal(ops.branches, table, table.new_tensor([-100, 4]))


def test_arith_and_math_on_tensors(ops):
    a, b = randn(2, 19)
    assert_close(ops.arithmetic(a, b, tensor(True)), (a.exp().minimum(b), a.exp() < b))
    assert_close(ops.arithmetic(a, b, tensor(False))[0], a)
    assert "sizes 19 and 1 must be equal" in refusal(ops.arithmetic, a, b[:1], tensor(True))


def test_softmax(ops):
    x = randn(5, 700) * 3 + 100
    x[0, 0], x[1, 1] = -inf, nan
    assert_close(ops.softmax(x), (x.softmax(0), x.bfloat16().softmax(1)))


def test_a_nan_reaches_attention_whose_peak_skips_it(ops):
    q, k, v = randn(3, 20, 4)
    bias = torch.zeros(20, 20)
    bias[0, 5], bias[1], bias[2], bias[3, 1:], bias[4, 0] = nan, nan, -inf, -inf, inf
    assert_close(ops.attention(q, k.T, v, bias), (q @ k.T + bias).softmax(1) @ v)
    assert [row.kind for row in ops.profile(q, k.T, v, bias, method="attention").rows] == [
        "attention"
    ]


def test_pack_and_unpack(ops):
    x = randn(5, 7)
    tiles = nn.functional.pad(x, (0, 1, 0, 1), value=9).view(3, 2, 2, 4).permute(2, 0, 3, 1)
    assert_close(ops.pack(x, torch.zeros(2, 3, 4, 2)), (tiles, x))
    assert "7 elements do not fit 2 tiles of 3" in refusal(ops.pack, x, torch.zeros(2, 3, 3, 2))


def reduce_in_order(x, first):
    ordered, number, best, place = first, first, first, torch.full(first.shape, -1)
    for j, column in enumerate(x.T):
        ordered, number = ordered - column, number.fmax(column)
        best, place = best.maximum(column), place.masked_fill(column > best, j)
    return ordered, number, best, place


def test_reductions_give_what_their_loops_would(ops):
    x, first = torch.randint(9, (6, 50)).float(), tensor([0, 0, 0, 8, nan, -inf])
    x[1, 3] = x[2, 0] = nan
    x[1, 4], x[5] = 20, -inf
    for columns in 50, 1, 0:
        assert_close(ops.reductions(x[:, :columns], first), reduce_in_order(x[:, :columns], first))


def test_reductions_of_bits(ops):
    x = tensor([3, -2, 100], dtype=torch.int8)
    assert [y.item() for y in ops.bits(x, x.new_tensor(9))] == [3 ^ -2 ^ 100 ^ 9, -2, 3]
    assert [y.item() for y in ops.bits(x[:0], x.new_tensor(-9))] == [-9, -9, -9]


def test_arithmetic_on_sizes(ops):
    assert ops.sizes(randn(3, 4), tensor(1)).tolist() == [4, 2, 13, 4, 1]
    assert "it must be {wide}" in refusal(ops.sizes, randn(3, 3), tensor(1))
    assert "the axis must be below 2" in refusal(ops.sizes, randn(3, 4), tensor(2))
    assert "integer division by zero" in refusal(ops.sizes, randn(0, 4), tensor(1))


def test_points_may_share_an_element_of_the_result(ops):
    x, first = randn(4, 3), randn(10)
    places = torch.arange(4)[:, None] * 2 + torch.arange(3)
    assert_close(ops.overlap(x, first), first.index_add(0, places.flatten(), x.flatten()))
    assert "go beyond axis 0 of operand 1" in refusal(ops.overlap, x, first[:8])


def test_control_flow_around_tensors(ops):
    for n in 0, 3, 10:
        x = randn(n)
        assert_close(ops.tiled(x), x * x)
    x = randn(7)
    assert_close(ops.grow(x[:2], x), x[:2].repeat(4))
    assert_close(ops.grow(x, x), x * 2)
    assert "sizes 7 and 2 must be equal" in refusal(ops.grow, x, x[:2])


def export(module, args, axes):
    fx = pytest.importorskip("torch_mlir.fx", reason="torch-mlir is not installed")
    program = torch.export.export(module.eval(), args, dynamic_shapes=axes)
    return str(fx.export_and_import(program, output_type="linalg-on-tensors"))


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.project, self.join = nn.Linear(32, 96), nn.Linear(32, 32)

    def forward(self, x, mask):
        heads = self.project(x).unflatten(2, (3, 2, 16)).permute(2, 0, 3, 1, 4)
        with nn.attention.sdpa_kernel(nn.attention.SDPBackend.MATH):
            mixed = nn.functional.scaled_dot_product_attention(*heads, mask)
        return self.join(mixed.transpose(1, 2).flatten(2))


def test_attention_of_any_length_gets_its_kernel(tmp_path):
    module, n = Attention(), torch.export.Dim("n")
    text = export(module, (randn(2, 5, 32), randn(5, 5)), ({1: n}, {0: n, 1: n}))
    tasks = run_tool("ingle-opt", "--ingle-to-tasks", text=text)
    assert "tm_tensor" not in text and "or_zero : tensor<2x?x2x16xf32>" in tasks
    # No compute scales the queries or the keys, or moves the heads.
    assert not re.search(r"te\.compute .* : tensor<[^>]*\?[^>]*x16xf32>", tasks)
    model = compile_text(text, tmp_path)
    for length in 70, 3:
        x, mask = randn(2, length, 32), torch.full((length, length), -inf).triu()
        assert_close(model.main(x, mask), module(x, mask).detach())


def test_convolutions_of_any_size_get_their_kernels(tmp_path):
    layers = nn.Conv2d(3, 64, 3, 2, 1), nn.MaxPool2d(3, 2, 1), nn.Conv2d(64, 64, 3, padding=1)
    module, axes = nn.Sequential(*layers), dict.fromkeys([0, 2, 3], torch.export.Dim.AUTO)
    text = export(module, (randn(2, 3, 32, 32),), (axes,))
    tasks = run_tool("ingle-opt", "--ingle-to-tasks=target=x86-64-v4", text=text)
    assert "te.choose" in tasks and "scf.for" not in tasks
    x = randn(3, 3, 21, 34)
    assert_close(compile_text(text, tmp_path).main(x), module(x).detach())

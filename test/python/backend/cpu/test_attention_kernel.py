"""The CPU's kernels for attention, against eager and against the op's expansion into computes."""

import functools
import math

import pytest
import torch
from conftest import as_module, assert_close, compile_text, find_largest_workspace, run_tool
from torch.export import Dim
from torch.nn.functional import scaled_dot_product_attention as attend

import ingle

LOWEST = torch.finfo(torch.float32).min


def draw(queries, keys, depth=20, columns=9, heads=(4, 2), dtype=torch.float32):
    shapes = (heads[0], queries, depth), (heads[1], keys, depth), (heads[1], keys, columns)
    return tuple(torch.randn(2, *shape, dtype=dtype) for shape in shapes)


def draw_window(queries, keys):
    """Each query sees a run of keys with gaps, but for the first, which sees none."""
    first = torch.randint(keys, (2, 1, 1, 1)) // 2 + torch.arange(queries)[:, None]
    distance = torch.arange(keys) - first
    shown = (distance >= 0) & (distance < keys // 2) & (torch.rand(distance.shape) < 0.8)
    shown[0, :, 0] = False
    return shown


def masked(query, key, value, mask):
    return attend(query, key, value, mask, enable_gqa=True)


def causal(query, key, value):
    return attend(query, key, value, is_causal=True, enable_gqa=True)


def written_out(query, key, value, shown):
    """As transformers has it, with a soft cap."""
    repeats = query.shape[1] // key.shape[1]
    key, value = (x[:, :, None].expand(-1, -1, repeats, -1, -1).flatten(1, 2) for x in (key, value))
    scores = 5 * torch.tanh(query @ key.mT * 0.1)
    scores = scores + torch.where(shown, 0, torch.finfo(query.dtype).min).to(query.dtype)
    weights = scores.softmax(-1, dtype=torch.float32).to(query.dtype)
    return (weights @ value).transpose(1, 2).flatten(2)


def count_kernels(text):
    return run_tool("ingle-opt", "--ingle-to-tasks", text=text).count("= te.attention")


def combine(cases):
    """A function that runs each case on its own arguments, and those."""

    def run_all(*args):
        rest = iter(args)
        return [function(*(next(rest) for _ in own)) for function, *own in cases]

    return run_all, tuple(x for _, *own in cases for x in own)


@functools.cache
def import_each_form():
    run_all, args = combine(
        [
            (causal, *draw(301, 290)),
            (masked, *draw(37, 410), draw_window(37, 410)),
            (masked, *draw(2, 700), draw_window(2, 700)),
            (written_out, *draw(19, 70, dtype=torch.bfloat16), draw_window(19, 70)),
            (masked, *draw(1, 5, 3, 1, (12, 1), torch.float64), torch.randn(12, 1, 5).double()),
        ]
    )
    return ingle.to_mlir(as_module(run_all), args), args, run_all(*args)


@pytest.mark.parametrize("target", ["x86-64", "x86-64-v3", "x86-64-v4", "aarch64"])
def test_each_form_on_each_width_of_vector(runner, tmp_path, target):
    text, args, expected = import_each_form()
    assert count_kernels(text) == len(expected)
    (answer,) = runner.run(text, target, tmp_path, [("forward", args)])
    assert_close(answer.outputs, expected)


@pytest.mark.parametrize("function", [masked, written_out])
def test_any_sizes_on_any_threads(tmp_path, function):
    batch, queries, keys = Dim("batch"), Dim("queries"), Dim("keys")
    shapes = [{0: batch, 2: queries}, {0: batch, 2: keys}, {0: batch, 2: keys}]
    shapes.append({0: batch, 2: queries, 3: keys})
    model = ingle.compile(
        as_module(function), (*draw(5, 7), draw_window(5, 7)), dynamic_shapes=(tuple(shapes),)
    )
    model.save(tmp_path)
    alone, many = (ingle.load(tmp_path, threads=threads) for threads in (1, 5))
    for sizes in [(1, 1), (1, 3000), (4, 513), (5, 64), (45, 1), (290, 401)]:
        args = *draw(*sizes), draw_window(*sizes)
        for own in (args, [x[1:] for x in args]):
            assert_close(alone(*own), function(*own))
            assert torch.equal(alone(*own), many(*own))


@pytest.mark.parametrize("queries", [2, 20])
def test_special_values(queries):
    def plain(query, key, value, bias):
        return (query @ key.mT + bias).softmax(-1) @ value

    def run_both(*args):
        return masked(*args), plain(*args)

    query, key, value = draw(queries, 300, heads=(4, 4))
    bias = torch.randn(2, 4, queries, 300).masked_fill(torch.arange(300) >= 200, -math.inf)
    bias[0, 0, 0], bias[0, 0, 1] = -math.inf, LOWEST
    bias[0, 1, 0, 250], bias[0, 1, 1, 280] = math.nan, math.inf
    bias[0, 2, 0, :150], bias[0, 2, 1] = -math.inf, bias[0, 2, 1] - 3000
    query[0, 3, 0, 1], query[0, 3, 1] = math.nan, query[0, 3, 1] * 100
    key[1, 0, 5, 5], value[1, 1, 199, 0], value[1, 2, 0, 1] = math.nan, math.nan, math.inf
    args = query, key, value, bias
    model = ingle.compile(as_module(run_both), args)
    assert_close(model(*args), run_both(*args), 1e-4)


def test_what_is_written_out_is_one_op_unless_its_parts_are_needed():
    def by_einsum(x):
        query, key, value = x.unflatten(1, (3, 2, -1)).unbind(1)
        weights = torch.einsum("bhdi,bhdj->bhij", query, key).softmax(-1)
        return torch.einsum("bhij,bhdj->bhdi", weights, value)

    def in_batches(x, hidden):
        scores = torch.bmm(x, x.mT).view(2, 3, 12, 12).masked_fill(hidden, -1e9) / 3
        return torch.bmm(scores.view(6, 12, 12).softmax(-1), x)

    def with_weights(x):
        weights = (x @ x.mT).softmax(-1)
        return weights @ x, weights

    def along_queries(x):
        return (x @ x.mT).softmax(-2) @ x

    x = torch.randn(6, 12, 18)
    run_all, args = combine(
        [
            (by_einsum, x),
            (in_batches, x, torch.rand(2, 1, 12, 12) < 0.5),
            (with_weights, x * 0.1),
            (along_queries, x * 0.2),
        ]
    )
    assert count_kernels(ingle.to_mlir(as_module(run_all), args)) == 2
    assert_close(ingle.compile(as_module(run_all), args)(*args), run_all(*args))


def test_a_mask_counts_again_where_an_earlier_one_hides_the_rest():
    def around(step):
        def function(query, key, value, hidden, other):
            scores = step((query @ key.mT).masked_fill(hidden, LOWEST), other)
            return scores.masked_fill(~hidden, LOWEST).softmax(-1) @ value

        return function

    args = *draw(3, 70, 4, 4, (1, 1)), torch.arange(70) < 30
    run_all, args = combine(
        [
            (around(torch.sub), *args, torch.randn(70)),
            (around(torch.mul), *args, torch.full((2, 1, 1, 1), 2.0)),
            (around(torch.minimum), *args, torch.randn(70)),
        ]
    )
    assert_close(ingle.compile(as_module(run_all), args)(*args), run_all(*args))


def test_a_cast_that_is_coarser_than_the_products_is_kept():
    def of_weights(x):
        return (x @ x.mT).softmax(-1).bfloat16().float() @ x

    def of_scores(x):
        return (x @ x.mT).bfloat16().float().softmax(-1) @ x

    # The products are exact, so no rounding tips a cast.
    x = torch.randint(-16, 17, (6, 4)) / 16
    run_all, args = combine([(of_weights, x), (of_scores, x)])
    assert count_kernels(ingle.to_mlir(as_module(run_all), args)) == 1
    assert_close(ingle.compile(as_module(run_all), args)(*args), run_all(*args))


WINDOW = """
func.func @forward(%x: tensor<{n}x2x24xf32>, %kv: tensor<400x24xf32>, %bounds: tensor<2x{n}xi64>)
    -> tensor<{n}x2x24xf32> {{
  %y = te.attention (%i < {n}, %h < 2, %e < 24, %j < 400, %d < 24) query_axis 0
      product(%p: f32) or_zero : tensor<{n}x2x24xf32> {{
    %query = te.load %x[%i, %h, %d] : tensor<{n}x2x24xf32>
    %key = te.load %kv[%j, %d] : tensor<400x24xf32>
    %value = te.load %kv[399 - %j, 23 - %e] : tensor<400x24xf32>
    %first = te.load %bounds[0, %i] : tensor<2x{n}xi64>
    %end = te.load %bounds[1, %i] : tensor<2x{n}xi64>
    te.attend %query, %key, %value, %p from %first to %end : f32
  }}
  return %y : tensor<{n}x2x24xf32>
}}
"""


@pytest.mark.parametrize("queries", [3, 50])
def test_any_bounds_equal_the_expansion(tmp_path, queries):
    text = WINDOW.format(n=queries)
    expanded = run_tool("ingle-opt", "--te-expand-attention=all", text=text)
    assert "te.attention" not in expanded
    kernel, oracle = compile_text(text, tmp_path / "a"), compile_text(expanded, tmp_path / "b")
    for _ in range(5):
        bounds = torch.randint(-100, 500, (2, queries))
        bounds[:, 0] = torch.tensor([-(2**62), 2**62])
        args = torch.randn(queries, 2, 24), torch.randn(400, 24), bounds
        assert_close(kernel(*args), oracle(*args))


def test_the_workspace_does_not_grow_with_the_square(tmp_path):
    def both(query, key, value):
        return causal(query, key, value) + (query @ key.mT).softmax(-1) @ value

    args = tuple(torch.empty(1, 12, 32768, 64, device="meta") for _ in range(3))
    compile_text(ingle.to_mlir(as_module(both), args), tmp_path)
    assert find_largest_workspace(tmp_path) < sum(x.nbytes for x in args)

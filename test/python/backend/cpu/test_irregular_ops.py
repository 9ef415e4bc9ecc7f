"""Sorts, scans, scatters and segments choose their loops by size, so each meets many sizes."""

import functools
import itertools
from math import inf, nan

import pytest
import torch
import torch.nn.functional as F
from conftest import CPU_TARGETS, as_module, assert_close
from torch.utils._pytree import tree_leaves

import ingle

FREE = torch.export.Dim.DYNAMIC


def draw_keys(dtype, *shape):
    """Rows that differ in their ties, their range and their order."""
    if dtype.is_floating_point:
        wide = torch.randn(shape, dtype=torch.float64)
        special = torch.tensor([nan, inf, -inf, 0.0, -0.0, 1e-40, -nan], dtype=torch.float64)
        mixed = wide.where(torch.rand(shape) < 0.9, special[torch.randint(7, shape)])
    else:
        ends = torch.iinfo(dtype)
        wide = torch.randint(ends.min, ends.max, shape)
        special = torch.tensor([ends.min, ends.max, 0])
        mixed = wide.where(torch.rand(shape) < 0.9, special[torch.randint(3, shape)])
    few = torch.randint(-3, 4, shape)
    return [x.to(dtype) for x in (mixed, wide, few, few * 0, wide.sort().values)]


def assert_same_bits(actual, expected):
    for got, wanted in zip(tree_leaves(actual), tree_leaves(expected), strict=True):
        assert_close(got, wanted, 0)
        if got.is_floating_point():
            assert torch.equal(got[got == 0].signbit(), wanted[wanted == 0].signbit())


def order(x, k):
    return *x.sort(stable=True), *x.topk(k), *x.kthvalue(k), *x.median(1)


def order_in_eager(x, k):
    """Eager leaves open which of equal values it gives. Ingle's order is stable."""
    rising, falling = x.sort(stable=True), x.sort(stable=True, descending=True)
    return (
        *rising,
        *(part[:, :k] for part in falling),
        *(part[:, k - 1] for part in rising),
        *x.median(1),
    )


# Rows, their length and k: on each side of each choice in Sort.cpp, on one target or another.
SORTS = [(3, 2, 2), (700, 9, 3), (5, 33, 2), (5, 129, 7), (3, 385, 192), (3, 1000, 999)]
SORTS += [(2, 1000, 7), (2, 5000, 900), (2, 64512, 3000), (2, 64513, 3000), (2, 70001, 70000)]


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64])
def test_sorts_of_sizes_that_vary(dtype):
    module = as_module(lambda x, k: order(x, k.shape[0]))
    args = (torch.ones(3, 9, dtype=dtype), torch.ones(4))
    model = ingle.compile(module, args, dynamic_shapes=([[FREE, FREE], [FREE]],))
    for rows, length, k in [*SORTS, (1, 40000, 20000)]:
        for x in draw_keys(dtype, rows, length):
            assert_same_bits(model(x, torch.ones(k)), order_in_eager(x, k))


def test_sorts_of_fixed_sizes():
    dtypes = [torch.bfloat16, torch.float64, torch.int32, torch.float16, torch.int8, torch.float32]
    cases = list(zip(itertools.cycle(dtypes), [(1, 1, 1), *SORTS[1:7], (1, 40000, 20000)]))
    ks = [k for _, (_, _, k) in cases]
    inputs = list(zip(*(draw_keys(dtype, *size[:2]) for dtype, size in cases), strict=True))
    model = ingle.compile(as_module(lambda *xs: list(map(order, xs, ks))), inputs[0])
    for xs in inputs:
        assert_same_bits(model(*xs), list(map(order_in_eager, xs, ks)))


def scans(x, dim):
    whole = (x * 3).long()
    totals = [x.cumsum(dim), x.double().cumsum(dim), x.bfloat16().cumsum(dim), whole.cumsum(dim)]
    return *totals, (1 + x / 100).cumprod(dim), x.logcumsumexp(dim), *whole.cummax(dim)


def test_scans_of_sizes_that_vary():
    module = as_module(lambda x, row: (scans(x, 1), x.cumsum(2), x.cumprod(2), scans(row, 0)))
    args = (torch.randn(2, 3, 4), torch.randn(5))
    model = ingle.compile(module, args, dynamic_shapes=([[FREE] * 3, [FREE]],))
    for shape, length in [((2, 2, 2), 2), ((3, 70, 301), 65536), ((7, 5, 1031), 200003)]:
        args = (torch.randn(shape), torch.randn(length))
        assert_close(model(*args), module(*args))


def test_a_scan_that_meets_nan_or_infinity():
    module = as_module(lambda x: [(*t.cummin(1), t.cumsum(1), t.cumprod(1)) for t in (x, x.t())])
    x = torch.randn(7, 45)
    x[1, 20], x[2, 9], x[2, 30], x[3, 2], x[3, 3:] = nan, inf, -inf, 0, 1e38
    assert_close(ingle.compile(module, (x,))(x), module(x))


def scatters(x, rows, each):
    """They have few elements for their points, so threads take copies."""
    start = x[:50] * 2
    return (
        start.index_add(0, rows, x),
        start.scatter_reduce(0, rows[:, None].expand_as(x), x, "amax", include_self=False),
        start.long().scatter_reduce(0, each, (x * 9).long(), "amin"),
        torch.bincount(each.flatten()),
        x.t().scatter(1, each.t(), x.t() + 1),
        (x > 1).nonzero(),
        x[x < 1],
    )


def test_scatters_of_sizes_that_vary():
    def run(x, each):
        flat = x.flatten()
        piled = flat.index_add(0, each.flatten(), flat)
        return piled, x.new_zeros(50).scatter_add(0, each.flatten(), flat), x.scatter(1, each, x)

    args = (torch.randn(3, 4), torch.randint(4, (3, 4)))
    model = ingle.compile(as_module(run), args, dynamic_shapes=([[FREE, FREE]] * 2,))
    for shape in [(2, 2), (301, 1001)]:
        args = (torch.randn(shape), torch.randint(min(shape[1], 50), shape))
        assert_close(model(*args), run(*args))


def bags(weight, indices, offsets, factors):
    return [
        F.embedding_bag(indices, weight, offsets, mode=mode, padding_idx=padding, **options)
        for padding in (None, 3)
        for mode, options in [("sum", {"per_sample_weights": factors}), ("mean", {}), ("max", {})]
    ]


def draw_bags(rows, width, count):
    weight, indices = torch.randn(rows, width), torch.randint(rows, (count,))
    weight[5, 0], indices[::3], indices[::7] = nan, 3, 5
    offsets = torch.randint(count + 1, (count // 4,)).sort().values
    return weight, indices, offsets - offsets[0], torch.randn(count)


def test_bags_of_sizes_that_vary():
    def run(wide, weight, indices, offsets, factors):
        return F.embedding_bag(indices, wide, offsets), bags(weight, indices, offsets, factors)

    shapes = ([[None, FREE], None, [FREE], [FREE], [FREE]],)
    args = (torch.randn(9, 4), *draw_bags(9, 5, 20))
    model = ingle.compile(as_module(run), args, dynamic_shapes=shapes)
    for width, count in [(2, 8), (37, 3000)]:
        args = (torch.randn(9, width), *draw_bags(9, 5, count))
        assert_close(model(*args), run(*args))


def test_threads_do_not_change_results():
    x = torch.randn(10007, 24)
    args = (x, torch.randint(50, (10007,)), torch.randint(50, x.shape), *draw_bags(9000, 70, 999))
    module = as_module(
        lambda x, rows, each, *rest: (
            scatters(x, rows, each),
            scans(x.flatten(), 0),
            scans(x.view(-1, 4, 6), 0),
            bags(*rest),
        )
    )
    model = ingle.compile(module, args, threads=3)
    assert_close(model(*args), module(*args))
    assert_same_bits(model.fork(threads=1)(*args), model(*args))


@functools.cache
def import_all_kinds():
    def run(x, long, weight, indices, offsets, factors):
        orders = (
            *order(x, 20),
            *x[:, :21].long().sort(stable=True),
            *x.topk(2),
            *x[:, :45].topk(3),
            *long.median(0),
        )
        totals = (x.cumsum(0), x.cumsum(1), *x.cummax(1), long.cumsum(0), (x > 1).nonzero())
        return *orders, *totals, F.embedding_bag(indices, weight, offsets, mode="sum")

    args = (torch.randn(3, 701), torch.randn(70001), *draw_bags(9000, 70, 99))
    return ingle.to_mlir(as_module(run), args), args, run(*args)


@pytest.mark.parametrize("target", CPU_TARGETS)
def test_each_target(runner, tmp_path, target):
    text, args, expected = import_all_kinds()
    (answer,) = runner.run(text, target, tmp_path, [("forward", args)])
    assert_close(answer.outputs, expected)

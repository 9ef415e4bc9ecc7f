"""Tensors whose shape is known only at run time, from hand-written tensor expressions."""

import numpy as np
import pytest
from conftest import compile_text

import ingle

GROW = """
func.func @forward(%x: tensor<2x3xf32>, %count: tensor<i64>)
    -> (tensor<2x?xf32>, tensor<2x?xf32>, tensor<2xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %zero = arith.constant 0.0 : f32
  %n64 = te.load %count[] : tensor<i64>
  %n = arith.index_cast %n64 : i64 to index
  %empty = te.compute (%i, %j) [%c0] : tensor<2x?xf32> { te.yield %zero : f32 }
  // The second tensor is the first one of the iteration before.
  %r:2 = scf.for %step = %c0 to %n step %c1 iter_args(%now = %empty, %before = %empty)
      -> (tensor<2x?xf32>, tensor<2x?xf32>) {
    %old = tensor.dim %now, %c1 : tensor<2x?xf32>
    %new = arith.addi %old, %c3 : index
    %longer = te.compute (%i, %j) [%new] : tensor<2x?xf32> {
      %a = te.load %now[%i, %j] else %zero : tensor<2x?xf32>
      %b = te.load %x[%i, %j - %old] else %zero : tensor<2x3xf32>
      %twice = arith.addf %a, %a : f32
      %v = arith.addf %twice, %b : f32
      te.yield %v : f32
    }
    scf.yield %longer, %now : tensor<2x?xf32>, tensor<2x?xf32>
  }
  %length = tensor.dim %r#0, %c1 : tensor<2x?xf32>
  %sums = te.compute (%i) : tensor<2xf32> {
    %sum = te.reduce add (%k < %length) : f32 {
      %v = te.load %r#0[%i, %k] : tensor<2x?xf32>
      te.yield %v : f32
    }
    te.yield %sum : f32
  }
  return %r#0, %r#1, %sums : tensor<2x?xf32>, tensor<2x?xf32>, tensor<2xf32>
}

func.func @fill(%count: tensor<i64>) -> tensor<?x4xi64> {
  %n64 = te.load %count[] : tensor<i64>
  %n = arith.index_cast %n64 : i64 to index
  %y = te.compute (%i, %j) [%n] : tensor<?x4xi64> { te.yield %n64 : i64 }
  return %y : tensor<?x4xi64>
}
"""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return compile_text(GROW, tmp_path_factory.mktemp("dynamic"))


@pytest.mark.parametrize("count", [0, 1, 2, 9])
def test_loop_grows_a_tensor(model, count):
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    now = before = x[:, :0]
    for _ in range(count):
        now, before = np.concatenate([2 * now, x], axis=1), now
    for got, wanted in zip(model(x, np.array(count)), (now, before, now.sum(1)), strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)


@pytest.mark.parametrize(("count", "cause"), [(-1, "negative"), (2**62, "too large")])
def test_impossible_size_is_an_error(model, count, cause):
    with pytest.raises(ingle.Error, match=cause):
        model.fill(np.array(count))
    np.testing.assert_array_equal(model.fill(np.array(2)), np.full((2, 4), 2))


WRAP = """
func.func @forward(%x: tensor<?xf32>, %w: tensor<16x16xf32>) -> (tensor<40xf32>, tensor<9x16xf32>) {
  %c0 = arith.constant 0 : index
  %pad = arith.constant 7.0 : f32
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %y = te.compute (%i) : tensor<40xf32> {
    %v = te.load %x[(%i * 100000000) mod symbol(%n)] else %pad : tensor<?xf32>
    te.yield %v : f32
  }
  %z = te.compute (%i, %j) : tensor<9x16xf32> {
    %sum = te.reduce add (%k < 16) : f32 {
      %a = te.load %x[(%i * 100000000 + %k) mod symbol(%n)] else %pad : tensor<?xf32>
      %b = te.load %w[%k, %j] : tensor<16x16xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y, %z : tensor<40xf32>, tensor<9x16xf32>
}
"""


def test_a_remainder_is_not_within_an_empty_axis(tmp_path):
    model, w = compile_text(WRAP, tmp_path), np.eye(16, dtype=np.float32)
    y, z = model(np.arange(3, dtype=np.float32), w)
    np.testing.assert_array_equal(y, np.arange(40) % 3)
    np.testing.assert_array_equal(z, (np.arange(9)[:, None] + np.arange(16)) % 3)
    assert all((result == 7).all() for result in model(np.empty(0, np.float32), w))

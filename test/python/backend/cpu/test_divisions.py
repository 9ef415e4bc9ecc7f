"""A kernel divides by a value that its loops do not change through a reciprocal."""

import numpy as np
from conftest import compile_text

DIVIDE = """
func.func @forward(%x: tensor<40xi64>, %by: tensor<i64>) -> tensor<40xi64> {
  %d = te.load %by[] : tensor<i64>
  %empty = te.compute (%i) : tensor<40xi64> {
    %zero = arith.constant 0 : i64
    te.yield %zero : i64
  }
  %first = arith.constant 0 : index
  %step = arith.constant 1 : index
  %end = arith.constant 40 : index
  %all = scf.for %k = %first to %end step %step iter_args(%done = %empty) -> tensor<40xi64> {
    %n = te.load %x[%k] : tensor<40xi64>
    %q = arith.OP %n, %d : i64
    %next = te.compute (%i) : tensor<40xi64> {
      %here = arith.cmpi eq, %i, %k : index
      %old = te.load %done[%i] : tensor<40xi64>
      %new = arith.select %here, %q, %old : i64
      te.yield %new : i64
    }
    scf.yield %next : tensor<40xi64>
  }
  return %all : tensor<40xi64>
}
"""


def test_quotients_and_remainders_are_exact(tmp_path):
    generator = np.random.default_rng(0)
    for op, divide in ("divui", np.floor_divide), ("remui", np.remainder):
        model = compile_text(DIVIDE.replace("OP", op), tmp_path / op)
        for divisor in (1, 2, 3, 7, 56, 2**32 - 1, 2**32, 2**40 + 1, 2**63, 2**63 + 1, 2**64 - 1):
            x = generator.integers(2**64, size=40, dtype=np.uint64) >> np.arange(
                40, dtype=np.uint64
            )
            last = (2**64 - 1) // divisor * divisor
            x[:6] = 0, divisor - 1, divisor, last - 1, last, 2**64 - 1
            by = np.array(divisor, np.uint64)
            result = model(x.view(np.int64), by.view(np.int64))
            np.testing.assert_array_equal(result.view(np.uint64), divide(x, by))

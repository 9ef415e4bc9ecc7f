//===- Elimination.h - LU, Cholesky and triangular solves -------*- C++ -*-===//
//
// A tensor here is a batch of matrices, which are its last two axes. These
// functions trust their caller: shapes and dtypes must fit.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_CONVERSION_TORCHTOTE_OPS_ELIMINATION_H
#define INGLE_CONVERSION_TORCHTOTE_OPS_ELIMINATION_H

#include "ingle/Conversion/TorchToTE/Lowering.h"

namespace ingle::lowering {

/// All but the last `own` extents.
inline Sizes getBatchOf(Tensor x, size_t own = 2) {
  Sizes shape = x.extents();
  shape.pop_back_n(own);
  return shape;
}

inline Sizes extendShape(Sizes batch, const Sizes &own) {
  batch.append(own);
  return batch;
}

Tensor transposeMatrices(Lowering &te, Tensor x);

/// The number of elements on a diagonal.
Size countDiagonal(Lowering &te, Tensor x);

/// LAPACK's `info`, as int32: for each matrix the place of the first element of
/// its diagonal that `isBad`, counted from 1, or else 0.
Tensor findOnDiagonal(Lowering &te, Tensor x,
                      function_ref<Scalar(Scalar)> isBad);

/// P A = L U, as LAPACK's getrf gives it.
struct LUFactors {
  /// U, and below it L without its diagonal of ones.
  Tensor matrix;
  /// The row that each step swapped with its own, as an int32 from 1.
  Tensor pivots;
};

LUFactors factorLU(Lowering &te, Tensor a);

/// For each of `count` rows, the row that the swaps of `pivots` bring there. If
/// they are `undone`, it is the row that they take it to.
Tensor followSwaps(Lowering &te, Tensor pivots, const Size &count, bool undone);

/// The U of A = U^T U, from the upper triangle of A, and LAPACK's `info`.
Tensors factorCholesky(Lowering &te, Tensor a);

/// A half of some square matrices. The other half is never used.
struct Triangle {
  Triangle transposed(Lowering &te) const {
    return {transposeMatrices(te, matrix), !isUpper, hasUnitDiagonal};
  }

  Tensor matrix;
  bool isUpper;
  bool hasUnitDiagonal = false;
};

/// The X of T X = B. The triangle's batch must broadcast to that of B.
Tensor solveTriangle(Lowering &te, const Triangle &triangle, Tensor b);

} // namespace ingle::lowering

#endif // INGLE_CONVERSION_TORCHTOTE_OPS_ELIMINATION_H

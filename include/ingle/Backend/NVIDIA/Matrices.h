//===- Matrices.h - Computes as products of matrices ------------*- C++ -*-===//

#ifndef INGLE_BACKEND_NVIDIA_MATRICES_H
#define INGLE_BACKEND_NVIDIA_MATRICES_H

#include "ingle/Dialect/TE/Analysis/Accesses.h"
#include "ingle/Dialect/TE/Analysis/Structure.h"

namespace ingle::te {

/// A float32 sum of products as a batch of matrix products. The rows of a
/// convolution are its places, and its terms are taps and channels.
struct MatrixProduct {
  static std::optional<MatrixProduct> match(ComputeOp compute);

  Size countRows() const { return getProduct(getExtents(rows)); }
  Size countColumns() const { return getProduct(getExtents(columns)); }
  Size countTerms() const { return getProduct(getExtents(reduce)); }

  /// Whether each run of so many columns multiplies the same rows, as it does
  /// within a group of a convolution.
  bool sharesRowsOver(int64_t width) const;

  /// What tensor cores would take the factors as, or null if they may not.
  mlir::Type getTensorCoreType() const;

  ComputeOp compute;
  ReduceOp reduce;
  /// The factor that has the rows, and the one that has the columns.
  LoadOp lhs, rhs;
  /// Together these are the compute's indices.
  mlir::ValueRange batch, rows, columns;
};

/// Scores, the peak of each row, the exponentials of the scores less that,
/// their total, and their product with values. Only the last is used outside,
/// and it may read its own row's total.
struct Attention {
  static constexpr size_t kStages = 5;

  static std::optional<Attention> match(llvm::ArrayRef<ComputeOp> stages);

  mlir::Type getTensorCoreType() const;

  MatrixProduct scores, mix;
  ComputeOp totals;
};

/// The most neighbours along `index`, up to `lanes`, that `load` finds side by
/// side at a multiple of their number, and all in bounds or all out.
int64_t countAlignedLanes(LoadOp load, mlir::Value index, int64_t lanes);

} // namespace ingle::te

#endif // INGLE_BACKEND_NVIDIA_MATRICES_H

//===- PickedMatrix.h - A matrix that data picks from a stack ---*- C++ -*-===//
//
// The product of a mixture of experts, where a router picks each row's matrix:
//
//   y[t, j, n] = sum over k of x[t, k] * w[expert[t, j], n, k]
//
// Here `t` and `j` are the pickers: the indices that the choice changes with.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_OPTIMIZE_PICKEDMATRIX_H
#define INGLE_LIB_OPTIMIZE_PICKEDMATRIX_H

#include "ingle/Dialect/TE/Analysis/Contraction.h"

namespace ingle::te {

/// A description of IR, which holds until the compute is changed.
struct PickedMatrix {
  /// Nothing unless data picks the same part of an operand for all terms, and
  /// that part has columns that the other operand lacks.
  static std::optional<PickedMatrix> find(const Contraction &product);

  /// Whether each choice serves so many rows that they fill register tiles, and
  /// repay the reading of the matrix.
  bool servesManyRows() const;

  ContractionOperand matrix, other;
  llvm::SmallVector<mlir::Value, 2> pickers;
  /// Estimates: the elements of one matrix, and the rows that a choice serves.
  double elements = 1, rowsPerChoice = 1;
};

} // namespace ingle::te

#endif // INGLE_LIB_OPTIMIZE_PICKEDMATRIX_H

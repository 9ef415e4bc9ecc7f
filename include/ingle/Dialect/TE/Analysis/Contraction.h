//===- Contraction.h - Sums of products, as matrix products -----*- C++ -*-===//
//
// A contraction is a compute whose main reduction multiplies two operands:
//
//   result[b, m, n] = epilogue( sum over k of lhs[b, m, k] * rhs[b, k, n] )
//
//          k             n               n
//      +-------+     +-------+       +-------+    b  batch: rhs changes with it
//    m |  lhs  |  k  |  rhs  |  =  m |result |    m  rows, which share rhs
//      +-------+     +-------+       +-------+    n  columns
//                                                 k  reduction
//
// Each letter stands for any number of indices, and subscripts are any affine
// function of them. So a convolution is a contraction: its rows are pixels, and
// its reduction runs over taps and channels.
//
// An operand need not be stored as it is multiplied. In full it is
//
//   scale[n, k / G] * (decode(stored[expert[b], n, k / 2]) - zero[n, k / G])
//
// where `decode` widens, converts, unpacks or looks up in a table, `expert` is
// an index that comes from data, and G terms form a group. A scale may also
// multiply the product, or the sum of one group:
//
//   sum over g of scale[n, g] * ( sum over j of lhs[m, g, j] * rhs[n, g, j] )
//
// This analysis is the only place that recognises these forms. It describes the
// body as it is written, and moves no multiplication, since that would change
// the rounding.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_DIALECT_TE_ANALYSIS_CONTRACTION_H
#define INGLE_DIALECT_TE_ANALYSIS_CONTRACTION_H

#include "ingle/Dialect/TE/Analysis/Accesses.h"

#include <array>
#include <optional>
#include <string>

namespace ingle::te {

/// A scale or a zero point: a load that groups of terms share.
struct GroupedLoad {
  LoadOp load;
  /// For each reduction index, how many neighbouring values of it read the same
  /// element, or 0 if all do.
  llvm::SmallVector<int64_t, 2> groupShape;
};

/// One of the two sides of a contraction's product.
struct ContractionOperand {
  /// Whether it is an affine load that is at most widened to a larger float, or
  /// converted to one from a signed integer.
  bool isPlain() const;
  /// If it is an affine load of integers that is only widened: their type,
  /// which is unsigned if the widening is. Otherwise null.
  mlir::Type getWidenedInteger() const;

  /// Reads the stored elements. With a table, those are the codes.
  LoadOp load;
  /// What the product takes.
  mlir::Value value;
  /// The ops from `load` to `value`, in order. A load among them reads a table.
  llvm::SmallVector<mlir::Operation *, 2> decoding;
  /// What multiplies it, in `decoding` or after the product.
  llvm::SmallVector<GroupedLoad, 0> scales;
  /// What else `decoding` reads, such as a zero point that it subtracts.
  llvm::SmallVector<GroupedLoad, 0> zeroPoints;
  /// The operands of its subscripts that come from data.
  llvm::SmallVector<mlir::Value, 1> dataIndices;
  /// The ops of the compute that work those out, in order.
  llvm::SmallVector<mlir::Operation *, 0> indexOps;
};

/// A description of IR, which holds until the compute is changed.
///
/// The roles of the indices follow the compute's layout: the columns start at
/// its last axis that is longer than 1. To make another index the column, a
/// pass reorders the axes.
struct Contraction {
  /// Matches the anchor of `compute`.
  static std::optional<Contraction> match(ComputeOp compute);
  /// Matches a reduction in a compute's own block. `reduce` may be null.
  static std::optional<Contraction> match(ReduceOp reduce);
  /// Why `compute` does not match, as a clause for a message, or "".
  static std::string explainMismatch(ComputeOp compute);

  /// Whether nothing scales or converts a product on its way to the sum.
  bool sumsBareProducts() const;
  /// Whether it is one sum over the product of two plain operands.
  bool isPlain() const;
  /// Whether it is plain, and multiplies single numbers in float32.
  bool isPlainFloat32() const;
  /// The same, except that data may pick an operand's matrix before the sum.
  bool isPlainFloat32OncePicked() const;
  /// The type that products are added up in. Sums of groups may have another.
  mlir::Type getAccumulatorType() const;

  /// The index that vectors run along, or null if the result is one element.
  mlir::Value getColumn() const {
    return columns.empty() ? nullptr : columns.front();
  }
  /// Those of `reduce`, and then those of `groupSum`.
  llvm::SmallVector<mlir::Value, 4> getReductionIndices() const;
  /// `lhs` and `rhs`, in the order that `product` takes them.
  std::array<const ContractionOperand *, 2> getOperandsAsWritten() const;
  /// The operand that does not have `load`. Null if neither has it.
  const ContractionOperand *getOperandOpposite(LoadOp load) const;

  Size countRows() const { return getProduct(getExtents(rows)); }
  Size countColumns() const { return getProduct(getExtents(columns)); }
  /// The products in one element of the result.
  Size countTerms() const;
  /// The products in the whole result. This is exact for static shapes.
  double estimateProducts() const;

  /// Whether each run of so many columns multiplies the same rows, as it does
  /// within a group of a convolution.
  bool sharesRowsOver(int64_t width) const;

  ComputeOp compute;
  ReduceOp reduce;
  /// The sum over one group, if `reduce` adds up such sums. Otherwise null.
  ReduceOp groupSum;
  /// Where the operands meet.
  mlir::Operation *product;
  /// `rhs` has the columns. If both do, it is the one that more rows share.
  ContractionOperand lhs, rhs;
  /// Together these are the compute's indices, in order.
  mlir::ValueRange batch, rows, columns;
};

/// Whether `reduce`, which may be null or lie anywhere, is a sum of products of
/// two operands. This is cheaper than `Contraction::match`.
bool isContraction(ReduceOp reduce);

} // namespace ingle::te

#endif // INGLE_DIALECT_TE_ANALYSIS_CONTRACTION_H

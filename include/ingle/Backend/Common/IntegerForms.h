//===- IntegerForms.h - Integers that follow from the indices ---*- C++ -*-===//
//
// Padding, joining and clamping are integer ops on a body's indices. Over a
// range of the indices in which each comparison has one outcome, such a value
// is an IndexExpr, which is called its form. Where `%j` is at least 3,
//
//   max(%j - 3, 0)    has the form    %j - 3
//
// so a load that takes it as a subscript is known to be contiguous.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_BACKEND_COMMON_INTEGERFORMS_H
#define INGLE_BACKEND_COMMON_INTEGERFORMS_H

#include "ingle/Dialect/TE/Analysis/IndexExpr.h"

namespace ingle::te {

/// Whether `expr` is at least 0, if that is the same over its whole range.
std::optional<bool> isNonNegative(const IndexExpr &expr);

/// Whether `subscript` is in bounds, if that is the same over its whole range.
std::optional<bool> isInRange(const IndexExpr &subscript, const Size &extent);

/// The forms of the values in one instance of a body. A bool is 0 or 1.
class IntegerForms {
public:
  using Indices = llvm::DenseMap<mlir::Value, IndexExpr>;
  /// Is told of an expression whose sign was needed, but varies.
  using Undecided = llvm::function_ref<void(const IndexExpr &)>;

  /// The form of an index, a constant, a size or a result that has been added.
  std::optional<IndexExpr> lookup(mlir::Value value,
                                  const Indices &indices) const;
  /// Works out the form of the result of `op`, if it has one, and keeps it.
  std::optional<IndexExpr> add(mlir::Operation &op, const Indices &indices,
                               Undecided onUndecided = nullptr);

private:
  llvm::DenseMap<mlir::Value, IndexExpr> forms;
};

} // namespace ingle::te

#endif // INGLE_BACKEND_COMMON_INTEGERFORMS_H

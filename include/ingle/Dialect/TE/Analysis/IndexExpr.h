//===- IndexExpr.h - Index arithmetic that knows its ranges -----*- C++ -*-===//
//
// Upstream's affine simplifier does not know that a loop index is below its
// extent, so it cannot see that a reshape of a reshape is contiguous, or that a
// vector never straddles two panels. Fusion and vectorisation rest on both.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_DIALECT_TE_ANALYSIS_INDEXEXPR_H
#define INGLE_DIALECT_TE_ANALYSIS_INDEXEXPR_H

#include "mlir/IR/AffineExpr.h"
#include "mlir/IR/Builders.h"
#include "llvm/ADT/SetVector.h"

#include <memory>
#include <optional>

namespace ingle::te {

/// The values from `min` to `max`, both included.
struct IndexRange {
  int64_t min;
  int64_t max;
};

/// A constant plus multiples of variables and of quotients, always simplified.
/// A remainder is kept as `x - c * (x floordiv c)`, so that the parts of an
/// index that was split add up to it again with no rule of their own.
class IndexExpr {
public:
  IndexExpr(int64_t constant = 0) : constant(constant) {}

  /// A value from 0 to `extent` - 1, or any value if the extent is dynamic.
  static IndexExpr variable(mlir::Value value, int64_t extent);
  static IndexExpr fromAffine(mlir::AffineExpr expr,
                              llvm::ArrayRef<IndexExpr> dims);

  IndexExpr operator+(const IndexExpr &other) const;
  IndexExpr operator-(const IndexExpr &other) const;
  IndexExpr operator*(int64_t factor) const;
  IndexExpr floorDiv(int64_t divisor) const;
  IndexExpr mod(int64_t divisor) const;
  /// Equal expressions have equal values; the converse does not always hold.
  bool operator==(const IndexExpr &other) const;

  /// Replaces the variables `from` by `to`, all at once.
  IndexExpr substitute(mlir::ValueRange from,
                       llvm::ArrayRef<IndexExpr> to) const;

  std::optional<int64_t> getConstant() const;
  /// Bounds on the value, if every variable has an extent.
  std::optional<IndexRange> getRange() const;
  bool isWithin(int64_t extent) const;
  /// The change for a step of `variable`, unless a quotient depends on it.
  std::optional<int64_t> getStride(mlir::Value variable) const;
  bool uses(mlir::Value variable) const { return getStride(variable) != 0; }
  llvm::SetVector<mlir::Value> getVariables() const;
  /// The number of terms, those inside quotients included.
  int64_t getSize() const;

  /// Gives each variable the dimension of its place in `dims`, which grows.
  mlir::AffineExpr toAffine(mlir::MLIRContext *context,
                            llvm::SetVector<mlir::Value> &dims) const;
  /// Emits the arithmetic, outer loops' terms first so that they can be
  /// hoisted. The result is a vector if any variable is.
  mlir::Value materialize(mlir::OpBuilder &builder, mlir::Location loc) const;

private:
  /// A multiple of `variable`, or of `dividend floordiv bound`.
  struct Term {
    int64_t coefficient;
    mlir::Value variable;
    std::shared_ptr<const IndexExpr> dividend;
    /// The variable's extent, or the divisor.
    int64_t bound;

    bool isLike(const Term &other) const;
  };
  struct Remainder;

  void add(const Term &term);
  int64_t getCoefficient(const Term &term) const;
  std::pair<IndexExpr, IndexExpr> splitMultiples(int64_t divisor) const;
  IndexExpr extractRemainders(llvm::SmallVectorImpl<Remainder> &found) const;

  llvm::SmallVector<Term, 3> terms;
  int64_t constant;
};

using IndexExprs = llvm::SmallVector<IndexExpr, 4>;

/// The row-major offset of `subscripts` in a tensor of this shape.
IndexExpr linearize(llvm::ArrayRef<IndexExpr> subscripts,
                    llvm::ArrayRef<int64_t> shape);
/// The subscripts of an offset that is within the shape.
IndexExprs delinearize(const IndexExpr &offset, llvm::ArrayRef<int64_t> shape);

} // namespace ingle::te

#endif // INGLE_DIALECT_TE_ANALYSIS_INDEXEXPR_H

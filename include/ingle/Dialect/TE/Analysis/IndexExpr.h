//===- IndexExpr.h - Index arithmetic that knows its ranges -----*- C++ -*-===//
//
// Upstream's affine simplifier does not know that a loop index is below its
// extent, so it cannot see that a reshape of a reshape is contiguous, or that a
// vector never straddles two panels. Fusion and vectorisation rest on both.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_DIALECT_TE_ANALYSIS_INDEXEXPR_H
#define INGLE_DIALECT_TE_ANALYSIS_INDEXEXPR_H

#include "ingle/Dialect/TE/Analysis/Size.h"

#include "llvm/ADT/SetVector.h"

#include <memory>
#include <optional>

namespace ingle::te {

/// The values from `min` to `max`, both included.
struct IndexRange {
  Size min;
  Size max;
};

/// Gives the value of a symbol, where that is not the symbol's own.
using SymbolValues = llvm::function_ref<mlir::Value(const Symbol &)>;

/// A size plus multiples of variables and of quotients, always simplified.
/// A remainder is kept as `x - c * (x floordiv c)`, so that the parts of an
/// index that was split add up to it again with no rule of their own.
class IndexExpr {
public:
  IndexExpr(int64_t constant = 0) : base(constant) {}
  IndexExpr(Size size) : base(std::move(size)) {}

  /// A value from 0 to `extent` - 1.
  static IndexExpr variable(mlir::Value value, const Size &extent);
  /// Any value.
  static IndexExpr unknown(mlir::Value value);
  static IndexExpr fromAffine(mlir::AffineExpr expr,
                              llvm::ArrayRef<IndexExpr> dims,
                              llvm::ArrayRef<Size> symbols = {});

  IndexExpr operator+(const IndexExpr &other) const;
  IndexExpr operator-(const IndexExpr &other) const;
  IndexExpr operator*(const Size &factor) const;
  /// A divisor of 0, as only empty tensors give, counts as 1.
  IndexExpr floorDiv(const Size &divisor) const;
  IndexExpr mod(const Size &divisor) const;
  /// Equal expressions have equal values; the converse does not always hold.
  bool operator==(const IndexExpr &other) const;

  /// Replaces the variables `from` by `to`, all at once.
  IndexExpr substitute(mlir::ValueRange from,
                       llvm::ArrayRef<IndexExpr> to) const;

  std::optional<int64_t> getConstant() const;
  /// Whether no size in it, and no extent of a variable, varies.
  bool isStatic() const;
  /// Bounds on the value, if every variable has an extent.
  std::optional<IndexRange> getRange() const;
  bool isWithin(const Size &extent) const;
  /// The change for a step of `variable`, unless a quotient depends on it.
  std::optional<Size> getStride(mlir::Value variable) const;
  /// A step of `variable` that changes each quotient evenly, or 0 if none is
  /// found.
  int64_t getPeriod(mlir::Value variable) const;
  bool uses(mlir::Value variable) const { return getStride(variable) != 0; }
  llvm::SetVector<mlir::Value> getVariables() const;
  /// The number of terms, those inside quotients included.
  int64_t countTerms() const;

  /// Gives each variable and symbol the position of its place in a list, which
  /// grows.
  mlir::AffineExpr toAffine(mlir::MLIRContext *context,
                            llvm::SetVector<mlir::Value> &dims,
                            Symbols &symbols) const;
  /// Emits the arithmetic, outer loops' terms first so that they can be
  /// hoisted. The result is a vector if any variable is.
  mlir::Value materialize(mlir::OpBuilder &builder, mlir::Location loc,
                          SymbolValues symbols = nullptr) const;

private:
  /// A multiple of `variable`, or of `dividend floordiv bound`.
  struct Term {
    Size coefficient;
    mlir::Value variable;
    std::shared_ptr<const IndexExpr> dividend;
    /// The divisor, or the variable's extent, which is 0 if it has none.
    Size bound;

    bool isLike(const Term &other) const;
    std::optional<IndexRange> getFactorRange() const;
  };
  struct Remainder;

  void add(const Term &term);
  Size getCoefficient(const Term &term) const;
  std::pair<IndexExpr, IndexExpr> splitMultiples(const Size &divisor) const;
  IndexExpr extractRemainders(llvm::SmallVectorImpl<Remainder> &found) const;

  llvm::SmallVector<Term, 2> terms;
  Size base;
};

using IndexExprs = llvm::SmallVector<IndexExpr, 4>;

/// The row-major offset of `subscripts` in a tensor of this shape.
IndexExpr linearize(llvm::ArrayRef<IndexExpr> subscripts,
                    llvm::ArrayRef<Size> shape);
/// The subscripts of an offset that is within the shape.
IndexExprs delinearize(const IndexExpr &offset, llvm::ArrayRef<Size> shape);

/// The subscripts of a te.load or a te.put, and their operands.
std::pair<mlir::AffineMap, llvm::SmallVector<mlir::Value>>
toAffineMap(mlir::MLIRContext *context, llvm::ArrayRef<IndexExpr> subscripts);
/// The reverse. `getDim` says what each operand that is no size stands for.
IndexExprs fromAffineMap(mlir::AffineMap map, mlir::ValueRange operands,
                         llvm::function_ref<IndexExpr(mlir::Value)> getDim);

} // namespace ingle::te

#endif // INGLE_DIALECT_TE_ANALYSIS_INDEXEXPR_H

//===- Subscripts.h - The expressions that te takes -------------*- C++ -*-===//

#ifndef INGLE_DIALECT_TE_IR_SUBSCRIPTS_H
#define INGLE_DIALECT_TE_IR_SUBSCRIPTS_H

#include "mlir/IR/AffineExpr.h"

namespace ingle::te {

/// How large an expression gets as the analyses keep it: multiplied out, and
/// with `x - c * (x floordiv c)` for `x mod c`. The counts may be infinite.
struct Expansion {
  /// Without `symbols`, each symbol is one part.
  static Expansion of(mlir::AffineExpr expr,
                      llvm::ArrayRef<Expansion> symbols = {});

  Expansion operator+(const Expansion &other) const;
  Expansion operator*(const Expansion &other) const;

  double terms = 1;
  /// The variables and numbers in all of its terms.
  double parts = 1;
};

inline constexpr llvm::StringLiteral kSubscriptsMustBeAffine =
    "subscripts must be affine in the index operands, with positive divisors";

/// Each of these says why a te.load, or a te.size, cannot have `expr`, or "".
llvm::StringRef findSubscriptProblem(mlir::AffineExpr expr);
llvm::StringRef findSizeProblem(mlir::AffineExpr expr);

} // namespace ingle::te

#endif // INGLE_DIALECT_TE_IR_SUBSCRIPTS_H

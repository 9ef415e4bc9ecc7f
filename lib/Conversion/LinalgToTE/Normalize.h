//===- Normalize.h - Fewer kinds of upstream ops ----------------*- C++ -*-===//

#ifndef INGLE_LIB_CONVERSION_LINALGTOTE_NORMALIZE_H
#define INGLE_LIB_CONVERSION_LINALGTOTE_NORMALIZE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace ingle::te {

/// Rewrites upstream ops as others, so that afterwards:
///
/// - There are no affine ops, no arith or math ops on tensors, no
///   tensor.generate or tensor.gather, and each pad is by one value.
/// - A cf.assert checks each subscript, and each divisor in a body.
/// - No body has an scf.if. Both sides run, but only the taken one asserts.
/// - Each scf.for that is seen to keep its tensors' shapes says so.
void normalizeLinalg(mlir::func::FuncOp function);

/// If `op` is an integer division that may trap, keeps it from that, and gives
/// whether its divisor is valid. Otherwise null.
mlir::Value guardDivision(mlir::Operation *op);
inline constexpr llvm::StringLiteral kDivisionByZero =
    "integer division by zero";

} // namespace ingle::te

#endif // INGLE_LIB_CONVERSION_LINALGTOTE_NORMALIZE_H

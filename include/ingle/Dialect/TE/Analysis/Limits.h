//===- Limits.h - What the analyses can take --------------------*- C++ -*-===//
//
// Within these limits no size overflows, and no analysis takes exponential
// time. A public pass checks them itself, since it may be the first to run.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_DIALECT_TE_ANALYSIS_LIMITS_H
#define INGLE_DIALECT_TE_ANALYSIS_LIMITS_H

#include "mlir/IR/Operation.h"

namespace ingle::te {

/// Reports each tensor among `types` that te cannot compute with.
mlir::LogicalResult verifyTensorTypes(mlir::Location loc,
                                      mlir::TypeRange types);

/// Reports a reduction or a scatter whose range is too large.
mlir::LogicalResult verifyRangeLimits(mlir::Operation *op);

/// Reports the first size in `root` that takes too much working out.
mlir::LogicalResult verifySizeLimits(mlir::Operation *root);

/// All of those, up to the first problem. It leaves alone the tensors that no
/// te op sees, unless they are too large.
mlir::LogicalResult verifyLimits(mlir::Operation *root);

} // namespace ingle::te

#endif // INGLE_DIALECT_TE_ANALYSIS_LIMITS_H

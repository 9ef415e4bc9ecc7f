//===- Tosa.h - What Ingle adds to upstream's lowering of TOSA --*- C++ -*-===//

#ifndef INGLE_LIB_CONVERSION_INPUT_TOSA_H
#define INGLE_LIB_CONVERSION_INPUT_TOSA_H

#include "mlir/IR/Operation.h"

namespace ingle {

/// Refuses a TOSA op that upstream's verifier passes and its lowering misreads.
mlir::LogicalResult verifyTosaOp(mlir::Operation *op);

/// Reports a TOSA op that no pattern took. A constant shape is only left
/// unused.
mlir::LogicalResult refuseUnlowered(mlir::Operation *op);

/// Restates an op that upstream would lower wrongly, with ops that it does not.
void restateTosaOp(mlir::Operation *op);

/// Whether upstream lowers `op` to ops that need repairLoweredOp.
bool needsRepairOnceLowered(mlir::Operation *op);
void repairLoweredOp(mlir::Operation *op);

} // namespace ingle

#endif // INGLE_LIB_CONVERSION_INPUT_TOSA_H

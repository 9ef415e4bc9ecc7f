//===- Types.h - Types, and the ops that have them --------------*- C++ -*-===//

#ifndef INGLE_SUPPORT_TYPES_H
#define INGLE_SUPPORT_TYPES_H

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Operation.h"

namespace ingle {

/// `element`, or a vector of it if `type` is one.
mlir::Type withElement(mlir::Type type, mlir::Type element);

/// Whether a buffer is row-major with no gaps, in the default memory space.
bool isDense(mlir::MemRefType type);

/// Goes by the name of the dialect, which need not be linked.
bool isTorchType(mlir::Type type);

/// Whether an op takes or gives a tensor.
bool hasTensors(mlir::Operation *op);

/// Whether it does, or has a region that takes one.
bool worksOnTensors(mlir::Operation *op);

} // namespace ingle

#endif // INGLE_SUPPORT_TYPES_H

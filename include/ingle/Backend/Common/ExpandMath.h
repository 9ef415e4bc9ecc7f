//===- ExpandMath.h - Which math functions are inline -----------*- C++ -*-===//

#ifndef INGLE_BACKEND_COMMON_EXPANDMATH_H
#define INGLE_BACKEND_COMMON_EXPANDMATH_H

#include "mlir/IR/Operation.h"

namespace ingle {

/// Whether `op` is a function that --ingle-expand-math has a formula for, on
/// every target.
bool isInlineFunction(mlir::Operation *op);

} // namespace ingle

#endif // INGLE_BACKEND_COMMON_EXPANDMATH_H

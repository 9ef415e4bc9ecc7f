//===- ExpandMath.h - Which math functions are inline -----------*- C++ -*-===//

#ifndef INGLE_BACKEND_COMMON_EXPANDMATH_H
#define INGLE_BACKEND_COMMON_EXPANDMATH_H

#include "mlir/IR/Operation.h"

namespace ingle {

class Backend;

/// Whether `op` ends as a call of libm for each of its elements.
bool callsLibm(mlir::Operation *op, const Backend &backend);

} // namespace ingle

#endif // INGLE_BACKEND_COMMON_EXPANDMATH_H

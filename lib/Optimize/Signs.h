//===- Signs.h - Tensors that are never negative ----------------*- C++ -*-===//

#ifndef INGLE_LIB_OPTIMIZE_SIGNS_H
#define INGLE_LIB_OPTIMIZE_SIGNS_H

#include "mlir/IR/Value.h"

namespace ingle::te {

/// Whether the ops that make a tensor of floats prove that none of its finite
/// elements is below 0, as they do for a ReLU that has been pooled.
bool isNeverNegative(mlir::Value tensor);

} // namespace ingle::te

#endif // INGLE_LIB_OPTIMIZE_SIGNS_H

//===- Signs.h - Types without their signs ----------------------*- C++ -*-===//

#ifndef INGLE_LIB_CONVERSION_INPUT_SIGNS_H
#define INGLE_LIB_CONVERSION_INPUT_SIGNS_H

#include "mlir/IR/Types.h"

namespace ingle {

/// Makes an integer, or a tensor's integers, signless. A memref keeps its sign,
/// which the ABI reads from its type.
mlir::Type dropSign(mlir::Type type);

} // namespace ingle

#endif // INGLE_LIB_CONVERSION_INPUT_SIGNS_H

//===- Constants.h - Constant tensors as weights ----------------*- C++ -*-===//

#ifndef INGLE_LIB_CONVERSION_LINALGTOTE_CONSTANTS_H
#define INGLE_LIB_CONVERSION_LINALGTOTE_CONSTANTS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace ingle::te {

/// Makes an argument of each constant tensor that is no splat, and adds its
/// data to `weightData`.
mlir::LogicalResult turnConstantsIntoWeights(mlir::func::FuncOp function,
                                             mlir::NamedAttrList &weightData);

} // namespace ingle::te

#endif // INGLE_LIB_CONVERSION_LINALGTOTE_CONSTANTS_H

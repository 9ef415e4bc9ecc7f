//===- PTX.h - From a GPU's modules to PTX ----------------------*- C++ -*-===//

#ifndef INGLE_LIB_DRIVER_PTX_H
#define INGLE_LIB_DRIVER_PTX_H

#include "mlir/IR/BuiltinOps.h"

namespace ingle {

/// Replaces each gpu.module of a library by the text of its PTX.
mlir::LogicalResult embedPTX(mlir::ModuleOp module);

} // namespace ingle

#endif // INGLE_LIB_DRIVER_PTX_H

//===- TorchCOps.h - Casts to and from builtin types ------------*- C++ -*-===//

#ifndef INGLE_DIALECT_TORCH_IR_TORCHCOPS_H
#define INGLE_DIALECT_TORCH_IR_TORCHCOPS_H

#include "ingle/Dialect/Torch/IR/TorchTypes.h"
#include "mlir/IR/Builders.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "ingle/Dialect/Torch/IR/TorchCDialect.h.inc"

#define GET_OP_CLASSES
#include "ingle/Dialect/Torch/IR/TorchCOps.h.inc"

#endif // INGLE_DIALECT_TORCH_IR_TORCHCOPS_H

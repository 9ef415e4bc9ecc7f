//===- AtenOps.h - The supported ATen ops -----------------------*- C++ -*-===//

#ifndef INGLE_DIALECT_TORCH_IR_ATENOPS_H
#define INGLE_DIALECT_TORCH_IR_ATENOPS_H

#include "ingle/Dialect/Torch/IR/TorchTypes.h"
#include "mlir/IR/Builders.h"

#define GET_OP_CLASSES
#include "ingle/Dialect/Torch/IR/AtenOps.h.inc"

#endif // INGLE_DIALECT_TORCH_IR_ATENOPS_H

//===- TorchOps.h - The structural ops of the torch dialect -----*- C++ -*-===//

#ifndef INGLE_DIALECT_TORCH_IR_TORCHOPS_H
#define INGLE_DIALECT_TORCH_IR_TORCHOPS_H

#include "ingle/Dialect/Torch/IR/TorchTypes.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#define GET_OP_CLASSES
#include "ingle/Dialect/Torch/IR/TorchOps.h.inc"

#endif // INGLE_DIALECT_TORCH_IR_TORCHOPS_H

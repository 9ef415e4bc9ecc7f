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

namespace ingle::torch {

bool isTorchOp(mlir::Operation *op);

/// The op's name in PyTorch: "aten.add_.Tensor".
llvm::StringRef getTorchName(mlir::Operation *op);

} // namespace ingle::torch

#endif // INGLE_DIALECT_TORCH_IR_TORCHOPS_H

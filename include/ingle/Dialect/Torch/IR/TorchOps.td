//===- TorchOps.td - The structural ops of the dialect -----*- tablegen -*-===//

#ifndef INGLE_DIALECT_TORCH_IR_TORCHOPS_TD
#define INGLE_DIALECT_TORCH_IR_TORCHOPS_TD

include "ingle/Dialect/Torch/IR/CalculationOps.td"
include "ingle/Dialect/Torch/IR/ControlOps.td"
include "ingle/Dialect/Torch/IR/ExternalOps.td"
include "ingle/Dialect/Torch/IR/ObjectGraphOps.td"
include "ingle/Dialect/Torch/IR/ValueOps.td"

#endif // INGLE_DIALECT_TORCH_IR_TORCHOPS_TD

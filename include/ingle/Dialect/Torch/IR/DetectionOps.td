//===- DetectionOps.td - The ops of torchvision ------------*- tablegen -*-===//

#ifndef INGLE_DIALECT_TORCH_IR_DETECTIONOPS_TD
#define INGLE_DIALECT_TORCH_IR_DETECTIONOPS_TD

include "ingle/Dialect/Torch/IR/AtenBase.td"

#endif // INGLE_DIALECT_TORCH_IR_DETECTIONOPS_TD

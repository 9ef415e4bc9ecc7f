//===- ComplexOps.td - Complex numbers and FFTs ------------*- tablegen -*-===//

#ifndef INGLE_DIALECT_TORCH_IR_COMPLEXOPS_TD
#define INGLE_DIALECT_TORCH_IR_COMPLEXOPS_TD

include "ingle/Dialect/Torch/IR/AtenBase.td"

#endif // INGLE_DIALECT_TORCH_IR_COMPLEXOPS_TD

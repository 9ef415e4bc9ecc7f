//===- SequenceOps.td - Packed sequences -------------------*- tablegen -*-===//

#ifndef INGLE_DIALECT_TORCH_IR_SEQUENCEOPS_TD
#define INGLE_DIALECT_TORCH_IR_SEQUENCEOPS_TD

include "ingle/Dialect/Torch/IR/AtenBase.td"

#endif // INGLE_DIALECT_TORCH_IR_SEQUENCEOPS_TD

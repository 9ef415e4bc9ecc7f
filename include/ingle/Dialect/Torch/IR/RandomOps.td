//===- RandomOps.td - Random numbers -----------------------*- tablegen -*-===//

#ifndef INGLE_DIALECT_TORCH_IR_RANDOMOPS_TD
#define INGLE_DIALECT_TORCH_IR_RANDOMOPS_TD

include "ingle/Dialect/Torch/IR/AtenBase.td"

#endif // INGLE_DIALECT_TORCH_IR_RANDOMOPS_TD

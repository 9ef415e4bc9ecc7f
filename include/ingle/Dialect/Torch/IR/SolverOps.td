//===- SolverOps.td - Small linear algebra -----------------*- tablegen -*-===//

#ifndef INGLE_DIALECT_TORCH_IR_SOLVEROPS_TD
#define INGLE_DIALECT_TORCH_IR_SOLVEROPS_TD

include "ingle/Dialect/Torch/IR/AtenBase.td"

#endif // INGLE_DIALECT_TORCH_IR_SOLVEROPS_TD

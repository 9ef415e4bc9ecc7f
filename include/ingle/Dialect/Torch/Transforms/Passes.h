//===- Passes.h - From an object graph to plain functions -------*- C++ -*-===//

#ifndef INGLE_DIALECT_TORCH_TRANSFORMS_PASSES_H
#define INGLE_DIALECT_TORCH_TRANSFORMS_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace ingle::torch {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "ingle/Dialect/Torch/Transforms/Passes.h.inc"

/// Leaves only public functions of ATen ops on `!torch.vtensor` values, with
/// their state and weights as trailing arguments, or says what stands in the
/// way.
void buildFlatteningPipeline(mlir::OpPassManager &pm);

} // namespace ingle::torch

#endif // INGLE_DIALECT_TORCH_TRANSFORMS_PASSES_H

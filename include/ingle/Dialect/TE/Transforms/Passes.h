//===- Passes.h - Passes on tensor expressions ------------------*- C++ -*-===//

#ifndef INGLE_DIALECT_TE_TRANSFORMS_PASSES_H
#define INGLE_DIALECT_TE_TRANSFORMS_PASSES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace ingle::te {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "ingle/Dialect/TE/Transforms/Passes.h.inc"

} // namespace ingle::te

#endif // INGLE_DIALECT_TE_TRANSFORMS_PASSES_H

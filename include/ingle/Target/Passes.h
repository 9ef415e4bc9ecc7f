//===- Passes.h - From loops to the LLVM dialect ----------------*- C++ -*-===//

#ifndef INGLE_TARGET_PASSES_H
#define INGLE_TARGET_PASSES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"

namespace ingle {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "ingle/Target/Passes.h.inc"

/// Adds the dialects and interfaces that these passes and the translation to
/// LLVM IR rely on.
void registerTargetDependencies(mlir::DialectRegistry &registry);

} // namespace ingle

#endif // INGLE_TARGET_PASSES_H

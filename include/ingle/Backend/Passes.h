//===- Passes.h - Passes that know a machine --------------------*- C++ -*-===//

#ifndef INGLE_BACKEND_PASSES_H
#define INGLE_BACKEND_PASSES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace ingle {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "ingle/Backend/Passes.h.inc"

/// Adds the dialects and interfaces that these passes and the translation to
/// LLVM IR rely on.
void registerLLVMDependencies(mlir::DialectRegistry &registry);

} // namespace ingle

#endif // INGLE_BACKEND_PASSES_H

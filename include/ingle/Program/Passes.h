//===- Passes.h - From methods to a library ---------------------*- C++ -*-===//

#ifndef INGLE_PROGRAM_PASSES_H
#define INGLE_PROGRAM_PASSES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"

namespace ingle {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "ingle/Program/Passes.h.inc"

/// Adds the three passes that --convert-te-to-loops runs.
void buildToLoopsPipeline(mlir::OpPassManager &pm);

} // namespace ingle

#endif // INGLE_PROGRAM_PASSES_H

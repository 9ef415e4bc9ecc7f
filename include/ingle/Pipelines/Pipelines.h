//===- Pipelines.h - The passes in the order that they run ------*- C++ -*-===//
//
// A pipeline takes IR of any stage up to its own: a pass leaves alone what is
// not, or no longer, its business.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_PIPELINES_PIPELINES_H
#define INGLE_PIPELINES_PIPELINES_H

#include "mlir/Pass/PassManager.h"

namespace ingle {

/// `--ingle-to-te`: from the object graph to tensor expressions.
void buildToTEPipeline(mlir::OpPassManager &pm);

/// `--ingle-to-llvm`: the whole way to the LLVM dialect. `target` is for the
/// functions that have no `ingle.target` yet.
void buildToLLVMPipeline(mlir::OpPassManager &pm, llvm::StringRef target);

void registerPipelines();

} // namespace ingle

#endif // INGLE_PIPELINES_PIPELINES_H

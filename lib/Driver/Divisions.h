//===- Divisions.h - Dividing by what a loop does not change ----*- C++ -*-===//

#ifndef INGLE_LIB_DRIVER_DIVISIONS_H
#define INGLE_LIB_DRIVER_DIVISIONS_H

#include "llvm/IR/PassManager.h"

namespace ingle {

/// Turns each unsigned division in a loop, by a value from outside it, into a
/// multiplication. InstCombine must not follow.
struct MultiplyByReciprocalsPass
    : llvm::PassInfoMixin<MultiplyByReciprocalsPass> {
  llvm::PreservedAnalyses run(llvm::Function &function,
                              llvm::FunctionAnalysisManager &analyses);
};

} // namespace ingle

#endif // INGLE_LIB_DRIVER_DIVISIONS_H

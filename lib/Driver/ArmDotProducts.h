//===- ArmDotProducts.h - The best forms of Arm's dot products --*- C++ -*-===//

#ifndef INGLE_LIB_DRIVER_ARMDOTPRODUCTS_H
#define INGLE_LIB_DRIVER_ARMDOTPRODUCTS_H

#include "llvm/IR/PassManager.h"

namespace ingle {

/// Turns the `sdot`s of a register tile into `smmla`s where the function has
/// that instruction, and has the others take their broadcast word by element.
/// A function with such products is scheduled for a core that runs out of
/// order. Loops must be in LCSSA form, and InstCombine must not follow.
struct SelectArmDotProductsPass
    : llvm::PassInfoMixin<SelectArmDotProductsPass> {
  llvm::PreservedAnalyses run(llvm::Function &function,
                              llvm::FunctionAnalysisManager &analyses);
};

} // namespace ingle

#endif // INGLE_LIB_DRIVER_ARMDOTPRODUCTS_H

//===- VerifyNesting.cpp - The first check of every pipeline --------------===//

#include "ingle/Support/Conventions.h"
#include "ingle/Support/Nesting.h"
#include "ingle/Target/Passes.h"

#include "mlir/IR/SymbolTable.h"

namespace ingle {
#define GEN_PASS_DEF_VERIFYNESTING
#include "ingle/Target/Passes.h.inc"
} // namespace ingle

using namespace mlir;
using namespace ingle;

/// Passes that follow calls visit each function once, so a cycle does no harm.
static LogicalResult verifyCallDepth(ModuleOp module) {
  SymbolTable symbols(module);
  DenseMap<Operation *, SmallVector<func::CallOp>> calls;
  for (auto function : module.getOps<func::FuncOp>())
    function.walk([&](func::CallOp call) { calls[function].push_back(call); });

  // The longest chain of calls that starts in each function.
  DenseMap<Operation *, unsigned> chains;
  auto follow = [&](auto &self, Operation *function, unsigned depth) -> bool {
    if (!chains.try_emplace(function).second)
      return true;
    unsigned longest = 0;
    for (func::CallOp call : calls.lookup(function)) {
      Operation *callee = symbols.lookup(call.getCallee());
      if (depth + chains.lookup(callee) >= kMaxCallDepth) {
        emitModelError(call.getLoc())
            << "calls nest more than " << kMaxCallDepth << " deep here";
        return false;
      }
      if (!self(self, callee, depth + 1))
        return false;
      longest = std::max(longest, chains[callee] + 1);
    }
    chains[function] = longest;
    return true;
  };
  return success(
      llvm::all_of(module.getOps<func::FuncOp>(), [&](func::FuncOp function) {
        return follow(follow, function, 0);
      }));
}

namespace {
struct VerifyNestingPass : ingle::impl::VerifyNestingBase<VerifyNestingPass> {
  void runOnOperation() override {
    markAllAnalysesPreserved();
    if (failed(verifyNesting(getOperation())) ||
        failed(verifyCallDepth(getOperation())))
      signalPassFailure();
  }
};
} // namespace

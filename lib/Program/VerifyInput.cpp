//===- VerifyInput.cpp - The first check of every pipeline ----------------===//

#include "ingle/Dialect/Ingle/IR/Diagnostics.h"
#include "ingle/Program/Passes.h"
#include "ingle/Support/AttributeRules.h"
#include "ingle/Support/Nesting.h"

#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/IR/SymbolTable.h"

namespace ingle {
#define GEN_PASS_DEF_VERIFYINPUT
#include "ingle/Program/Passes.h.inc"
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

/// Passes look for a function's callers only in functions.
static LogicalResult verifyCallsAreInFunctions(ModuleOp module) {
  auto verify = [](func::CallOp call) -> WalkResult {
    if (call->getParentOfType<FunctionOpInterface>())
      return success();
    return emitError(call.getLoc())
           << "the call of @" << call.getCallee() << " is outside any function";
  };
  return failure(module.walk(verify).wasInterrupted());
}

/// MLIR parses elements of no bits, and divides by zero when it prints them.
static LogicalResult verifyElementsHaveBits(ModuleOp module) {
  AttrTypeWalker walker;
  walker.addWalk([](DenseElementsAttr elements) {
    Type element = elements.getElementType();
    if (auto complex = dyn_cast<ComplexType>(element))
      element = complex.getElementType();
    return WalkResult(failure(element.isInteger(0)));
  });
  auto verify = [&](Operation *op) -> WalkResult {
    if (!walker.walk(op->getAttrDictionary()).wasInterrupted())
      return success();
    return emitError(op->getLoc()) << "a constant has elements of 0 bits";
  };
  return failure(module.walk(verify).wasInterrupted());
}

namespace {
/// As an analysis, the checks run once if no pass changes the module between
/// two uses, as when a tool and its pipeline both start with them.
struct InputChecks {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(InputChecks)

  explicit InputChecks(ModuleOp module)
      : havePassed(succeeded(verifyNesting(module)) &&
                   succeeded(verifyStrayAttributes(module)) &&
                   succeeded(verifyCallsAreInFunctions(module)) &&
                   succeeded(verifyCallDepth(module)) &&
                   succeeded(verifyElementsHaveBits(module))) {}

  bool havePassed;
};

struct VerifyInputPass : ingle::impl::VerifyInputBase<VerifyInputPass> {
  void runOnOperation() override {
    markAllAnalysesPreserved();
    if (!getAnalysis<InputChecks>().havePassed)
      signalPassFailure();
  }
};
} // namespace

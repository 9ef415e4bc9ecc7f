//===- DropCopiedWeights.cpp - Keep mere copies out of prepare ------------===//

#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Program/Passes.h"

namespace ingle {
#define GEN_PASS_DEF_DROPCOPIEDWEIGHTS
#include "ingle/Program/Passes.h.inc"
} // namespace ingle

using namespace mlir;
using namespace ingle;

static LogicalResult dropCopies(func::FuncOp prepare) {
  Operation *exit = prepare.front().getTerminator();
  BitVector isCopy(prepare.getNumResults()),
      isUnused(prepare.getNumArguments());
  for (OpOperand &result : exit->getOpOperands()) {
    auto weight = dyn_cast<BlockArgument>(result.get());
    Attribute name =
        prepare.getResultAttr(result.getOperandNumber(), kNameAttr);
    if (!weight || !name ||
        prepare.getArgAttr(weight.getArgNumber(), kNameAttr) != name)
      continue;
    isCopy.set(result.getOperandNumber());
    isUnused[weight.getArgNumber()] = weight.hasOneUse();
  }
  exit->eraseOperands(isCopy);
  return success(succeeded(prepare.eraseResults(isCopy)) &&
                 succeeded(prepare.eraseArguments(isUnused)));
}

namespace {
struct DropCopiedWeightsPass
    : ingle::impl::DropCopiedWeightsBase<DropCopiedWeightsPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (module->hasAttr(kFunctionInfoAttr))
      return;
    for (auto function : module.getOps<func::FuncOp>())
      if (function->hasAttr(kPrepareAttr) && function.getBody().hasOneBlock() &&
          isa<func::ReturnOp>(function.front().back()) &&
          SymbolTable::symbolKnownUseEmpty(function, module) &&
          failed(dropCopies(function)))
        signalPassFailure();
  }
};
} // namespace

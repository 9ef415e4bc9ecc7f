//===- Flattening.cpp - The torch passes in order, and their last check ---===//

#include "Utils.h"

#include "ingle/Dialect/Ingle/IR/Diagnostics.h"
#include "ingle/Dialect/Ingle/IR/Phase.h"
#include "ingle/Dialect/Torch/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;

namespace ingle::torch {

#define GEN_PASS_DEF_VERIFYFLATTENED
#include "ingle/Dialect/Torch/Transforms/Passes.h.inc"

void buildFlatteningPipeline(OpPassManager &pm) {
  pm.addPass(createDropCalculations());
  pm.addPass(createPrepareForGlobalizeObjectGraph());
  pm.addPass(createGlobalizeObjectGraph());
  pm.addPass(createSealGlobalSlots());
  pm.addPass(createInlineCalls());
  pm.addPass(createInlineGlobalSlots());
  pm.addPass(createEraseModuleInitializer());
  pm.addPass(createFunctionalize());
  pm.addPass(createSimplifyValues());
  pm.addPass(createWeightsToArguments());
  pm.addPass(createVerifyFlattened());
}

namespace {
struct VerifyFlattenedPass : impl::VerifyFlattenedBase<VerifyFlattenedPass> {
  void runOnOperation() override {
    markAllAnalysesPreserved();
    // Each check's findings would only be repeated, less clearly, by the next.
    if (getPhase(getOperation()) == Phase::Torch &&
        (failed(checkObjectGraph()) || failed(checkLeftovers())))
      signalPassFailure();
  }

  LogicalResult checkObjectGraph() {
    WalkResult result = getOperation().walk([](Operation *op) -> WalkResult {
      if (isa<ClassTypeOp, PrimGetAttrOp, PrimSetAttrOp, PrimCallMethodOp>(op))
        return emitModelError(op->getLoc())
               << "'" << op->getName()
               << "' is left over: its object graph is missing or was not "
                  "globalized";
      if (auto call = dyn_cast<func::CallOp>(op))
        return emitModelError(op->getLoc())
               << "cannot compile the call of '" << call.getCallee()
               << "', which was not inlined; the function needs a body";
      return WalkResult::advance();
    });
    return failure(result.wasInterrupted());
  }

  LogicalResult checkLeftovers() {
    ModuleOp module = getOperation();
    bool valid = true;
    for (GlobalSlotOp slot : module.getOps<GlobalSlotOp>()) {
      emitError(slot.getLoc())
          << "cannot compile slot '" << getSlotPath(slot).getValue() << "': "
          << (getSlotInitialization(module)
                  ? "it is public, or a function is not one block"
                  : "no initializer gives it a value");
      valid = false;
    }
    if (!valid)
      return failure();

    WalkResult result = module.walk([](Operation *op) -> WalkResult {
      if (llvm::none_of(op->getOperandTypes(), holds<NonValueTensorType>))
        return WalkResult::advance();
      return emitModelError(op->getLoc())
             << "cannot compile " << getTorchName(op)
             << " on a mutable tensor; use !torch.vtensor";
    });
    return failure(result.wasInterrupted());
  }
};
} // namespace

} // namespace ingle::torch

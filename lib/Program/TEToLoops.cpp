//===- TEToLoops.cpp - The passes from tensors to loops, as one -----------===//

#include "ingle/Backend/Passes.h"
#include "ingle/Program/Passes.h"

#include "mlir/Pass/PassManager.h"

namespace ingle {
#define GEN_PASS_DEF_CONVERTTETOLOOPS
#include "ingle/Program/Passes.h.inc"
} // namespace ingle

using namespace mlir;
using namespace ingle;

void ingle::buildToLoopsPipeline(OpPassManager &pm) {
  pm.addPass(createBufferize());
  pm.addPass(createInsertTransfers());
  pm.addPass(createEmitLoops());
}

namespace {
struct ConvertTEToLoopsPass
    : ingle::impl::ConvertTEToLoopsBase<ConvertTEToLoopsPass> {
  ConvertTEToLoopsPass() { buildToLoopsPipeline(passes); }

  void getDependentDialects(DialectRegistry &registry) const override {
    passes.getDependentDialects(registry);
  }

  void runOnOperation() override {
    if (failed(runPipeline(passes, getOperation())))
      signalPassFailure();
  }

  OpPassManager passes{ModuleOp::getOperationName()};
};
} // namespace

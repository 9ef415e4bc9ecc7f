//===- ExplainSchedules.cpp - Remarks on large work that runs slowly ------===//

#include "ingle/Backend/Backend.h"
#include "ingle/Backend/Passes.h"
#include "ingle/Backend/Remarks.h"
#include "ingle/Backend/TaskCalls.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/TE/Analysis/Limits.h"
#include "ingle/Dialect/TE/IR/TEAttrs.h"

namespace ingle {
#define GEN_PASS_DEF_EXPLAINSCHEDULES
#include "ingle/Backend/Passes.h.inc"
} // namespace ingle

using namespace mlir;
using namespace ingle;

/// A task is explained for each call, so its remarks name and count its layers.
static void explainEachCall(func::FuncOp function, ArrayRef<func::CallOp> calls,
                            MissedRemarks &remarks) {
  const Backend &backend = getBackend(function);
  if (calls.empty())
    return backend.explainSchedules(function, remarks);
  for (func::CallOp call : calls)
    if (isCallInMethod(call)) {
      remarks.setCall(function->hasAttr(kTaskAttr) ? call.getOperation()
                                                   : nullptr);
      backend.explainSchedules(function, remarks);
    }
  remarks.setCall(nullptr);
}

namespace {
struct ExplainSchedulesPass
    : ingle::impl::ExplainSchedulesBase<ExplainSchedulesPass> {
  void runOnOperation() override {
    markAllAnalysesPreserved();
    MissedRemarks remarks(&getContext(), kScheduleRemarks);
    if (!remarks.isEnabled())
      return;
    // In the order of the IR, so that the first layer stands for the others.
    llvm::StringMap<SmallVector<func::CallOp>> calls;
    getOperation().walk(
        [&](func::CallOp call) { calls[call.getCallee()].push_back(call); });
    for (func::FuncOp function : getOperation().getOps<func::FuncOp>()) {
      if (failed(te::verifyLimits(function)) ||
          (function->hasAttr(te::kScheduleAttr) &&
           failed(verifySchedule(function))))
        return signalPassFailure();
      explainEachCall(function, calls[function.getName()], remarks);
    }
  }
};
} // namespace

//===- ExplainSchedules.cpp - Remarks on large work that runs slowly ------===//

#include "ingle/Backend/Backend.h"
#include "ingle/Backend/Passes.h"
#include "ingle/Backend/Remarks.h"
#include "ingle/Dialect/TE/Analysis/Limits.h"
#include "ingle/Dialect/TE/IR/TEAttrs.h"

#include "mlir/IR/SymbolTable.h"

namespace ingle {
#define GEN_PASS_DEF_EXPLAINSCHEDULES
#include "ingle/Backend/Passes.h.inc"
} // namespace ingle

using namespace mlir;
using namespace ingle;

namespace {
struct ExplainSchedulesPass
    : ingle::impl::ExplainSchedulesBase<ExplainSchedulesPass> {
  void runOnOperation() override {
    markAllAnalysesPreserved();
    MissedRemarks remarks(&getContext(), kScheduleRemarks);
    if (!remarks.isEnabled())
      return;
    SymbolTableCollection tables;
    SymbolUserMap users(tables, getOperation());
    for (func::FuncOp function : getOperation().getOps<func::FuncOp>()) {
      if (failed(te::verifyLimits(function)) ||
          (function->hasAttr(te::kScheduleAttr) &&
           failed(verifySchedule(function))))
        return signalPassFailure();
      const Backend &backend = getBackend(function);
      // A task is explained for each call, so its remarks count its layers.
      ArrayRef<Operation *> calls = users.getUsers(function);
      if (calls.empty())
        backend.explainSchedules(function, remarks);
      for (size_t left = llvm::count_if(calls, isCallInMethod); left-- > 0;)
        backend.explainSchedules(function, remarks);
    }
  }
};
} // namespace

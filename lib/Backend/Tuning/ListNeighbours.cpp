//===- ListNeighbours.cpp - The tuner's candidates ------------------------===//

#include "ScheduleText.h"
#include "ingle/Backend/Backend.h"
#include "ingle/Backend/Passes.h"
#include "ingle/Dialect/TE/Analysis/Limits.h"
#include "ingle/Dialect/TE/IR/TEAttrs.h"

#include "llvm/Support/JSON.h"

namespace ingle {
#define GEN_PASS_DEF_LISTNEIGHBOURS
#include "ingle/Backend/Passes.h.inc"
} // namespace ingle

using namespace mlir;
using namespace ingle;

namespace {
struct ListNeighboursPass
    : ingle::impl::ListNeighboursBase<ListNeighboursPass> {
  using Base::Base;

  LogicalResult list(func::FuncOp task) {
    if (failed(te::verifyLimits(task)) || failed(verifySchedule(task)))
      return failure();
    Attribute start = schedule.empty() ? task->getAttr(te::kScheduleAttr)
                                       : parseScheduleOption(task, schedule);
    if (!start)
      return failure();
    for (Attribute neighbour : getBackend(task).findNeighbours(task, start))
      llvm::outs() << llvm::json::Value(llvm::json::Object{
                          {"name", task.getName().str()},
                          {"schedule", llvm::formatv("{0}", neighbour)}})
                   << "\n";
    return success();
  }

  void runOnOperation() override {
    markAllAnalysesPreserved();
    for (func::FuncOp task : getOperation().getOps<func::FuncOp>())
      if (task->hasAttr(te::kScheduleAttr) && failed(list(task)))
        return signalPassFailure();
  }
};
} // namespace

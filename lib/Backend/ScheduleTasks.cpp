//===- ScheduleTasks.cpp - A schedule for each task -----------------------===//

#include "ingle/Backend/Backend.h"
#include "ingle/Backend/Passes.h"
#include "ingle/Backend/Tuning/TuningRecords.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Diagnostics.h"
#include "ingle/Dialect/TE/Analysis/Limits.h"
#include "ingle/Dialect/TE/Analysis/Structure.h"
#include "ingle/Dialect/TE/IR/TEAttrs.h"

namespace ingle {
#define GEN_PASS_DEF_SCHEDULETASKS
#include "ingle/Backend/Passes.h.inc"
} // namespace ingle

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

static void moveToCPU(func::FuncOp task, Operation *cause, StringRef cpu) {
  task->setAttr(kTargetAttr, StringAttr::get(task.getContext(), cpu));
  InFlightDiagnostic diag = remarkOnMoveToHost(cause->getLoc())
                            << "a GPU has no "
                            << cause->getName().getStringRef();
  if (!isa<SortOp>(cause))
    diag << " of " << cause->getResult(0).getType();
}

namespace {
struct ScheduleTasksPass : ingle::impl::ScheduleTasksBase<ScheduleTasksPass> {
  using Base::Base;

  LogicalResult initialize(MLIRContext *context) override {
    FailureOr<TuningRecords> file = TuningRecords::read(records, context);
    if (succeeded(file))
      tuned = std::make_shared<TuningRecords>(std::move(*file));
    return file;
  }

  void runOnOperation() override {
    func::FuncOp task = getOperation();
    if (!task->hasAttr(kTaskAttr) || task->hasAttr(kScheduleAttr))
      return;
    FailureOr<Target> target = getTargetOrHost(task);
    if (failed(target) || failed(verifyLimits(task)))
      return signalPassFailure();
    SmallVector<ComputeOp> computes = getStages(task.getBody());
    if (Operation *op = target->backend->findUnsupportedOp(task)) {
      target = target->getHost();
      moveToCPU(task, op, target->name);
    }
    if (computes.empty())
      return;
    Attribute schedule = tuned->findSchedule(task, target->name);
    if (!schedule)
      schedule = target->backend->getDefaultSchedule(computes);
    if (schedule)
      task->setAttr(kScheduleAttr, schedule);
  }

  /// Each thread has its own copy of the pass.
  std::shared_ptr<const TuningRecords> tuned;
};
} // namespace

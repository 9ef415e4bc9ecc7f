//===- Backend.cpp - All that depends on a kind of machine ----------------===//

#include "ingle/Backend/Backend.h"

#include "ingle/Backend/MatrixInstruction.h"
#include "ingle/Dialect/Ingle/IR/Diagnostics.h"
#include "ingle/Dialect/TE/IR/TEAttrs.h"

using namespace mlir;
using namespace ingle;

Backend::Backend(const TargetSpec &spec, ArrayRef<MatrixInstruction> table)
    : target() {
  llvm::copy_if(table, std::back_inserter(instructions),
                [&](const MatrixInstruction &row) {
                  return spec.features.contains(row.needs);
                });
  target.name = spec.name;
  target.architecture = spec.architecture;
  target.features = spec.features;
  target.instructions = instructions;
  target.backend = this;
}

Backend::~Backend() = default;

LogicalResult ingle::verifySchedule(func::FuncOp task) {
  FailureOr<Target> target = getTargetOrHost(task);
  if (failed(target))
    return failure();
  std::string why =
      target->backend->findMisfit(task, task->getAttr(te::kScheduleAttr));
  if (why.empty())
    return success();
  return emitError(task.getLoc())
         << "the schedule of @" << task.getName() << " does not fit: " << why;
}

InFlightDiagnostic ingle::remarkOnMoveToHost(Location loc) {
  InFlightDiagnostic diag = emitModelRemark(loc)
                            << "this runs on the CPU, since ";
  diag.attachNote()
      << "each call copies its operands there, and its results back";
  return diag;
}

//===- BuildBenchmark.cpp - One task under several schedules --------------===//

#include "ScheduleText.h"
#include "ingle/Backend/Backend.h"
#include "ingle/Backend/Passes.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/TE/Analysis/Limits.h"
#include "ingle/Dialect/TE/IR/TEAttrs.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace ingle {
#define GEN_PASS_DEF_BUILDBENCHMARK
#include "ingle/Backend/Passes.h.inc"
} // namespace ingle

using namespace mlir;
using namespace ingle;

/// Adds a method that calls `task` on its own arguments, with 1 for a scalar.
static void addCaller(OpBuilder &builder, func::FuncOp task, const Twine &name,
                      bool returnsResults) {
  Location loc = task.getLoc();
  auto method = func::FuncOp::create(
      builder, loc, name.str(),
      builder.getFunctionType(
          llvm::filter_to_vector(
              task.getArgumentTypes(),
              std::not_fn(std::mem_fn(&Type::isIntOrIndexOrFloat))),
          returnsResults ? task.getResultTypes() : TypeRange()));
  if (Attribute target = task->getAttr(kTargetAttr))
    method->setAttr(kTargetAttr, target);

  auto body = OpBuilder::atBlockEnd(method.addEntryBlock());
  SmallVector<Value> operands;
  BlockArgument *next = method.args_begin();
  for (Type type : task.getArgumentTypes())
    if (type.isIntOrIndexOrFloat())
      operands.push_back(
          arith::ConstantOp::create(body, loc, body.getOneAttr(type)));
    else
      operands.push_back(*next++);
  auto call = func::CallOp::create(body, loc, task, operands);
  func::ReturnOp::create(body, loc,
                         returnsResults ? call.getResults() : ValueRange());
}

namespace {
struct BuildBenchmarkPass
    : ingle::impl::BuildBenchmarkBase<BuildBenchmarkPass> {
  using Base::Base;

  void runOnOperation() override {
    Block *body = getOperation().getBody();
    auto task = llvm::hasSingleElement(*body)
                    ? dyn_cast<func::FuncOp>(body->front())
                    : nullptr;
    if (!task || !task->hasAttr(kTaskAttr)) {
      emitError(getOperation().getLoc())
          << "a benchmark is built from a module of one task and nothing "
             "else; give the text that --te-export-tasks prints";
      return signalPassFailure();
    }
    if (failed(getTargetOrHost(task)) || failed(te::verifyLimits(task)))
      return signalPassFailure();

    OpBuilder builder(task);
    for (auto [number, text] : llvm::enumerate(schedules)) {
      Attribute schedule = parseScheduleOption(task, text);
      if (!schedule)
        return signalPassFailure();
      auto copy = cast<func::FuncOp>(builder.clone(*task));
      copy.setName("task" + std::to_string(number));
      copy->setAttr(te::kScheduleAttr, schedule);
      addCaller(builder, copy, "compute" + Twine(number),
                /*returnsResults=*/true);
      addCaller(builder, copy, "time" + Twine(number),
                /*returnsResults=*/false);
    }
    task.erase();
  }
};
} // namespace

//===- MarkSteps.cpp - What a profile times -------------------------------===//

#include "WorkEstimate.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Phase.h"
#include "ingle/Dialect/Lazy/IR/LazyOps.h"
#include "ingle/Dialect/TE/Analysis/Quotient.h"
#include "ingle/Dialect/TE/IR/TEOps.h"
#include "ingle/Program/Passes.h"
#include "ingle/Runtime/ABI.h"
#include "ingle/Support/Walks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace ingle {
#define GEN_PASS_DEF_MARKSTEPS
#include "ingle/Program/Passes.h.inc"
} // namespace ingle

using namespace mlir;
using namespace ingle;

/// A size that `root` uses, in terms of what is known before `step`: the call
/// of `root`, or `root` itself.
static std::optional<te::Size>
findBeforeStep(const te::Size &size, Operation *root, Operation *step) {
  bool isKnown = true;
  auto inCaller = [&](const te::Symbol &symbol) -> te::Size {
    Value value = symbol.value;
    if (!root->isAncestor(value.getParentBlock()->getParentOp()))
      return te::Size(symbol);
    if (te::Size fixed = te::Size::of(value); !symbol.axis && fixed.isStatic())
      return fixed;
    if (auto bounded = value.getDefiningOp<te::BoundedOp>())
      value = bounded.getSize();
    auto argument = dyn_cast<BlockArgument>(value);
    if (root == step || !argument ||
        argument.getOwner() != &root->getRegion(0).front()) {
      isKnown = false;
      return 0;
    }
    Value operand = step->getOperand(argument.getArgNumber());
    return symbol.axis ? te::getSizes(operand)[*symbol.axis]
                       : te::Size::of(operand);
  };
  OpBuilder builder(step);
  te::Size found = te::substituteInQuotients(size, builder, inCaller);
  return isKnown ? std::optional(found) : std::nullopt;
}

static void markStep(Operation *step, Operation *root, const Work &work) {
  OpBuilder builder(step);
  auto emit = [&](const te::Size &amount) {
    return findBeforeStep(amount, root, step)
        .value_or(abi::kUnknownWork)
        .getValue(builder);
  };
  auto external = dyn_cast<te::ExternalOp>(step);
  Value flops = emit(external ? abi::kUnknownWork : work.flops);
  Value bytes = emit(work.bytes);
  StringAttr kernel = external       ? external.getSymbolAttr()
                      : root == step ? nullptr
                                     : SymbolTable::getSymbolName(root);
  lazy::BeginStepOp::create(builder, step->getLoc(), work.kind, work.shape,
                            flops, bytes, kernel);
  builder.setInsertionPointAfter(step);
  lazy::EndStepOp::create(builder, step->getLoc());
}

static bool needsMarks(func::FuncOp function) {
  return function.isPublic() && !function->hasAttr(kPrepareAttr) &&
         !function->hasAttr(kInitializerAttr) &&
         getPhase(function) != Phase::Buffers &&
         !containsOp<lazy::BeginStepOp>(function);
}

namespace {
struct MarkStepsPass : ingle::impl::MarkStepsBase<MarkStepsPass> {
  void runOnOperation() override {
    llvm::StringMap<std::pair<func::FuncOp, Work>> tasks;
    for (auto task : getOperation().getOps<func::FuncOp>())
      if (task->hasAttr(kTaskAttr) && task.getBody().hasOneBlock())
        // A task that is loops already has no kernel ops to count.
        if (Work work = countWork(task, task.front().back().getOperands());
            !work.kind.empty())
          tasks[task.getName()] = {task, std::move(work)};

    for (auto function : getOperation().getOps<func::FuncOp>()) {
      if (!needsMarks(function))
        continue;
      SmallVector<Operation *> steps;
      function.walk([&](Operation *op) {
        auto call = dyn_cast<func::CallOp>(op);
        if (call ? tasks.contains(call.getCallee()) : isKernelOp(op))
          steps.push_back(op);
      });
      for (Operation *step : steps) {
        if (auto call = dyn_cast<func::CallOp>(step)) {
          auto &[task, work] = tasks[call.getCallee()];
          markStep(step, task, work);
        } else {
          markStep(step, step, countWork(step, step->getResults()));
        }
      }
    }
  }
};
} // namespace

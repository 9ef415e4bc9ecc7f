//===- ExportTasks.cpp - What a tuner needs to run each task --------------===//

#include "TaskHash.h"
#include "ingle/Backend/Passes.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/TE/Analysis/Structure.h"
#include "ingle/Dialect/TE/IR/TEAttrs.h"

#include "mlir/IR/SymbolTable.h"
#include "llvm/Support/JSON.h"

namespace ingle {
#define GEN_PASS_DEF_EXPORTTASKS
#include "ingle/Backend/Passes.h.inc"
} // namespace ingle

using namespace mlir;
using namespace ingle;
namespace json = llvm::json;

template <typename Printable>
static std::string toText(Printable printable) {
  std::string text;
  llvm::raw_string_ostream(text) << printable;
  return text;
}

static bool isMethodWeight(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument)
    return false;
  auto method = dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp());
  auto numInputs =
      method ? method->getAttrOfType<IntegerAttr>(kNumInputsAttr) : nullptr;
  return numInputs && numInputs.getValue().ule(argument.getArgNumber());
}

/// Whether `user` is a call that runs in a method, and not once for a model.
static bool isCallInMethod(Operation *user) {
  auto caller = user->getParentOfType<func::FuncOp>();
  return isa<func::CallOp>(user) && caller && !caller->hasAttr(kPrepareAttr) &&
         !caller->hasAttr(kInitializerAttr);
}

static std::string printAlone(func::FuncOp task) {
  OwningOpRef<func::FuncOp> copy = task.clone();
  copy->setName("task");
  std::string text;
  llvm::raw_string_ostream stream(text);
  copy->print(stream, OpPrintingFlags().useLocalScope());
  return text;
}

static json::Object describeTask(func::FuncOp task,
                                 ArrayRef<Operation *> calls) {
  json::Array inputs, results;
  for (Value operand : calls.front()->getOperands())
    inputs.push_back(json::Object{{"type", toText(operand.getType())},
                                  {"is_weight", isMethodWeight(operand)}});
  for (Type type : task.getResultTypes())
    results.push_back(toText(type));
  double terms = 0;
  for (te::ComputeOp compute : te::getStages(task.getBody()))
    terms += te::countTerms(compute);
  auto target = task->getAttrOfType<StringAttr>(kTargetAttr);
  return json::Object{{"name", task.getName().str()},
                      {"hash", hashTask(task)},
                      {"count", calls.size()},
                      {"target", target ? target.str() : ""},
                      {"schedule", toText(task->getAttr(te::kScheduleAttr))},
                      {"terms", terms},
                      {"inputs", std::move(inputs)},
                      {"results", std::move(results)},
                      {"text", printAlone(task)}};
}

namespace {
struct ExportTasksPass : ingle::impl::ExportTasksBase<ExportTasksPass> {
  void runOnOperation() override {
    SymbolTableCollection tables;
    SymbolUserMap users(tables, getOperation());
    for (func::FuncOp task : getOperation().getOps<func::FuncOp>()) {
      SmallVector<Operation *> calls =
          llvm::filter_to_vector(users.getUsers(task), isCallInMethod);
      if (task->hasAttr(te::kScheduleAttr) && !calls.empty())
        llvm::outs() << json::Value(describeTask(task, calls)) << "\n";
    }
    markAllAnalysesPreserved();
  }
};
} // namespace

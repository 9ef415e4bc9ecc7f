//===- ExportTasks.cpp - What a tuner needs to run each task --------------===//

#include "TaskHash.h"
#include "ingle/Backend/Passes.h"
#include "ingle/Backend/TaskCalls.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/TE/Analysis/Structure.h"
#include "ingle/Dialect/TE/IR/TEAttrs.h"

#include "mlir/IR/SymbolTable.h"
#include "mlir/IR/TypeUtilities.h"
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
  return llvm::formatv("{0}", printable);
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

/// The tensors among `values`. An i32 holds `packed`, unless that is null.
static json::Array describeTensors(ValueRange values, Type packed) {
  json::Array tensors;
  for (Value value : values) {
    auto type = dyn_cast<RankedTensorType>(value.getType());
    if (!type)
      continue;
    json::Array shape;
    for (int64_t extent : type.getShape())
      shape.push_back(ShapedType::isDynamic(extent) ? -1 : extent);
    Type element = type.getElementType();
    Type number = packed && element.isInteger(32) ? packed : element;
    tensors.push_back(json::Object{{"shape", std::move(shape)},
                                   {"element", toText(element)},
                                   {"number", toText(number)},
                                   {"is_weight", isMethodWeight(value)}});
  }
  return tensors;
}

/// Whether a type holds a position, or has a size that varies.
static bool isDecidedAtRunTime(Type type) {
  auto shaped = dyn_cast<ShapedType>(type);
  return getElementTypeOrSelf(type).isIndex() ||
         (shaped && !shaped.hasStaticShape());
}

static json::Array listFloats(func::FuncOp task) {
  SetVector<Type> floats;
  task.walk([&](Operation *op) {
    for (Type type : op->getResultTypes())
      if (isa<FloatType>(getElementTypeOrSelf(type)))
        floats.insert(getElementTypeOrSelf(type));
  });
  return json::Array(llvm::map_range(floats, toText<Type>));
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
  Operation *call = calls.front();
  // Random bits would not be reasonable floats.
  Type packed;
  task.walk([&](te::DotOp dot) {
    if (isa<FloatType>(dot.getLhsElement()))
      packed = dot.getLhsElement();
  });
  double terms = 0;
  for (te::ComputeOp compute : te::getStages(task.getBody()))
    terms += te::countTerms(compute);
  auto target = task->getAttrOfType<StringAttr>(kTargetAttr);
  return json::Object{
      {"name", task.getName().str()},
      {"hash", hashTask(task)},
      {"count", calls.size()},
      {"target", target ? getRecordTarget(target).str() : ""},
      {"schedule", toText(task->getAttr(te::kScheduleAttr))},
      {"terms", terms},
      {"varies", llvm::any_of(task.getArgumentTypes(), isDecidedAtRunTime) ||
                     llvm::any_of(task.getResultTypes(), isDecidedAtRunTime)},
      {"floats", listFloats(task)},
      {"inputs", describeTensors(call->getOperands(), packed)},
      {"results", describeTensors(call->getResults(), packed)},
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

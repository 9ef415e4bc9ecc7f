//===- Weights.cpp - The weights of all methods, by name ------------------===//

#include "Weights.h"

#include "ingle/Dialect/TE/Transforms/Rewriting.h"

#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Phase.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace ingle;

te::WeightArguments te::findWeights(ModuleOp module) {
  WeightArguments weights;
  if (getPhase(module) != Phase::Tensors)
    return weights;
  for (func::FuncOp function : module.getOps<func::FuncOp>()) {
    if (function->hasAttr(kPrepareAttr))
      return {};
    if (!function.isPublic() || function.isExternal())
      continue;
    unsigned numInputs = getNumInputs(function, function.getNumArguments());
    for (BlockArgument weight : function.getArguments().drop_front(numInputs)) {
      auto type = dyn_cast<RankedTensorType>(weight.getType());
      Attribute name = function.getArgAttr(weight.getArgNumber(), kNameAttr);
      if (name && type && type.hasStaticShape() && !weight.use_empty())
        weights[{name, type}].push_back(weight);
    }
  }
  return weights;
}

void te::noteIfConstant(Operation *op, DenseSet<Value> &constants) {
  if (llvm::all_of(getInputs(op), [&](Value input) {
        return constants.contains(input) || matchPattern(input, m_Constant());
      }))
    constants.insert_range(op->getResults());
}

DenseSet<Value> te::findConstants(ModuleOp module,
                                  const WeightArguments &weights) {
  DenseSet<Value> constants;
  for (const auto &[key, arguments] : weights)
    constants.insert_range(arguments);
  module.walk([&](ComputeOp compute) { noteIfConstant(compute, constants); });
  return constants;
}

//===- SimplifyValues.cpp - From tuples and casts to plain values ---------===//

#include "Utils.h"

#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Diagnostics.h"
#include "ingle/Dialect/Ingle/IR/Phase.h"
#include "ingle/Dialect/Torch/Transforms/Passes.h"
#include "mlir/IR/Iterators.h"

using namespace mlir;

namespace ingle::torch {

#define GEN_PASS_DEF_SIMPLIFYVALUES
#include "ingle/Dialect/Torch/Transforms/Passes.h.inc"

//===----------------------------------------------------------------------===//
// Casts and tuples
//===----------------------------------------------------------------------===//

static bool isCast(Operation *op) {
  return isa_and_present<DerefineOp, PrimUncheckedCastOp,
                         TensorStaticInfoCastOp>(op);
}

/// Looks through a cast that only forgets something. One step is enough, since
/// the cast's own operand has been treated so before.
static Value skipWidening(Value value) {
  Operation *cast = value.getDefiningOp();
  if (!isCast(cast))
    return value;
  // A union may fit a tensor or a tuple without being one.
  Value source = cast->getOperand(0);
  return !isa<UnionType>(source.getType()) &&
                 isSubtype(source.getType(), value.getType())
             ? source
             : value;
}

static bool takesSubtypes(Operation *op) {
  return (onlyReads(op) &&
          !isa<CopyToNonValueTensorOp, CopyToValueTensorOp>(op)) ||
         isa<OperatorOp, PrimIfYieldOp, PrimLoopConditionOp>(op);
}

/// Lets the users of `result` read `value` instead, if a cast can say so.
static void forward(Value value, OpResult result) {
  OpBuilder builder(result.getOwner());
  if (Value cast = castValue(builder, result.getLoc(), skipWidening(value),
                             result.getType()))
    result.replaceAllUsesWith(cast);
}

static void simplify(Operation *op) {
  if (takesSubtypes(op))
    for (OpOperand &operand : op->getOpOperands())
      operand.set(skipWidening(operand.get()));
  if (isCast(op) && op->getOperandTypes()[0] == op->getResultTypes()[0])
    return op->replaceAllUsesWith(op->getOperands());

  if (!isa<PrimTupleUnpackOp, PrimTupleIndexOp>(op))
    return;
  auto tuple = op->getOperand(0).getDefiningOp<PrimTupleConstructOp>();
  if (!tuple)
    return;
  OperandRange elements = tuple.getElements();
  if (isa<PrimTupleUnpackOp>(op)) {
    for (auto [element, result] : llvm::zip_equal(elements, op->getResults()))
      forward(element, result);
  } else if (auto index = op->getOperand(1).getDefiningOp<ConstantIntOp>()) {
    auto size = static_cast<int64_t>(elements.size());
    int64_t i = index.getValue();
    if (i < -size || i >= size)
      return;
    forward(elements[i < 0 ? i + size : i], op->getResult(0));
    // It is not trivially dead, since in general it may raise.
    if (op->use_empty())
      op->erase();
  }
}

//===----------------------------------------------------------------------===//
// Unused results
//===----------------------------------------------------------------------===//

/// torch-mlir finds a softmax's maximum with `aten.max.dim`. Its positions take
/// most of the time, and would hide the softmax from later passes.
static void dropUnusedPositions(Operation *op) {
  StringRef name = op->getName().getStringRef();
  bool isMax = name == "torch.aten.max.dim";
  if ((!isMax && name != "torch.aten.min.dim") || !op->getResult(1).use_empty())
    return;
  OpBuilder builder(op);
  Value dim = op->getOperand(1);
  Value dims = PrimListConstructOp::create(
      builder, op->getLoc(), builder.getType<ListType>(dim.getType()), dim);
  op->getResult(0).replaceAllUsesWith(createTorchOp(
      builder, op->getLoc(), isMax ? "aten.amax" : "aten.amin",
      {op->getOperand(0), dims, op->getOperand(2)}, op->getResultTypes()[0]));
  op->erase();
}

//===----------------------------------------------------------------------===//
// Signatures
//===----------------------------------------------------------------------===//

static LogicalResult applyTypeBounds(func::FuncOp function) {
  auto builder = OpBuilder::atBlockBegin(&function.front());
  SmallVector<DictionaryAttr> allAttrs;
  function.getAllArgAttrs(allAttrs);
  for (auto [argument, attrs] : llvm::zip(function.getArguments(), allAttrs)) {
    auto bound = attrs.getAs<TypeAttr>(kTypeBoundAttr);
    Type declared = argument.getType();
    if (!bound || !isa<ValueTensorType>(declared))
      continue;
    auto tensor = dyn_cast<BaseTensorType>(bound.getValue());
    if (!tensor || !isSubtype(tensor.withValueSemantics(), declared))
      return emitError(argument.getLoc())
             << kTypeBoundAttr << " is " << bound << ", which does not fit "
             << declared;
    argument.setType(tensor.withValueSemantics());
    auto cast = TensorStaticInfoCastOp::create(builder, argument.getLoc(),
                                               declared, argument);
    argument.replaceAllUsesExcept(cast, cast);
    NamedAttrList others(attrs);
    others.erase(kTypeBoundAttr);
    attrs = others.getDictionary(function.getContext());
  }
  function.setAllArgAttrs(allAttrs);
  return success();
}

namespace {
/// The results of a function, without tuples, plain lists and None.
struct FlatResults {
  LogicalResult add(OpBuilder &builder, Value value, DictionaryAttr valueAttrs,
                    unsigned depth = 0) {
    // A few tuples that each hold the last one twice make any number.
    constexpr size_t kMaxParts = 1 << 16;
    if (++numParts > kMaxParts || depth > kMaxDepth)
      return emitModelError(value.getLoc())
             << "the results have more than " << kMaxParts
             << " parts, or nest more than " << kMaxDepth << " deep";
    value = skipWidening(value);
    if (isa<NoneType>(value.getType()))
      return success();
    auto type = dyn_cast<TupleType>(value.getType());
    auto list = value.getDefiningOp<PrimListConstructOp>();
    // Another user could change the list.
    if (!type && !(list && list->hasOneUse())) {
      values.push_back(value);
      attrs.push_back(valueAttrs);
      return success();
    }

    ValueRange elements;
    if (list || value.getDefiningOp<PrimTupleConstructOp>())
      elements = value.getDefiningOp()->getOperands();
    else
      elements = PrimTupleUnpackOp::create(builder, value.getLoc(),
                                           type.getContainedTypes(), value)
                     .getElements();
    auto name = valueAttrs.getAs<StringAttr>(kNameAttr);
    for (auto [index, element] : llvm::enumerate(elements)) {
      NamedAttrList elementAttrs(valueAttrs);
      if (name)
        elementAttrs.set(kNameAttr, builder.getStringAttr(name.getValue() +
                                                          "." + Twine(index)));
      if (failed(add(builder, element,
                     elementAttrs.getDictionary(builder.getContext()),
                     depth + 1)))
        return failure();
    }
    return success();
  }

  SmallVector<Value> values;
  SmallVector<DictionaryAttr> attrs;
  size_t numParts = 0;
};
} // namespace

static LogicalResult flattenResults(func::FuncOp function) {
  Operation *exit = &function.front().back();
  OpBuilder builder(exit);
  SmallVector<DictionaryAttr> allAttrs;
  function.getAllResultAttrs(allAttrs);
  FlatResults results;
  for (auto [value, attrs] : llvm::zip_equal(exit->getOperands(), allAttrs))
    if (failed(results.add(builder, value, attrs)))
      return failure();
  exit->setOperands(results.values);
  updateFunctionType(function);
  function.setAllResultAttrs(results.attrs);
  return success();
}

namespace {
struct SimplifyValuesPass : impl::SimplifyValuesBase<SimplifyValuesPass> {
  void runOnOperation() override {
    DenseSet<StringAttr> referenced = getReferencedSymbols(getOperation());
    for (func::FuncOp function : getOperation().getOps<func::FuncOp>()) {
      if (function.isExternal() || getPhase(function) != Phase::Torch)
        continue;
      bool ownsSignature = function.getBody().hasOneBlock() &&
                           isa<func::ReturnOp>(function.front().back()) &&
                           !referenced.contains(function.getSymNameAttr());
      if (ownsSignature && failed(applyTypeBounds(function)))
        return signalPassFailure();
      function.walk(simplify);
      if (ownsSignature && failed(flattenResults(function)))
        return signalPassFailure();
      function.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
        if (isTorchOp(op) && isOpTriviallyDead(op))
          op->erase();
      });
      function.walk(dropUnusedPositions);
    }
  }
};
} // namespace

} // namespace ingle::torch

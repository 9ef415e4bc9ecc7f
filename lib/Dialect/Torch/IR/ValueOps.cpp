//===- ValueOps.cpp - Constants, containers, tensors and control flow -----===//

#include "ingle/Dialect/Torch/IR/TorchOps.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace ingle::torch {

/// Checks that `types`, each one a `what`, may stand for `declared`.
static LogicalResult verifyFit(Operation *op, StringRef what, TypeRange types,
                               TypeRange declared) {
  if (types.size() != declared.size())
    return op->emitOpError() << "has " << types.size() << " " << what
                             << "s, but needs " << declared.size();
  for (auto [index, type, bound] : llvm::enumerate(types, declared))
    if (!isSubtype(type, bound))
      return op->emitOpError() << what << " #" << index << " is " << type
                               << ", which does not fit " << bound;
  return success();
}

static LogicalResult verifyEachFits(Operation *op, StringRef what,
                                    TypeRange types, Type declared) {
  return verifyFit(op, what, types, SmallVector<Type>(types.size(), declared));
}

//===----------------------------------------------------------------------===//
// Constants
//===----------------------------------------------------------------------===//

OpFoldResult ConstantIntOp::fold(FoldAdaptor) { return getValueAttr(); }
OpFoldResult ConstantFloatOp::fold(FoldAdaptor) { return getValueAttr(); }
OpFoldResult ConstantBoolOp::fold(FoldAdaptor) { return getValueAttr(); }
OpFoldResult ConstantStrOp::fold(FoldAdaptor) { return getValueAttr(); }
OpFoldResult ConstantDeviceOp::fold(FoldAdaptor) { return getValueAttr(); }
OpFoldResult ConstantNoneOp::fold(FoldAdaptor) {
  return TypeAttr::get(getType());
}

void ConstantIntOp::getAsmResultNames(OpAsmSetValueNameFn setName) {
  setName(getResult(), "int" + std::to_string(getValue()));
}

void ConstantFloatOp::getAsmResultNames(OpAsmSetValueNameFn setName) {
  SmallString<32> name("float");
  getValue().toString(name, /*FormatPrecision=*/6, /*FormatMaxPadding=*/0,
                      /*TruncateZero=*/false);
  llvm::erase(name, '+');
  setName(getResult(), name);
}

void ConstantBoolOp::getAsmResultNames(OpAsmSetValueNameFn setName) {
  setName(getResult(), getValue() ? "true" : "false");
}
void ConstantStrOp::getAsmResultNames(OpAsmSetValueNameFn setName) {
  setName(getResult(), "str");
}
void ConstantDeviceOp::getAsmResultNames(OpAsmSetValueNameFn setName) {
  setName(getResult(), getValue());
}
void ConstantNoneOp::getAsmResultNames(OpAsmSetValueNameFn setName) {
  setName(getResult(), "none");
}

//===----------------------------------------------------------------------===//
// Containers
//===----------------------------------------------------------------------===//

LogicalResult PrimListConstructOp::verify() {
  return verifyEachFits(*this, "element", getElements().getTypes(),
                        getType().getContainedType());
}

LogicalResult PrimTupleConstructOp::verify() {
  return verifyFit(*this, "element", getElements().getTypes(),
                   getType().getContainedTypes());
}

LogicalResult PrimDictConstructOp::verify() {
  if (failed(verifyEachFits(*this, "key", getKeys().getTypes(),
                            getType().getKeyType())))
    return failure();
  return verifyFit(
      *this, "value", getValues().getTypes(),
      SmallVector<Type>(getKeys().size(), getType().getValueType()));
}

LogicalResult PrimTupleUnpackOp::verify() {
  size_t size = getTuple().getType().getContainedTypes().size();
  if (getNumResults() != size)
    return emitOpError() << "has " << getNumResults()
                         << " results for a tuple of " << size;
  return success();
}

//===----------------------------------------------------------------------===//
// Tensors and casts
//===----------------------------------------------------------------------===//

static LogicalResult emitLiteralMismatch(Operation *op, ElementsAttr value) {
  return op->emitOpError() << "of type " << op->getResult(0).getType()
                           << " cannot hold elements of type "
                           << value.getType();
}

LogicalResult ValueTensorLiteralOp::verify() {
  if (getLiteralType(getValue().getShapedType()) != getType())
    return emitLiteralMismatch(*this, getValue());
  return success();
}

LogicalResult NonValueTensorLiteralOp::verify() {
  ValueTensorType exact = getLiteralType(getValue().getShapedType());
  if (!exact)
    return emitLiteralMismatch(*this, getValue());
  if (!isSubtype(exact.withoutValueSemantics(), getType()))
    return emitLiteralMismatch(*this, getValue());
  return success();
}

LogicalResult DerefineOp::verify() {
  return verifyFit(*this, "operand", getOperand().getType(), getType());
}

LogicalResult TensorStaticInfoCastOp::verify() {
  BaseTensorType from = getOperand().getType();
  if (from.getTypeID() != getType().getTypeID())
    return emitOpError() << "cannot change whether a tensor is mutable; use "
                            "torch.copy.to_tensor or torch.copy.to_vtensor";
  if (!from.agreesWith(getType()))
    return emitOpError() << "cannot cast " << from << " to " << getType()
                         << ": their sizes or dtypes disagree";
  return success();
}

LogicalResult OverwriteTensorContentsOp::verify() {
  if (getOverwritten().getType().withValueSemantics() != getValue().getType())
    return emitOpError() << "needs two tensors of the same sizes and dtype";
  return success();
}

LogicalResult BindSymbolicShapeOp::verify() {
  AffineMap map = getShapeExpressions();
  if (map.getNumDims() != 0 || map.getNumSymbols() != getShapeSymbols().size())
    return emitOpError() << "needs a map with no dimension and "
                         << getShapeSymbols().size() << " symbols";
  for (Value symbol : getShapeSymbols())
    if (!symbol.getDefiningOp<SymbolicIntOp>())
      return emitOpError() << "takes only results of torch.symbolic_int";
  return success();
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

LogicalResult PrimIfOp::verifyRegions() {
  for (Region *region : getRegions()) {
    auto yield = dyn_cast<PrimIfYieldOp>(region->front().back());
    if (!yield)
      return emitOpError() << "regions must end with torch.prim.If.yield";
    if (failed(verifyFit(yield, "value", yield.getValues().getTypes(),
                         getResultTypes())))
      return failure();
  }
  return success();
}

LogicalResult PrimLoopOp::verifyRegions() {
  Block &body = getRegion().front();
  auto condition = dyn_cast<PrimLoopConditionOp>(body.back());
  if (!condition)
    return emitOpError() << "must end with torch.prim.Loop.condition";
  if (body.getNumArguments() == 0 ||
      !isa<IntType>(body.getArgument(0).getType()))
    return emitOpError() << "body must take a !torch.int first";

  // A value goes to the body or, when the loop ends, to the results.
  TypeRange initial = getInitialValues().getTypes();
  TypeRange next = condition.getValues().getTypes();
  for (TypeRange carried :
       {TypeRange(body.getArguments().drop_front()), TypeRange(getResults())})
    if (failed(verifyFit(*this, "initial value", initial, carried)) ||
        failed(verifyFit(condition, "value", next, carried)))
      return failure();
  return success();
}

} // namespace ingle::torch

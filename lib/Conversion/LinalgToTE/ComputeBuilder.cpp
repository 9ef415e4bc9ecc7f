//===- ComputeBuilder.cpp - Computes for upstream ops ---------------------===//

#include "ComputeBuilder.h"

#include "ingle/Dialect/Ingle/IR/Diagnostics.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

InFlightDiagnostic te::refuseToConvert(Operation *op) {
  return emitModelError(op->getLoc())
         << "cannot compile " << op->getName().getStringRef() << ": ";
}

IndexExprs ComputeBuilder::getVariables(ValueRange indices,
                                        ArrayRef<int64_t> extents) {
  IndexExprs variables;
  for (auto [index, extent] : llvm::zip_equal(indices, extents))
    variables.push_back(extent == 1 ? 0 : IndexExpr::variable(index, extent));
  return variables;
}

ComputeBuilder::Elements
ComputeBuilder::compute(TypeRange types,
                        function_ref<Elements(const IndexExprs &)> body) {
  // The callback's builder is this one.
  auto define = [&](OpBuilder &, Location, ValueRange indices) {
    return body(getVariables(indices, cast<ShapedType>(types[0]).getShape()));
  };
  return ComputeOp::create(*this, types, ValueRange(), define).getResults();
}

Value ComputeBuilder::compute(Type type,
                              function_ref<Value(const IndexExprs &)> body) {
  return compute(TypeRange(type),
                 [&](const IndexExprs &at) { return Elements{body(at)}; })[0];
}

Value ComputeBuilder::fill(Type type, TypedAttr element) {
  Value constant = arith::ConstantOp::create(*this, element);
  return compute(type, [&](const IndexExprs &) { return constant; });
}

bool te::hasConstantPadding(tensor::PadOp padded) {
  Value value = padded.getConstantPaddingValue();
  return value && getConstantIntValues(padded.getMixedLowPad()) &&
         (matchPattern(value, m_Constant()) ||
          !padded->isAncestor(value.getParentBlock()->getParentOp()));
}

Value ComputeBuilder::load(Value tensor, IndexExprs subscripts, Value pad) {
  if (auto padded = tensor.getDefiningOp<tensor::PadOp>();
      padded && !pad && hasConstantPadding(padded)) {
    for (auto [subscript, low] : llvm::zip(subscripts, padded.getMixedLowPad()))
      subscript = subscript - *getConstantIntValue(low);
    tensor = padded.getSource();
    pad = padded.getConstantPaddingValue();
    if (matchPattern(pad, m_Constant()))
      pad = clone(*pad.getDefiningOp())->getResult(0);
  }
  auto [map, operands] = toAffineMap(getContext(), subscripts);
  return LoadOp::create(*this, tensor, map, operands, pad);
}

Value ComputeBuilder::gather(Value tensor, ValueRange subscripts) {
  Value zero = arith::ConstantOp::create(
      *this, getZeroAttr(getElementTypeOrSelf(tensor)));
  return LoadOp::create(*this, tensor,
                        getMultiDimIdentityMap(subscripts.size()), subscripts,
                        zero);
}

void ComputeBuilder::checkBounds(
    tensor::ExtractOp extract,
    function_ref<Value(Value, Test)> holdsEverywhere) {
  for (auto [subscript, extent] : llvm::zip_equal(
           extract.getIndices(), extract.getTensor().getType().getShape())) {
    if (uint64_t(getConstantIntValue(subscript).value_or(extent)) <
        uint64_t(extent))
      continue;
    Value holds = holdsEverywhere(subscript, [&](Value position) -> Value {
      return arith::CmpIOp::create(
          *this, arith::CmpIPredicate::ult, position,
          arith::ConstantIndexOp::create(*this, extent));
    });
    cf::AssertOp::create(*this, holds,
                         "an index is out of bounds for an axis of size " +
                             std::to_string(extent));
  }
}

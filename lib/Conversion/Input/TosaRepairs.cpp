//===- TosaRepairs.cpp - Where MLIR 22 departs from TOSA's definitions ----===//

#include "Signs.h"
#include "Tosa.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace ingle;

//===----------------------------------------------------------------------===//
// Before the lowering
//===----------------------------------------------------------------------===//

/// Upstream makes invalid IR of a slice of an unsigned tensor.
static void hideSigns(tosa::SliceOp op) {
  Value result = op.getResult();
  Type type = result.getType();
  if (dropSign(type) == type)
    return;
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Value x = op.getInput1();
  op.getInput1Mutable().assign(
      UnrealizedConversionCastOp::create(builder, dropSign(x.getType()), x)
          .getResult(0));
  result.setType(dropSign(type));
  builder.setInsertionPointAfter(op);
  auto back = UnrealizedConversionCastOp::create(builder, type, result);
  result.replaceAllUsesExcept(back.getResult(0), back);
}

template <typename Op>
static bool ignoresNaN(Op op) {
  return op.getNanMode() == tosa::NanPropagationMode::IGNORE &&
         isa<FloatType>(getElementTypeOrSelf(op.getInput()));
}

/// 1 where `x` equals `other`, and otherwise 0.
static Value markEqual(ImplicitLocOpBuilder &builder, Value x, Value other) {
  auto type = cast<RankedTensorType>(x.getType());
  Value isEqual =
      tosa::EqualOp::create(builder, type.clone(builder.getI1Type()), x, other);
  return tosa::CastOp::create(builder, type.clone(builder.getI8Type()),
                              isEqual);
}

/// Upstream gives place 0, though that holds NaN, if the maximum is -inf.
static void searchForMaximum(tosa::ArgMaxOp op) {
  if (!ignoresNaN(op))
    return;
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Value x = op.getInput();
  Value most = tosa::ReduceMaxOp::create(builder, x, op.getAxis(),
                                         tosa::NanPropagationMode::IGNORE);
  op.getInputMutable().assign(markEqual(builder, x, most));
}

/// Upstream gives a number for a window that holds nothing but NaN.
static void keepWindowsOfNaN(tosa::MaxPool2dOp op) {
  if (!ignoresNaN(op))
    return;
  ImplicitLocOpBuilder builder(op.getLoc(), op->getContext());
  builder.setInsertionPointAfter(op);
  auto type = cast<TensorType>(op.getType());
  Value marks = tosa::MaxPool2dOp::create(
      builder, type.clone(builder.getI8Type()),
      markEqual(builder, op.getInput(), op.getInput()), op.getKernel(),
      op.getStride(), op.getPad());
  Value hasNumber =
      tosa::CastOp::create(builder, type.clone(builder.getI1Type()), marks);
  auto element = cast<FloatType>(type.getElementType());
  auto one = RankedTensorType::get({1, 1, 1, 1}, element);
  Value nan = tosa::ConstOp::create(
      builder, one,
      DenseElementsAttr::get(one,
                             APFloat::getNaN(element.getFloatSemantics())));
  auto chosen = tosa::SelectOp::create(builder, type, hasNumber, op, nan);
  op.getResult().replaceAllUsesExcept(chosen, chosen);
}

/// Upstream inserts each part into an empty tensor, so a part that is too
/// narrow at run time would leave a gap. Ingle checks tensor.concat's sizes.
static void joinAtOnce(tosa::ConcatOp op) {
  IRRewriter(op).replaceOpWithNewOp<tensor::ConcatOp>(
      op, op.getType(), op.getAxis(), op.getInput1());
}

/// Upstream makes invalid IR of a cast between f16 and bf16.
static void castByWayOfF32(tosa::CastOp op) {
  auto type = cast<TensorType>(op.getInput().getType());
  Type from = type.getElementType(), to = getElementTypeOrSelf(op.getType());
  if (!(from.isF16() && to.isBF16()) && !(from.isBF16() && to.isF16()))
    return;
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  op.getInputMutable().assign(tosa::CastOp::create(
      builder, type.clone(builder.getF32Type()), op.getInput()));
}

/// A condition has one element and any rank, but upstream reads it as rank 0.
static void collapseCondition(OpOperand &condition) {
  auto type = cast<RankedTensorType>(condition.get().getType());
  if (type.getRank() == 0)
    return;
  Operation *user = condition.getOwner();
  ImplicitLocOpBuilder builder(user->getLoc(), user);
  Value ones = builder.createOrFold<tensor::CastOp>(
      type.clone(SmallVector<int64_t>(type.getRank(), 1)), condition.get());
  condition.set(tensor::CollapseShapeOp::create(
      builder, ones, ArrayRef<ReassociationIndices>()));
}

void ingle::restateTosaOp(Operation *op) {
  llvm::TypeSwitch<Operation *>(op)
      .Case(searchForMaximum)
      .Case(keepWindowsOfNaN)
      .Case(joinAtOnce)
      .Case(castByWayOfF32)
      .Case(hideSigns)
      .Case([](tosa::IfOp branch) {
        collapseCondition(branch.getConditionMutable());
      })
      .Case([](tosa::WhileOp loop) {
        collapseCondition(loop.getCondGraph().front().back().getOpOperand(0));
      });
}

//===----------------------------------------------------------------------===//
// After it
//===----------------------------------------------------------------------===//

bool ingle::needsRepairOnceLowered(Operation *op) {
  using namespace tosa;
  return isa<ArgMaxOp, FFT2dOp, MaxPool2dOp, ReduceMaxOp, ReduceMinOp, ResizeOp,
             RFFT2dOp>(op);
}

template <typename Op>
static void replaceWithSameOperands(Operation *op) {
  IRRewriter(op).replaceOpWithNewOp<Op>(op, op->getOperand(0),
                                        op->getOperand(1));
}

void ingle::repairLoweredOp(Operation *op) {
  // A search for an extreme starts from a finite float, so it misses infinity.
  if (auto start = dyn_cast<arith::ConstantFloatOp>(op);
      start && start.value().isLargest())
    start.setValueAttr(FloatAttr::get(
        start.getType(), APFloat::getInf(start.value().getSemantics(),
                                         start.value().isNegative())));
  // A resize of integers rounds a place before the first pixel the wrong way.
  else if (isa<arith::DivSIOp>(op))
    replaceWithSameOperands<arith::FloorDivSIOp>(op);
  // A Fourier transform has ops of the index dialect, which no kernel takes.
  else if (isa<index::MulOp>(op))
    replaceWithSameOperands<arith::MulIOp>(op);
  else if (isa<index::RemUOp>(op))
    replaceWithSameOperands<arith::RemUIOp>(op);
}

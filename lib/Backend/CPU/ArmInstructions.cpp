//===- ArmInstructions.cpp - Arm's sums of products of integers -----------===//

#include "ArmInstructions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace ingle;

/// Upstream has ops for few of these intrinsics.
static Value callNeon(ImplicitLocOpBuilder &builder, StringRef name,
                      Type result, ValueRange operands) {
  return LLVM::CallIntrinsicOp::create(
             builder, result,
             builder.getStringAttr("llvm.aarch64.neon." + name), operands)
      .getResult(0);
}

/// Of each `stride` elements, takes `count` from `first` on.
static Value takeFromEach(ImplicitLocOpBuilder &builder, Value elements,
                          int64_t stride, int64_t first, int64_t count = 1) {
  int64_t length = cast<VectorType>(elements.getType()).getNumElements();
  SmallVector<int64_t> places;
  for (int64_t start = first; start < length; start += stride)
    llvm::append_range(places, llvm::seq(start, start + count));
  return vector::ShuffleOp::create(builder, elements, elements, places);
}

static Value widenElements(ImplicitLocOpBuilder &builder, Value elements,
                           Element element, unsigned bits) {
  Type type =
      cast<VectorType>(elements.getType()).clone(builder.getIntegerType(bits));
  if (type == elements.getType())
    return elements;
  if (element == Element::U8)
    return arith::ExtUIOp::create(builder, type, elements);
  return arith::ExtSIOp::create(builder, type, elements);
}

SmallVector<Value> ingle::emitArmDot(ImplicitLocOpBuilder &builder,
                                     const MatrixInstruction &row,
                                     ValueRange lhs, ValueRange rhs,
                                     ValueRange sums) {
  return {callNeon(builder, row.name, sums[0].getType(),
                   {sums[0], unpackWords(builder, lhs[0], row.lhs),
                    unpackWords(builder, rhs[0], row.rhs)})};
}

SmallVector<Value> ingle::emitTwoDots(ImplicitLocOpBuilder &builder,
                                      const MatrixInstruction &row,
                                      ValueRange lhs, ValueRange rhs,
                                      ValueRange sums) {
  auto type = cast<VectorType>(sums[0].getType());
  auto fill = [&](int32_t value) -> Value {
    return arith::ConstantOp::create(builder,
                                     DenseIntElementsAttr::get(type, value));
  };
  Value left = unpackWords(builder, lhs[0], Element::I8);
  Value right = unpackWords(builder, rhs[0], row.rhs);
  Value low = takeFromEach(builder, left, 2, 0);
  Value high = takeFromEach(builder, left, 2, 1);
  // Only the last addition waits for the earlier sums.
  Value own = callNeon(builder, "sdot", type, {fill(0), high, right});
  own = arith::ShLIOp::create(builder, own, fill(8));
  own = callNeon(builder, "usdot", type, {own, low, right});
  return {arith::AddIOp::create(builder, sums[0], own)};
}

SmallVector<Value> ingle::emitSmull(ImplicitLocOpBuilder &builder,
                                    const MatrixInstruction &row,
                                    ValueRange lhs, ValueRange rhs,
                                    ValueRange sums) {
  Value left = unpackWords(builder, lhs[0], row.lhs);
  Value right = unpackWords(builder, rhs[0], row.rhs), total = sums[0];
  // Two products of -128 do not fit in 16 bits, so `smlal` cannot add them.
  for (int64_t term = 0; term < row.terms; term += 2) {
    Value a = takeFromEach(builder, left, row.terms, term, 2);
    Value b = takeFromEach(builder, right, row.terms, term, 2);
    Value products = callNeon(builder, "smull",
                              VectorType::get(8, builder.getI16Type()), {a, b});
    total = arith::AddIOp::create(
        builder, total, callNeon(builder, "saddlp", total.getType(), products));
  }
  return {total};
}

SmallVector<Value> ingle::emitSmlal(ImplicitLocOpBuilder &builder,
                                    const MatrixInstruction &row,
                                    ValueRange lhs, ValueRange rhs,
                                    ValueRange sums) {
  Value left = unpackWords(builder, lhs[0], row.lhs);
  Value right = unpackWords(builder, rhs[0], row.rhs), total = sums[0];
  left = widenElements(builder, left, row.lhs, 16);
  // One shuffle brings the lanes of each term together, while they are narrow.
  constexpr int64_t kLanes = 4;
  auto places =
      llvm::map_to_vector(llvm::seq(row.terms * kLanes), [&](int64_t place) {
        return place % kLanes * row.terms + place / kLanes;
      });
  right = vector::ShuffleOp::create(builder, right, right, places);
  right = widenElements(builder, right, row.rhs, 16);
  for (int64_t term : llvm::seq(row.terms)) {
    // The instruction can name one element in place of a broadcast.
    Value a = lhs[0].getDefiningOp<vector::BroadcastOp>()
                  ? vector::ShuffleOp::create(
                        builder, left, left, SmallVector<int64_t>(kLanes, term))
                  : takeFromEach(builder, left, row.terms, term);
    Value b =
        takeFromEach(builder, right, row.terms * kLanes, term * kLanes, kLanes);
    total = arith::AddIOp::create(
        builder, total, callNeon(builder, "smull", total.getType(), {b, a}));
  }
  return {total};
}

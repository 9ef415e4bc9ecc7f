//===- MatrixInstruction.cpp - Instructions for sums of products ----------===//

#include "ingle/Backend/MatrixInstruction.h"

#include "ingle/Dialect/TE/IR/TEOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace ingle;

Type ingle::getElementType(Element element, MLIRContext *context) {
  Builder builder(context);
  switch (element) {
  case Element::F64:
    return builder.getF64Type();
  case Element::F32:
    return builder.getF32Type();
  case Element::TF32:
    return builder.getTF32Type();
  case Element::F16:
    return builder.getF16Type();
  case Element::BF16:
    return builder.getBF16Type();
  case Element::I32:
    return builder.getI32Type();
  case Element::I16:
    return builder.getI16Type();
  case Element::I8:
    return builder.getI8Type();
  case Element::U8:
    return builder.getIntegerType(8, /*isSigned=*/false);
  case Element::U7:
    return builder.getIntegerType(7, /*isSigned=*/false);
  }
  llvm_unreachable("unknown element");
}

static bool is(Element element, Type type) {
  return getElementType(element, type.getContext()) == type;
}

static bool canHold(Element element, Type type) {
  return is(element, type) ||
         (is(Element::U7, type) &&
          (element == Element::I8 || element == Element::U8));
}

static int64_t countLanes(Value vector) {
  return cast<VectorType>(vector.getType()).getNumElements();
}

/// So many lanes from `first` on. Those beyond the vector's end are poison.
static Value takeLanes(ImplicitLocOpBuilder &builder, Value vector,
                       int64_t first, int64_t count) {
  int64_t end = countLanes(vector);
  if (first == 0 && count == end)
    return vector;
  auto lanes = llvm::map_to_vector(llvm::seq(count), [&](int64_t lane) {
    return first + lane < end ? first + lane : vector::ShuffleOp::kPoisonIndex;
  });
  return vector::ShuffleOp::create(builder, vector, vector, lanes);
}

Value MatrixInstruction::emitForLanes(ImplicitLocOpBuilder &builder,
                                      const Target &target, Value lhs,
                                      Value rhs, Value sums) const {
  // LLVM splits and widens an FMA, but takes a dot product only in a register.
  if (termsPerWord == 1)
    return emit(builder, *this, lhs, rhs, sums).front();
  if (!isa<VectorType>(sums.getType())) {
    auto toVector = [&](Value scalar) -> Value {
      return vector::BroadcastOp::create(
          builder, VectorType::get(1, scalar.getType()), scalar);
    };
    Value left = toVector(lhs), right = toVector(rhs);
    return vector::ExtractOp::create(
        builder, emitForLanes(builder, target, left, right, toVector(sums)), 0);
  }

  constexpr int64_t kSumBytes = 4, kFewestLanes = 4;
  int64_t lanes = countLanes(sums);
  int64_t own = std::clamp<int64_t>(llvm::PowerOf2Ceil(lanes), kFewestLanes,
                                    target.vectorBytes / kSumBytes);
  Value result;
  for (int64_t first = 0; first < lanes; first += own) {
    Value left = takeLanes(builder, lhs, first, own);
    Value right = takeLanes(builder, rhs, first, own);
    Value part =
        emit(builder, *this, left, right, takeLanes(builder, sums, first, own))
            .front();
    result =
        result
            ? vector::ShuffleOp::create(builder, result, part,
                                        llvm::to_vector(llvm::seq(first + own)))
            : part;
  }
  return takeLanes(builder, result, 0, lanes);
}

const MatrixInstruction *
ingle::findLaneInstruction(const Target &target, Type lhs, Type rhs, Type sum,
                           std::optional<int64_t> termsPerWord) {
  for (const MatrixInstruction &row : target.instructions)
    if (row.columns == MatrixInstruction::kLanes && canHold(row.lhs, lhs) &&
        canHold(row.rhs, rhs) && is(row.sum, sum) &&
        row.termsPerWord == termsPerWord.value_or(row.termsPerWord))
      return &row;
  return nullptr;
}

std::pair<const MatrixInstruction *, unsigned>
ingle::findInstructionFor(Operation *product, const Target &target) {
  Type sum = product->getResult(0).getType();
  if (isa<arith::MulFOp, arith::MulIOp>(product))
    return {findLaneInstruction(target, sum, sum, sum), 0};
  auto dot = dyn_cast<te::DotOp>(product);
  if (!dot || dot->hasAttr(te::kPortableAttr))
    return {};
  std::array elements = {dot.getLhsElement(), dot.getRhsElement()};
  for (unsigned first : {0, 1})
    if (const MatrixInstruction *instruction =
            findLaneInstruction(target, elements[first], elements[1 - first],
                                sum, dot.countTerms()))
      return {instruction, first};
  return {};
}

const MatrixInstruction *ingle::findTileInstruction(const Target &target,
                                                    Type operand) {
  for (const MatrixInstruction &row : target.instructions)
    if (row.columns != MatrixInstruction::kLanes && is(row.lhs, operand) &&
        is(row.rhs, operand) && row.sum == Element::F32)
      return &row;
  return nullptr;
}

Value ingle::unpackWords(ImplicitLocOpBuilder &builder, Value words,
                         Element element) {
  Type type = getElementType(element, builder.getContext());
  unsigned bits = llvm::PowerOf2Ceil(type.getIntOrFloatBitWidth());
  if (type.isInteger())
    type = builder.getIntegerType(bits);
  int64_t terms =
      cast<VectorType>(words.getType()).getElementTypeBitWidth() / bits;
  return vector::BitCastOp::create(
      builder, VectorType::get(countLanes(words) * terms, type), words);
}

SmallVector<Value> ingle::emitFMA(ImplicitLocOpBuilder &builder,
                                  const MatrixInstruction &, ValueRange lhs,
                                  ValueRange rhs, ValueRange sums) {
  return {math::FmaOp::create(builder, lhs[0], rhs[0], sums[0])};
}

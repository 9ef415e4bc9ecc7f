//===- MatrixInstruction.cpp - Instructions for sums of products ----------===//

#include "ingle/Backend/MatrixInstruction.h"

#include "mlir/Dialect/Math/IR/Math.h"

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
  }
  llvm_unreachable("unknown element");
}

static bool is(Element element, Type type) {
  return getElementType(element, type.getContext()) == type;
}

bool MatrixInstruction::takesLanes(int64_t lanes, const Target &target) const {
  // LLVM splits and widens an FMA, but takes a dot product only in a register.
  constexpr int64_t kWordBytes = 4, kNarrowestRegister = 16;
  int64_t bytes = lanes * kWordBytes;
  return termsPerWord == 1 ||
         (llvm::isPowerOf2_64(bytes) && bytes >= kNarrowestRegister &&
          bytes <= target.vectorBytes);
}

const MatrixInstruction *
ingle::findLaneInstruction(const Target &target, Type lhs, Type rhs, Type sum) {
  for (const MatrixInstruction &row : target.instructions)
    if (row.columns == MatrixInstruction::kLanes && is(row.lhs, lhs) &&
        is(row.rhs, rhs) && is(row.sum, sum))
      return &row;
  return nullptr;
}

const MatrixInstruction *ingle::findTileInstruction(const Target &target,
                                                    Type operand) {
  for (const MatrixInstruction &row : target.instructions)
    if (row.columns != MatrixInstruction::kLanes && is(row.lhs, operand) &&
        is(row.rhs, operand) && row.sum == Element::F32)
      return &row;
  return nullptr;
}

SmallVector<Value> ingle::emitFMA(ImplicitLocOpBuilder &builder,
                                  const MatrixInstruction &, ValueRange lhs,
                                  ValueRange rhs, ValueRange sums) {
  return {math::FmaOp::create(builder, lhs[0], rhs[0], sums[0])};
}

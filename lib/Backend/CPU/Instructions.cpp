//===- Instructions.cpp - The matrix instructions of CPUs -----------------===//

#include "CPUBackend.h"
#include "ingle/Backend/MatrixInstruction.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/X86Vector/X86VectorDialect.h"

using namespace mlir;
using namespace ingle;

/// Sees a vector of words as one of the elements that they hold.
static Value unpack(ImplicitLocOpBuilder &builder, Value words,
                    Element element) {
  Type type = getElementType(element, builder.getContext());
  unsigned bits = type.getIntOrFloatBitWidth();
  int64_t lanes = cast<VectorType>(words.getType()).getNumElements();
  if (type.isInteger())
    type = builder.getIntegerType(bits);
  return vector::BitCastOp::create(
      builder, VectorType::get(lanes * 32 / bits, type), words);
}

static SmallVector<Value> emitBF16Dot(ImplicitLocOpBuilder &builder,
                                      const MatrixInstruction &row,
                                      ValueRange lhs, ValueRange rhs,
                                      ValueRange sums) {
  Value left = unpack(builder, lhs[0], row.lhs);
  Value right = unpack(builder, rhs[0], row.rhs);
  return {x86vector::DotBF16Op::create(builder, sums[0], left, right)};
}

ArrayRef<MatrixInstruction> CPUBackend::getInstructionTable() {
  using enum Element;
  using enum Feature;
  constexpr int64_t kLanes = MatrixInstruction::kLanes;
  // Name, features, shape as rows, columns and terms, types as lhs, rhs and
  // sum, terms in a word, and emitter.
  static constexpr MatrixInstruction kTable[] = {
      {"fma", {FMA}, 1, kLanes, 1, F32, F32, F32, 1, emitFMA},
      {"fma", {FMA}, 1, kLanes, 1, F64, F64, F64, 1, emitFMA},
      {"vdpbf16ps",
       {AVX512BF16},
       1,
       kLanes,
       2,
       BF16,
       BF16,
       F32,
       2,
       emitBF16Dot},
  };
  return kTable;
}

//===- Instructions.cpp - The matrix instructions of CPUs -----------------===//

#include "CPUBackend.h"
#include "ingle/Backend/MatrixInstruction.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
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

/// Upstream has no op for it.
static SmallVector<Value> emitPmaddwd(ImplicitLocOpBuilder &builder,
                                      const MatrixInstruction &row,
                                      ValueRange lhs, ValueRange rhs,
                                      ValueRange sums) {
  auto type = cast<VectorType>(sums[0].getType());
  StringRef name = type.getNumElements() == 4 ? "llvm.x86.sse2.pmadd.wd"
                   : type.getNumElements() == 8
                       ? "llvm.x86.avx2.pmadd.wd"
                       : "llvm.x86.avx512.pmaddw.d.512";
  Value left = unpack(builder, lhs[0], row.lhs);
  Value right = unpack(builder, rhs[0], row.rhs);
  auto pairs = LLVM::CallIntrinsicOp::create(
      builder, type, builder.getStringAttr(name), ValueRange{left, right});
  return {arith::AddIOp::create(builder, sums[0], pairs.getResult(0))};
}

ArrayRef<MatrixInstruction> CPUBackend::getInstructionTable() {
  using enum Element;
  using enum Feature;
  constexpr int64_t kLanes = MatrixInstruction::kLanes;
  // Name, features, shape as rows, columns and terms, types as lhs, rhs and
  // sum, terms in a word, and emitter.
  // clang-format off
  static constexpr MatrixInstruction kTable[] = {
    {"fma",       {FMA},        1, kLanes, 1, F32,  F32,  F32, 1, emitFMA},
    {"fma",       {FMA},        1, kLanes, 1, F64,  F64,  F64, 1, emitFMA},
    {"vdpbf16ps", {AVX512BF16}, 1, kLanes, 2, BF16, BF16, F32, 2, emitBF16Dot},
    {"pmaddwd",   {X86V1},      1, kLanes, 2, I16,  I16,  I32, 2, emitPmaddwd},
  };
  // clang-format on
  return kTable;
}

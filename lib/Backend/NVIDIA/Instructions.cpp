//===- Instructions.cpp - The matrix instructions of GPUs -----------------===//

#include "NVIDIABackend.h"
#include "ingle/Backend/MatrixInstruction.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace ingle;

/// Upstream's nvgpu.mma.sync cannot lower bfloat16, so this is NVVM's op.
static SmallVector<Value> emitMmaSync(ImplicitLocOpBuilder &builder,
                                      const MatrixInstruction &row,
                                      ValueRange lhs, ValueRange rhs,
                                      ValueRange sums) {
  using NVVM::MMALayout, NVVM::MMATypes;
  MMATypes type = row.lhs == Element::TF32  ? MMATypes::tf32
                  : row.lhs == Element::F16 ? MMATypes::f16
                                            : MMATypes::bf16;
  auto result = LLVM::LLVMStructType::getLiteral(
      builder.getContext(), llvm::to_vector(sums.getTypes()));
  Value added = NVVM::MmaOp::create(
      builder, result, lhs, rhs, sums, {row.rows, row.columns, row.terms},
      std::nullopt, std::nullopt, std::array{type, type},
      std::array{MMALayout::row, MMALayout::col});
  SmallVector<Value> next;
  for (int64_t number : llvm::seq<int64_t>(sums.size()))
    next.push_back(LLVM::ExtractValueOp::create(builder, added, number));
  return next;
}

ArrayRef<MatrixInstruction> NVIDIABackend::getInstructionTable() {
  using enum Element;
  using enum Feature;
  constexpr int64_t kLanes = MatrixInstruction::kLanes;
  // Name, features, shape as rows, columns and terms, types as lhs, rhs and
  // sum, terms in a word, and emitter. Tensor cores take plain tensors, since
  // ldmatrix makes their words.
  static constexpr MatrixInstruction kTable[] = {
      {"fma", {FMA}, 1, kLanes, 1, F32, F32, F32, 1, emitFMA},
      {"fma", {FMA}, 1, kLanes, 1, F64, F64, F64, 1, emitFMA},
      {"mma.sync", {SM80}, 16, 8, 16, F16, F16, F32, 1, emitMmaSync},
      {"mma.sync", {SM80}, 16, 8, 16, BF16, BF16, F32, 1, emitMmaSync},
      {"mma.sync", {SM80}, 16, 8, 8, TF32, TF32, F32, 1, emitMmaSync},
  };
  return kTable;
}

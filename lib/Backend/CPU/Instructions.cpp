//===- Instructions.cpp - The matrix instructions of CPUs -----------------===//

#include "ArmInstructions.h"
#include "CPUBackend.h"
#include "ingle/Backend/MatrixInstruction.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/X86Vector/X86VectorDialect.h"

using namespace mlir;
using namespace ingle;

static SmallVector<Value> emitBF16Dot(ImplicitLocOpBuilder &builder,
                                      const MatrixInstruction &row,
                                      ValueRange lhs, ValueRange rhs,
                                      ValueRange sums) {
  Value left = unpackWords(builder, lhs[0], row.lhs);
  Value right = unpackWords(builder, rhs[0], row.rhs);
  return {x86vector::DotBF16Op::create(builder, sums[0], left, right)};
}

/// Calls an intrinsic that upstream has no op for. It has a name for each
/// register, of 128, 256 and 512 bits.
static Value callX86(ImplicitLocOpBuilder &builder,
                     std::array<StringRef, 3> names, Type result,
                     ValueRange operands) {
  auto type = cast<VectorType>(result);
  int64_t bits = type.getNumElements() * type.getElementTypeBitWidth();
  StringAttr name = builder.getStringAttr("llvm.x86." + names[bits / 256]);
  return LLVM::CallIntrinsicOp::create(builder, type, name, operands)
      .getResult(0);
}

/// A vector of 16-bit integers that fills the same register as `sums`.
static VectorType getShortsType(Value sums) {
  return VectorType::get(2 * cast<VectorType>(sums.getType()).getNumElements(),
                         IntegerType::get(sums.getContext(), 16));
}

static Value fillShorts(ImplicitLocOpBuilder &builder, Value sums,
                        int16_t value) {
  return arith::ConstantOp::create(
      builder, DenseIntElementsAttr::get(getShortsType(sums), value));
}

static Value addWithPmaddwd(ImplicitLocOpBuilder &builder, Value lhs, Value rhs,
                            Value sums) {
  Value pairs = callX86(
      builder, {"sse2.pmadd.wd", "avx2.pmadd.wd", "avx512.pmaddw.d.512"},
      sums.getType(), {lhs, rhs});
  return arith::AddIOp::create(builder, sums, pairs);
}

static Value addWithVpdpwssd(ImplicitLocOpBuilder &builder, Value lhs,
                             Value rhs, Value sums) {
  return callX86(
      builder,
      {"avx512.vpdpwssd.128", "avx512.vpdpwssd.256", "avx512.vpdpwssd.512"},
      sums.getType(), {sums, lhs, rhs});
}

/// For `addPairs`, which multiplies two 16-bit integers in each lane. The rows
/// of a tile share the widening of bytes.
template <Value addPairs(ImplicitLocOpBuilder &, Value, Value, Value)>
static SmallVector<Value>
emitPairs(ImplicitLocOpBuilder &builder, const MatrixInstruction &row,
          ValueRange lhs, ValueRange rhs, ValueRange sums) {
  VectorType shorts = getShortsType(sums[0]);
  Value left = unpackWords(builder, lhs[0], row.lhs);
  if (row.termsPerWord == 2) {
    Value right = unpackWords(builder, rhs[0], row.rhs);
    if (row.rhs == Element::I8)
      right = arith::ExtSIOp::create(builder, shorts, right);
    else if (row.rhs == Element::U8)
      right = arith::ExtUIOp::create(builder, shorts, right);
    return {addPairs(builder, left, right, sums[0])};
  }

  // Shifts widen the even bytes of a word, and then the odd ones.
  Value bytes = unpackWords(builder, rhs[0], Element::I16);
  Value eight = fillShorts(builder, sums[0], 8), total = sums[0];
  for (int64_t parity : {0, 1}) {
    Value right =
        parity ? bytes : Value(arith::ShLIOp::create(builder, bytes, eight));
    if (row.rhs == Element::I8)
      right = arith::ShRSIOp::create(builder, right, eight);
    else
      right = arith::ShRUIOp::create(builder, right, eight);
    auto places =
        llvm::map_to_vector(llvm::seq(shorts.getNumElements()),
                            [&](int64_t place) { return 2 * place + parity; });
    total = addPairs(builder,
                     vector::ShuffleOp::create(builder, left, left, places),
                     right, total);
  }
  return {total};
}

/// It saturates at 16 bits, which two products of a `ui7` never reach.
static SmallVector<Value> emitPmaddubsw(ImplicitLocOpBuilder &builder,
                                        const MatrixInstruction &row,
                                        ValueRange lhs, ValueRange rhs,
                                        ValueRange sums) {
  Value pairs = callX86(
      builder,
      {"ssse3.pmadd.ub.sw.128", "avx2.pmadd.ub.sw", "avx512.pmaddubs.w.512"},
      getShortsType(sums[0]),
      {unpackWords(builder, lhs[0], row.lhs),
       unpackWords(builder, rhs[0], row.rhs)});
  return {
      addWithPmaddwd(builder, pairs, fillShorts(builder, sums[0], 1), sums[0])};
}

static SmallVector<Value> emitVpdpbusd(ImplicitLocOpBuilder &builder,
                                       const MatrixInstruction &row,
                                       ValueRange lhs, ValueRange rhs,
                                       ValueRange sums) {
  return {callX86(
      builder,
      {"avx512.vpdpbusd.128", "avx512.vpdpbusd.256", "avx512.vpdpbusd.512"},
      sums[0].getType(),
      {sums[0], unpackWords(builder, lhs[0], row.lhs),
       unpackWords(builder, rhs[0], row.rhs)})};
}

ArrayRef<MatrixInstruction> CPUBackend::getInstructionTable() {
  using enum Element;
  using enum Feature;
  constexpr int64_t kLanes = MatrixInstruction::kLanes;
  constexpr auto *emitVpdpwssd = emitPairs<addWithVpdpwssd>;
  constexpr auto *emitPmaddwd = emitPairs<addWithPmaddwd>;
  // Name, features, shape as rows, columns and terms, types as lhs, rhs and
  // sum, terms in a word, emitter, and temporaries. The first row that takes a
  // weight's elements decides how many of them share a word.
  // clang-format off
  static constexpr MatrixInstruction kTable[] = {
    {"fma",       {FMA},        1, kLanes, 1, F32,  F32,  F32, 1, emitFMA},
    {"fma",       {FMA},        1, kLanes, 1, F64,  F64,  F64, 1, emitFMA},
    {"vdpbf16ps", {AVX512BF16}, 1, kLanes, 2, BF16, BF16, F32, 2, emitBF16Dot},

    {"vpdpbusd",  {AVX512VNNI}, 1, kLanes, 4, U8,   I8,   I32, 4, emitVpdpbusd},
    {"vpdpwssd",  {AVX512VNNI}, 1, kLanes, 2, I16,  I16,  I32, 2, emitVpdpwssd},
    {"vpdpwssd",  {AVX512VNNI}, 1, kLanes, 4, I16,  I8,   I32, 4, emitVpdpwssd, 4},
    {"vpdpwssd",  {AVX512VNNI}, 1, kLanes, 4, I16,  U8,   I32, 4, emitVpdpwssd, 4},
    {"vpdpbusd",  {AVXVNNI},    1, kLanes, 4, U8,   I8,   I32, 4, emitVpdpbusd},
    {"vpdpwssd",  {AVXVNNI},    1, kLanes, 2, I16,  I16,  I32, 2, emitVpdpwssd},
    {"vpdpwssd",  {AVXVNNI},    1, kLanes, 4, I16,  I8,   I32, 4, emitVpdpwssd, 4},
    {"vpdpwssd",  {AVXVNNI},    1, kLanes, 4, I16,  U8,   I32, 4, emitVpdpwssd, 4},

    {"pmaddwd",   {X86V1},      1, kLanes, 2, I16,  I16,  I32, 2, emitPmaddwd, 1},
    {"pmaddwd",   {X86V1},      1, kLanes, 2, I16,  I8,   I32, 2, emitPmaddwd, 1},
    {"pmaddwd",   {X86V1},      1, kLanes, 2, I16,  U8,   I32, 2, emitPmaddwd, 1},
    {"pmaddwd",   {X86V1},      1, kLanes, 4, I16,  I8,   I32, 4, emitPmaddwd, 5},
    {"pmaddwd",   {X86V1},      1, kLanes, 4, I16,  U8,   I32, 4, emitPmaddwd, 5},
    {"pmaddubsw", {X86V2},      1, kLanes, 4, U7,   I8,   I32, 4, emitPmaddubsw, 2},

    {"sdot",      {DotProd},    1, kLanes, 4, I8,   I8,   I32, 4, emitArmDot},
    {"udot",      {DotProd},    1, kLanes, 4, U8,   U8,   I32, 4, emitArmDot},
    {"usdot",     {I8MM},       1, kLanes, 4, U8,   I8,   I32, 4, emitArmDot},
    {"usdot",     {I8MM},       1, kLanes, 4, I16,  I8,   I32, 4, emitTwoDots, 3},

    {"smull",     {NEON},       1, kLanes, 2, I8,   I8,   I32, 2, emitSmull},
    {"smull",     {NEON},       1, kLanes, 4, I8,   I8,   I32, 4, emitSmull},
    {"smlal",     {NEON},       1, kLanes, 2, I16,  I16,  I32, 2, emitSmlal},
    {"smlal",     {NEON},       1, kLanes, 2, I16,  I8,   I32, 2, emitSmlal},
    {"smlal",     {NEON},       1, kLanes, 2, I16,  U8,   I32, 2, emitSmlal},
    {"smlal",     {NEON},       1, kLanes, 4, I16,  I8,   I32, 4, emitSmlal, 4},
    {"smlal",     {NEON},       1, kLanes, 4, I16,  U8,   I32, 4, emitSmlal, 4},
  };
  // clang-format on
  return kTable;
}

//===- Lookup.cpp - Bytes from a table of 16 ------------------------------===//

#include "Lookup.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/Endian.h"

using namespace mlir;
using namespace ingle;

namespace {
/// An intrinsic that takes a register of tables, one in each 16 bytes, and a
/// register of positions in them.
struct ByteShuffle {
  Feature needs;
  int64_t bytes;
  StringLiteral intrinsic;
};
} // namespace

static constexpr ByteShuffle kByteShuffles[] = {
    {Feature::X86V2, 16, "llvm.x86.ssse3.pshuf.b.128"},
    {Feature::X86V3, 32, "llvm.x86.avx2.pshuf.b"},
    {Feature::X86V4, 64, "llvm.x86.avx512.pshuf.b.512"},
    {Feature::NEON, 16, "llvm.aarch64.neon.tbl1"},
};

/// A constant that has `word` in each lane of `type`.
static Value repeatWord(ImplicitLocOpBuilder &builder, Type type,
                        int32_t word) {
  TypedAttr value = builder.getI32IntegerAttr(word);
  if (auto vector = dyn_cast<VectorType>(type))
    value = DenseElementsAttr::get(vector, word);
  return arith::ConstantOp::create(builder, value);
}

static Value lookUpByShuffle(ImplicitLocOpBuilder &builder, Value codes,
                             ArrayRef<int8_t> table,
                             const ByteShuffle &shuffle) {
  auto bytes = VectorType::get(shuffle.bytes, builder.getI8Type());
  SmallVector<int8_t> repeated;
  while (std::ssize(repeated) < shuffle.bytes)
    llvm::append_range(repeated, table);
  Value tables = arith::ConstantOp::create(
      builder, DenseElementsAttr::get(bytes, ArrayRef(repeated)));
  Value low = arith::AndIOp::create(
      builder, codes, repeatWord(builder, codes.getType(), 0x0f0f0f0f));
  Value positions = vector::BitCastOp::create(builder, bytes, low);
  auto entries = LLVM::CallIntrinsicOp::create(
      builder, bytes, builder.getStringAttr(shuffle.intrinsic),
      ValueRange{tables, positions});
  return vector::BitCastOp::create(builder, cast<VectorType>(codes.getType()),
                                   entries.getResult(0));
}

/// The table is four words. A code's two high bits pick one of them, and its
/// two low bits a byte of that.
static Value lookUpBySelects(ImplicitLocOpBuilder &builder, Value codes,
                             ArrayRef<int8_t> table) {
  auto number = [&](int32_t word) {
    return repeatWord(builder, codes.getType(), word);
  };
  auto getQuarter = [&](int64_t quarter) {
    return number(
        int32_t(llvm::support::endian::read32le(&table[4 * quarter])));
  };
  auto getBits = [&](Value word, Value first, int32_t mask) -> Value {
    return arith::AndIOp::create(
        builder, arith::ShRUIOp::create(builder, word, first), number(mask));
  };
  Value entries = number(0);
  for (int32_t place : {0, 8, 16, 24}) {
    Value high = getBits(codes, number(place + 2), 3), word = getQuarter(0);
    for (int32_t quarter : {1, 2, 3}) {
      Value isPicked = arith::CmpIOp::create(builder, arith::CmpIPredicate::eq,
                                             high, number(quarter));
      word =
          arith::SelectOp::create(builder, isPicked, getQuarter(quarter), word);
    }
    Value low = getBits(codes, number(place), 3);
    Value first = arith::MulIOp::create(builder, low, number(8));
    Value entry = getBits(word, first, 0xff);
    entries = arith::OrIOp::create(
        builder, entries, arith::ShLIOp::create(builder, entry, number(place)));
  }
  return entries;
}

Value te::emitLookup(ImplicitLocOpBuilder &builder, Value codes,
                     ArrayRef<int8_t> table,
                     const std::optional<Target> &target) {
  auto vector = dyn_cast<VectorType>(codes.getType());
  if (target && vector)
    for (const ByteShuffle &shuffle : kByteShuffles)
      if (target->has(shuffle.needs) &&
          shuffle.bytes == 4 * vector.getNumElements())
        return lookUpByShuffle(builder, codes, table, shuffle);
  return lookUpBySelects(builder, codes, table);
}

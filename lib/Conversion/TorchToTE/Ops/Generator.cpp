//===- Generator.cpp - Random bits, as a function of an index -------------===//

#include "Generator.h"

#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Runtime/Generator.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"

#include <cmath>
#include <numbers>

namespace ingle::lowering {

//===----------------------------------------------------------------------===//
// The cipher
//===----------------------------------------------------------------------===//

/// Unlike `>>`, it brings in zeros.
static Scalar shiftInZeros(Scalar x, int64_t count) {
  Builder &te = *x.builder;
  return te.emit<mlir::arith::ShRUIOp>(x.dtype, x.value,
                                       te.constant(count, x.dtype).value);
}

namespace {
/// 64 bits as two int32s.
struct CipherBlock {
  static CipherBlock of(Scalar bits) {
    return {bits.to(DType::Int32), (bits >> 32).to(DType::Int32)};
  }
  Scalar join() const {
    return (low.to(DType::Int64) & UINT32_MAX) | (high.to(DType::Int64) << 32);
  }

  Scalar low, high;
};
} // namespace

static CipherBlock threefry(CipherBlock key, CipherBlock x) {
  constexpr int kRotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
  constexpr int kRounds = 20, kParity = 0x1BD11BDA;
  Scalar keys[] = {key.low, key.high, key.low ^ key.high ^ kParity};
  auto addKey = [&](int number) {
    x = {x.low + keys[number % 3], x.high + (keys[(number + 1) % 3] + number)};
  };
  addKey(0);
  for (int round = 0; round < kRounds; ++round) {
    int rotation = kRotations[round % 8];
    x.low = x.low + x.high;
    Scalar left = x.high << rotation;
    x.high = (left | shiftInZeros(x.high, 32 - rotation)) ^ x.low;
    if (round % 4 == 3)
      addKey(round / 4 + 1);
  }
  return x;
}

//===----------------------------------------------------------------------===//
// The state
//===----------------------------------------------------------------------===//

/// The global that holds a GeneratorState. The runtime gives it its seed.
static mlir::ml_program::GlobalOp getOrAddGenerator(mlir::ModuleOp module) {
  using mlir::ml_program::GlobalOp;
  for (GlobalOp global : module.getOps<GlobalOp>())
    if (global.getSymName() == kGeneratorName)
      return global;
  auto builder = mlir::OpBuilder::atBlockBegin(module.getBody());
  // No checkpoint is asked for it.
  mlir::NamedAttrList names(
      module->getAttrOfType<mlir::DictionaryAttr>(kCheckpointNamesAttr));
  names.set(kGeneratorName, builder.getArrayAttr({}));
  module->setAttr(kCheckpointNamesAttr,
                  names.getDictionary(module.getContext()));
  return GlobalOp::create(
      builder, module.getLoc(), kGeneratorName,
      mlir::RankedTensorType::get({2}, builder.getI64Type()),
      /*is_mutable=*/true, /*value=*/nullptr, builder.getStringAttr("private"));
}

/// Counts a draw, and gives its key as two int32s.
static Tensor advanceGenerator(Lowering &te) {
  mlir::OpBuilder &ops = te.getOpBuilder();
  mlir::Location loc = te.getOp()->getLoc();
  auto global =
      getOrAddGenerator(te.getOp()->getParentOfType<mlir::ModuleOp>());
  auto name = mlir::SymbolRefAttr::get(global);
  Tensor state{
      &te,
      mlir::ml_program::GlobalLoadOp::create(ops, loc, global.getType(), name),
      DType::Int64};
  Tensors made = te.compute({2}, 2, [&](const Indices &i) {
    Scalar seed = state[{Index(0)}], draws = state[{Index(1)}];
    CipherBlock key = threefry(CipherBlock::of(seed), CipherBlock::of(draws));
    Scalar isFirst = te.position(i[0]) == 0;
    return Scalars{select(isFirst, key.low, key.high),
                   select(isFirst, seed, draws + 1)};
  });
  mlir::ml_program::GlobalStoreOp::create(ops, loc, name, made[1].value);
  return made[0];
}

//===----------------------------------------------------------------------===//
// Draws
//===----------------------------------------------------------------------===//

int64_t countDigits(DType dtype) {
  return dtype == DType::BFloat16  ? 8
         : dtype == DType::Float16 ? 11
         : dtype == DType::Float32 ? 24
                                   : 53;
}

static CipherBlock encrypt(Tensor key, Scalar counter) {
  return threefry({key[{Index(0)}], key[{Index(1)}]}, CipherBlock::of(counter));
}

/// The first `digits` bits of a word as a float32 below 1.
static Scalar toUnitFloat(Scalar word, int64_t digits) {
  return shiftInZeros(word, 32 - digits).to(DType::Float32) *
         std::ldexp(1.0, -digits);
}

/// An odd multiple of 2^-53. Few CPUs convert a vector of int64s, so this makes
/// the bits of a float64 from 1 to 2.
static Scalar toOpenFraction(CipherBlock block) {
  constexpr int64_t kBitsOfOne = int64_t{0x3FF} << 52;
  Scalar bits = shiftInZeros(block.join(), 12) | kBitsOfOne;
  return reinterpret(bits, DType::Float64) - (1 - 0x1p-53);
}

Draw::Draw(Lowering &te, Sizes shape)
    : te(te), shape(std::move(shape)), key(advanceGenerator(te)) {}

Scalar Draw::locate(const Indices &i) const {
  return te.position(te::linearize(i, shape));
}

Scalar Draw::bits(const Indices &i) const {
  return encrypt(key, locate(i)).join();
}

Scalar Draw::fraction(const Indices &i) const {
  return toOpenFraction(encrypt(key, locate(i)));
}

Scalar Draw::uniform(const Indices &i, DType dtype) const {
  if (dtype == DType::Float64)
    return fraction(i);
  return toUnitFloat(encrypt(key, locate(i)).high, countDigits(dtype))
      .to(dtype);
}

/// By the Box-Muller transform.
Scalar Draw::normal(const Indices &i, DType dtype) const {
  auto transform = [&](Scalar radial, Scalar turns) {
    Scalar radius = sqrt(-2 * log(radial));
    return (radius * cos(2 * std::numbers::pi * turns)).to(dtype);
  };
  Scalar position = locate(i);
  CipherBlock block = encrypt(key, position);
  // A float64 needs a second block, and no element has a negative position.
  if (dtype == DType::Float64)
    return transform(toOpenFraction(block),
                     toOpenFraction(encrypt(key, ~position)));
  // The least radial value decides how far the tails reach: 6.7 deviations.
  return transform(toUnitFloat(block.high, 31) + 0x1p-32,
                   toUnitFloat(block.low, countDigits(DType::Float32)));
}

} // namespace ingle::lowering

//===- Halves.cpp - Casts between float16 and float32 ---------------------===//

#include "Functions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace ingle::vmath {

/// A float32 has this many more bits of fraction, and this much more bias.
static constexpr int64_t kExtraBits = 13, kExtraBias = int64_t{112} << 23;
static constexpr double kLeastNormalHalf = 0x1p-14;

static Lanes widenHalf(Lanes x) {
  Lanes bits = toBits(x).cast<arith::ExtUIOp>(x.builder->getI32Type());
  Lanes size = bits & 0x7FFF, normal = (size << kExtraBits) + kExtraBias;
  // Infinity and NaN fill the exponent, and a denormal counts units of 2^-24.
  Lanes wide = select(size < 0x7C00, normal, normal + kExtraBias);
  wide = select(size < 0x400, toBits(toFloat(size) * 0x1p-24), wide);
  return fromBits(wide | ((bits ^ size) << 16));
}

static Lanes roundToHalf(Lanes x) {
  Lanes size = atMost(abs(x), 0x1p16), bits = toBits(size);
  Lanes odd = (bits >> kExtraBits) & 1;
  Lanes normal = (bits + odd + (0xFFF - kExtraBias)) >> kExtraBits;
  // The last bit of 0.5 is worth as much as that of a denormal half.
  Lanes denormal = toBits(size + 0.5) - x.getBitsOf(0.5);
  Lanes narrow = select(size < kLeastNormalHalf, denormal, normal);
  narrow = select(x != x, 0x7E00, narrow) | ((toBits(x) >> 16) & -0x8000);
  return narrow.cast<arith::TruncIOp>(x.builder->getI16Type())
      .cast<arith::BitcastOp>(x.builder->getF16Type());
}

bool needsInlineCast(Lanes x, Type element) {
  Type from = x.getElement();
  return x.has(Feature::X86V1) && !x.has(Feature::X86V3) &&
         isa<VectorType>(x.value.getType()) &&
         ((from.isF16() && element.isF32()) ||
          (from.isF32() && element.isF16()));
}

Lanes castFloats(Lanes x, Type element) {
  if (x.getElement() == element)
    return x;
  if (needsInlineCast(x, element))
    return element.isF32() ? widenHalf(x) : roundToHalf(x);
  return element.getIntOrFloatBitWidth() > x.getWidth()
             ? x.cast<arith::ExtFOp>(element)
             : x.cast<arith::TruncFOp>(element);
}

} // namespace ingle::vmath

//===- Rounding.cpp - Whole numbers, quotients and remainders -------------===//

#include "Functions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace ingle::vmath {

bool roundsNatively(const Target &target) {
  return !target.has(Feature::X86V1) || target.has(Feature::X86V2);
}

Lanes roundEven(Lanes x) {
  if (roundsNatively(x.builder->target))
    return x.emit<math::RoundEvenOp>(x.value);
  Lanes size = abs(x);
  double limit = x.getWholeLimit();
  return copySign(select(size < limit, (size + limit) - limit, size), x);
}

Lanes floor(Lanes x) {
  Lanes nearest = roundEven(x);
  return select(nearest > x, nearest - 1, nearest);
}

Lanes ceil(Lanes x) { return -floor(-x); }

Lanes trunc(Lanes x) {
  if (roundsNatively(x.builder->target))
    return x.emit<math::TruncOp>(x.value);
  return copySign(floor(abs(x)), x);
}

Lanes round(Lanes x) {
  Lanes size = abs(x), whole = trunc(size);
  return copySign(select(size - whole >= 0.5, whole + 1, whole), x);
}

/// Takes a multiple of `divisor` from `rest`, and leaves half a float's bits
/// fewer, or less than the divisor. It may overshoot zero. What a rounded
/// quotient leaves is always a float, so nothing is lost.
static Lanes takeMultiple(Lanes rest, Lanes divisor) {
  // The quotient must not overflow.
  for (int i = 0; i < 2; ++i) {
    Lanes scaled = divisor * rest.pick(0x1p120, 0x1p1000);
    divisor = select(abs(rest) > scaled, scaled, divisor);
  }
  Lanes quotient = trunc(rest / divisor);
  if (rest.has(Feature::FMA))
    return fma(-quotient, divisor, rest);
  // Products of half a float's bits are exact, and these cannot overflow.
  auto shorten = [](Lanes x) {
    return fromBits(toBits(x) & -(int64_t{1} << x.pick(12, 27)));
  };
  Lanes count = shorten(quotient), high = shorten(divisor);
  return (rest - count * high) - count * (divisor - high);
}

/// One step is enough unless the quotient is huge.
Lanes fmod(Lanes x, Lanes y) {
  Lanes size = abs(x), divisor = abs(y);
  MathBuilder &builder = *x.builder;
  Lanes rest = x.emit<scf::WhileOp>(
      TypeRange(x.value.getType()), ValueRange(size.value),
      [&](OpBuilder &, Location, ValueRange arguments) {
        Lanes next = takeMultiple({&builder, arguments.front()}, divisor);
        scf::ConditionOp::create(builder, holdsAnywhere(abs(next) >= divisor),
                                 next.value);
      },
      [&](OpBuilder &, Location, ValueRange arguments) {
        scf::YieldOp::create(builder, arguments);
      });
  rest = select(rest < 0, rest + divisor, rest);
  return select(size < divisor, x, copySign(rest, x));
}

/// CPUs divide vectors only of floats. A quotient of integers that a float
/// holds is never rounded up to the next integer.
Lanes divideIntegers(Lanes a, Lanes b, bool isSigned) {
  MathBuilder &builder = *a.builder;
  if (a.getWidth() <= 32) {
    Type real =
        a.getWidth() <= 16 ? builder.getF32Type() : builder.getF64Type();
    auto convert = [&](Lanes x) {
      return isSigned ? x.cast<arith::SIToFPOp>(real)
                      : x.cast<arith::UIToFPOp>(real);
    };
    Lanes quotient = convert(a) / convert(b);
    return isSigned ? quotient.cast<arith::FPToSIOp>(a.getElement())
                    : quotient.cast<arith::FPToUIOp>(a.getElement());
  }
  constexpr int kBits = 50;
  int64_t offset = isSigned ? int64_t{1} << (kBits - 1) : 0;
  return branch(
      shiftDown((a + offset) | (b + offset), kBits) != 0,
      [&]() -> LanesList {
        return {isSigned ? a.emit<arith::DivSIOp>(a.value, b.value)
                         : a.emit<arith::DivUIOp>(a.value, b.value)};
      },
      [&]() -> LanesList {
        double rounder = a.getRounder();
        Lanes quotient = trunc(toFloat(a) / toFloat(b));
        return {toBits(quotient + rounder) - a.getBitsOf(rounder)};
      })[0];
}

} // namespace ingle::vmath

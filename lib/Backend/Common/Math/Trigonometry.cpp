//===- Trigonometry.cpp - Functions of angles, and their inverses ---------===//
//
// |x| = n pi/2 + r, where r is within about pi/4 of 0. Polynomials give the
// sine and the cosine of r, which n swaps and negates. Near a multiple of pi/2
// most digits of x cancel, so pi needs many more than a float has:
//
//   ordinary x   subtract n pi/2 in three parts (Cody and Waite)
//   huge x       multiply by those bits of 2/pi that neither give whole turns
//                nor are too small to matter (Payne and Hanek)
//
// A vector takes the second way only if it has a huge lane.
//
//===----------------------------------------------------------------------===//

#include "Functions.h"
#include "Polynomials.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <numbers>

using namespace mlir;

namespace ingle::vmath {

using std::numbers::pi;

namespace {
struct Angle {
  /// n, in the low two bits.
  Lanes quarters;
  Pair rest;
};
} // namespace

/// Floats whose sum is pi/2.
static std::array<double, 3> getRightAngle(Lanes like) {
  using Parts = std::array<double, 3>;
  return like.pick(Parts{0x1.921fb6p0, -0x1.777a5cp-25, -0x1.ee59dap-50},
                   Parts{0x1.921fb54442d18p0, 0x1.1a62633145c07p-54,
                         -0x1.f1976b7ed8fbcp-110});
}

static Angle reduceOrdinary(Lanes x) {
  auto [first, second, third] = getRightAngle(x);
  Lanes sum = fma(x, 2 / pi, x.getRounder()), n = sum - x.getRounder();
  Pair middle = multiplyExactly(n, -second);
  Pair rest = addExactly(subtractProduct(x, n, first), middle.high);
  return {toBits(sum), {rest.high, rest.low + fma(n, -third, middle.low)}};
}

/// The bits of 2/pi, which start 64 places before the point.
static constexpr uint64_t kTwoOverPi[] = {
    0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0,
    0xdb6295993c439041, 0xfe5163abdebbc561, 0xb7246e3a424dd2e0,
    0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484,
    0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b,
    0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7,
    0x4f463f669e5fea2d, 0x7527bac7ebe5f17b, 0x3d0739f78a5292ea,
    0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};

/// Three words of those bits, from each lane's own `start`. Selects do the work
/// of a gather, which would need the table in a device's memory.
static std::array<Lanes, 3> readTwoOverPi(Lanes start) {
  int64_t width = start.getWidth();
  SmallVector<Lanes> words;
  for (int i = 0; i < start.pick(9, 20); ++i)
    words.push_back(start.integer(
        start.isDouble() ? kTwoOverPi[i]
                         : kTwoOverPi[i / 2] >> (i % 2 == 0 ? 32 : 0)));
  for (size_t step = start.pick(4, 16); step != 0; step /= 2) {
    Lanes moves = (start & (step * width)) != 0;
    for (size_t i = 0; i < step + 3 && i + step < words.size(); ++i)
      words[i] = select(moves, words[i + step], words[i]);
  }
  Lanes shift = start & (width - 1);
  auto join = [&](int i) {
    Lanes next = shiftDown(shiftDown(words[i + 1], 1), (width - 1) - shift);
    return (words[i] << shift) | next;
  };
  return {join(0), join(1), join(2)};
}

static Lanes multiplyHigh(Lanes a, Lanes b) {
  return {
      a.builder,
      arith::MulUIExtendedOp::create(*a.builder, a.value, b.value).getHigh()};
}

static Angle reduceHuge(Lanes x) {
  // x is an integer times 2^e. The bits of 2/pi up to place e - 2 give whole
  // turns, and those that follow give the fraction of a turn, in fixed point.
  int64_t width = x.getWidth(), unit = x.getWholeLimit();
  Lanes bits = toBits(x), integer = (bits & (unit - 1)) | unit;
  Lanes e = shiftDown(bits, x.getFractionBits()) -
            (x.getBias() + x.getFractionBits());
  auto [first, second, third] = readTwoOverPi(e + (64 - 2));
  Lanes carried = multiplyHigh(integer, third);
  Lanes low = integer * second + carried;
  Lanes high = integer * first + multiplyHigh(integer, second);
  high = select(isBelowUnsigned(low, carried), high + 1, high);

  // The top two bits are n, and the rest are a signed number of quarters. A
  // float holds half a word exactly.
  Lanes quarters = shiftDown(shiftDown(high, width - 3) + 1, 1);
  high = (high << 2) | shiftDown(low, width - 2);
  low = low << 2;
  int half = width / 2;
  int64_t mask = (int64_t{1} << half) - 1;
  auto atPlace = [&](Lanes digits, int place) {
    return toFloat(digits) * std::ldexp(1.0, -half * place);
  };
  Pair top = addExactly(atPlace(high >> half, 1), atPlace(high & mask, 2));
  Pair sum = addExactly(top.high, atPlace(shiftDown(low, half), 3));
  sum.low = (sum.low + top.low) + atPlace(low & mask, 4);

  std::array<double, 3> right = getRightAngle(x);
  Pair rest = multiplyExactly(sum.high, right[0]);
  rest.low = fma(sum.low, right[0], fma(sum.high, right[1], rest.low));
  // An infinity becomes NaN.
  return {quarters, {rest.high + x * 0, rest.low}};
}

static Angle reduceAngle(Lanes x) {
  Angle ordinary = reduceOrdinary(x);
  Lanes isHuge = x > x.pick(0x1p18, 0x1p40);
  LanesList parts = branch(
      isHuge,
      [&]() -> LanesList {
        Angle huge = reduceHuge(x);
        return {select(isHuge, huge.quarters, ordinary.quarters),
                select(isHuge, huge.rest.high, ordinary.rest.high),
                select(isHuge, huge.rest.low, ordinary.rest.low)};
      },
      [&]() -> LanesList {
        return {ordinary.quarters, ordinary.rest.high, ordinary.rest.low};
      });
  return {parts[0], {parts[1], parts[2]}};
}

static SinCos sinCosOfRest(Pair rest) {
  auto [r, low] = rest;
  Lanes z = r * r;
  return {r + fma(r * z, evaluate(kSin, z), low),
          1 + fma(z, evaluate(kCos, z), -r * low)};
}

/// Negates y where the top bit of `bits` is set.
static Lanes flipSign(Lanes y, Lanes bits) {
  return fromBits(toBits(y) ^ (bits & y.getBitsOf(-0.0)));
}

SinCos sinCos(Lanes x) {
  auto [quarters, rest] = reduceAngle(abs(x));
  auto [sine, cosine] = sinCosOfRest(rest);
  Lanes odd = quarters << (x.getWidth() - 1);
  Lanes opposite = quarters << (x.getWidth() - 2), isOdd = odd < 0;
  return {flipSign(select(isOdd, cosine, sine), opposite ^ toBits(x)),
          flipSign(select(isOdd, sine, cosine), opposite ^ odd)};
}

Lanes sin(Lanes x) { return sinCos(x).sin; }
Lanes cos(Lanes x) { return sinCos(x).cos; }

Lanes tan(Lanes x) {
  SinCos both = sinCos(x);
  return both.sin / both.cos;
}

/// x + x^3 P(z), where z = x^2.
static Lanes evaluateOdd(const Polynomial &polynomial, Lanes x, Lanes z) {
  return fma(x * z, evaluate(polynomial, z), x);
}

/// The arcsine of |x| if that is at most 1/2. Otherwise it is half of the
/// arccosine, since cos 2t = 1 - 2 sin^2 t.
static Lanes getSmallArc(Lanes size, Lanes isLarge) {
  Lanes z = select(isLarge, fma(size, -0.5, 0.5), size * size);
  return evaluateOdd(kAsin, select(isLarge, sqrt(z), size), z);
}

Lanes asin(Lanes x) {
  Lanes size = abs(x), isLarge = size > 0.5, arc = getSmallArc(size, isLarge);
  return copySign(select(isLarge, fma(arc, -2, pi / 2), arc), x);
}

Lanes acos(Lanes x) {
  Lanes size = abs(x), isLarge = size > 0.5;
  Lanes arc = copySign(getSmallArc(size, isLarge), x);
  return select(isLarge, fma(arc, 2, select(x < 0, x.constant(pi), 0)),
                pi / 2 - arc);
}

/// The angle of a slope that is `ratio`, or its inverse where `isSteep`.
static Lanes getAngleOfSlope(Lanes ratio, Lanes isSteep) {
  Lanes angle = evaluateOdd(kAtan, ratio, ratio * ratio);
  return select(isSteep, pi / 2 - angle, angle);
}

Lanes atan(Lanes x) {
  Lanes size = abs(x), isSteep = size > 1;
  return copySign(getAngleOfSlope(select(isSteep, 1 / size, size), isSteep), x);
}

Lanes atan2(Lanes y, Lanes x) {
  Lanes rise = abs(y), run = abs(x), isSteep = rise > run;
  Lanes ratio = select(isSteep, run, rise) / select(isSteep, rise, run);
  // Two zeros and two infinities have no ratio.
  Lanes angle = select(rise == run, select(run == 0, run, pi / 4),
                       getAngleOfSlope(ratio, isSteep));
  return copySign(select(toBits(x) < 0, pi - angle, angle), y);
}

} // namespace ingle::vmath

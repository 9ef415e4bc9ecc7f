//===- Logarithms.cpp - log x, and the functions made of it ---------------===//
//
// x = 2^n (1 + f), where 1 + f is from sqrt(1/2) to sqrt(2), so that
// log x = n ln 2 + log(1 + f). Both n and f come from the float's bits, and are
// exact. In float32 a polynomial in f gives log(1 + f). For more digits it is
// 2 atanh(s), where s = f / (2 + f), whose series is far shorter.
//
//===----------------------------------------------------------------------===//

#include "Functions.h"
#include "Polynomials.h"

#include <numbers>

namespace ingle::vmath {

namespace {
struct Factors {
  Lanes n, f;
};
} // namespace

/// n + bias, for a positive normal x.
static Lanes findBiasedExponent(Lanes x) {
  int64_t shift = x.getBitsOf(1) - x.getBitsOf(std::numbers::sqrt2 / 2);
  return shiftDown(toBits(x) + shift, x.getFractionBits());
}

/// x / 2^n, unless that is denormal.
static Lanes dropExponent(Lanes x, Lanes biased) {
  return fromBits(toBits(x) + x.getBitsOf(1) - (biased << x.getFractionBits()));
}

/// For a positive finite x.
static Factors factorize(Lanes x) {
  Lanes isDenormal = x < x.pick(0x1p-126, 0x1p-1022);
  x = select(isDenormal, x * x.getWholeLimit(), x);
  Lanes biased = findBiasedExponent(x);
  Lanes extra = select(isDenormal, biased.integer(x.getFractionBits()), 0);
  return {toFloat(biased - x.getBias() - extra), dropExponent(x, biased) - 1};
}

/// The factors of 1 + x, with the digits of x that the sum would lose.
static Factors factorizeOnePlus(Lanes x) {
  Lanes biased = findBiasedExponent(x + 1);
  // 2^-n can be denormal, but not four times that.
  Lanes offset = fma(dropExponent(x.constant(4), biased), 0.25, -1);
  return {toFloat(biased - x.getBias()), dropExponent(x, biased) + offset};
}

/// log(1 + f) - f, as a product.
static std::pair<Lanes, Lanes> getCurvature(Lanes f) {
  if (!f.isDouble())
    return {f * f, evaluate(kLog, f)};
  // The term 2 s is f - f s.
  Lanes s = f / (f + 2), z = s * s;
  return {s, fma(fma(evaluate(kAtanh, z), z, 2.0 / 3), z, -f)};
}

static Lanes logOfFactors(Factors x) {
  SplitConstant ln2 = getLn2(x.f);
  auto [a, b] = getCurvature(x.f);
  return fma(x.n, ln2.high, fma(x.n, ln2.low, fma(a, b, x.f)));
}

/// Gives `y` if x is positive and finite, and otherwise the logarithm of x.
static Lanes mendLogarithm(Lanes y, Lanes x) {
  y = select(x == 0, -kInfinity, select(x < kInfinity, y, x));
  return select(x < 0, kNaN, y);
}

Lanes log(Lanes x) { return mendLogarithm(logOfFactors(factorize(x)), x); }

Lanes log2(Lanes x) {
  auto [n, f] = factorize(x);
  auto [a, b] = getCurvature(f);
  return mendLogarithm(fma(fma(a, b, f), std::numbers::log2e, n), x);
}

Lanes log10(Lanes x) {
  auto [n, f] = factorize(x);
  auto [a, b] = getCurvature(f);
  // Only the last addition rounds by much, so that powers of 10 are exact.
  SplitConstant ofTwo =
      x.pick(SplitConstant{0x1.344p-2, 0x1.3509f79fef312p-18},
             SplitConstant{0x1.34413509f7p-2, 0x1.3fde623e2566bp-43});
  Lanes rest = fma(fma(a, b, f), std::numbers::log10e, n * ofTwo.low);
  return mendLogarithm(fma(n, ofTwo.high, rest), x);
}

Lanes log1p(Lanes x) {
  return copySign(mendLogarithm(logOfFactors(factorizeOnePlus(x)), x + 1), x);
}

/// max(x, 0) + log(1 + t), where t = e^-|x| is at most 1.
Lanes log1pOfExp(Lanes x) {
  if (x.isDouble())
    return log1p(exp(x));
  Lanes t = exp(-abs(x));
  Lanes ramp = select(x > 0x1.62e42ep6, kInfinity, atLeast(x, 0));
  return fma(fma(evaluate(kLogToTwo, t), t, 1), t, ramp);
}

/// log(1 + `excess`), where that is log(x + sqrt(x^2 +- 1)) for an x of 0 or
/// more. Before x^2 overflows, it becomes log(2 x).
static Lanes logOfRootSum(Lanes x, Lanes excess) {
  Lanes isLarge = x > 4 * x.getWholeLimit();
  Factors sum = factorizeOnePlus(select(isLarge, x, excess));
  sum.n = sum.n + select(isLarge, x.constant(1), 0);
  return select(x < kInfinity, logOfFactors(sum), x);
}

Lanes asinh(Lanes x) {
  Lanes size = abs(x), root = sqrt(fma(x, x, 1));
  return copySign(logOfRootSum(size, fma(size, size / (root + 1), size)), x);
}

Lanes acosh(Lanes x) {
  Lanes t = x - 1;
  return select(x < 1, kNaN, logOfRootSum(x, t + sqrt(fma(t, t, t + t))));
}

Lanes atanh(Lanes x) {
  Lanes size = abs(x);
  return copySign(log1p((size + size) / (1 - size)) * 0.5, x);
}

/// log x with some more bits, since a power multiplies its error by up to the
/// logarithm of the largest float.
static Pair getLongLogarithm(Lanes x) {
  auto [n, f] = factorize(x);
  Pair divisor = addExactly(2, f);
  Lanes inverse = 1 / divisor.high, s = f * inverse, z = s * s;
  Lanes lost =
      fma(-s, divisor.low, subtractProduct(f, s, divisor.high)) * inverse;

  SplitConstant ln2 = getLn2(x);
  Pair sum = addExactly(n * ln2.high, s + s);
  // The slope of 2 atanh(s) is about 2 + 2 s^2.
  Lanes low = fma(lost, fma(z, 2, 2), fma(n, ln2.low, sum.low));
  Lanes tail = evaluate(kAtanh, z);
  if (!x.isDouble())
    return addExactly(sum.high, fma(s * z, fma(tail, z, 2.0 / 3), low));

  // The range of float64 is so wide that 2/3 s^3 needs more bits too.
  Pair cube = multiplyExactly(z, s);
  cube.low = fma(multiplyExactly(s, s).low, s, cube.low);
  Pair term = multiplyExactly(cube.high, 2.0 / 3);
  constexpr double kRestOfTwoThirds = 0x1p-53 / 3;
  low = fma(cube.high, fma(tail, z, kRestOfTwoThirds),
            fma(cube.low, 2.0 / 3, term.low) + low);
  sum = addExactly(sum.high, term.high);
  return addExactly(sum.high, sum.low + low);
}

Lanes pow(Lanes x, Lanes y) {
  Lanes size = abs(x);
  Pair logarithm = getLongLogarithm(size);
  Pair exponent = multiplyExactly(mendLogarithm(logarithm.high, size), y);
  exponent.low = fma(logarithm.low, y, exponent.low);
  Lanes power = select((size == 1) | (y == 0), 1, expOfPair(exponent));

  // All this folds away if y is a constant.
  Lanes isWhole = roundEven(y) == y, isFraction = roundEven(y) != y;
  Lanes isOdd = isWhole & (roundEven(y * 0.5) != y * 0.5);
  power = select(isOdd, copySign(power, x), power);
  return select(isFraction & (x < 0) & (x > -kInfinity), kNaN, power);
}

/// A rough root, and one of Newton's steps.
Lanes cbrt(Lanes x) {
  Lanes size = abs(x), rough = exp2(log2(size) * (1.0 / 3));
  Lanes root = fma(size / (rough * rough) - rough, 1.0 / 3, rough);
  return select((size > 0) & (size < kInfinity), copySign(root, x), x);
}

} // namespace ingle::vmath

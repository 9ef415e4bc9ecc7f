//===- Exponentials.cpp - e^x, and the functions made of it ---------------===//
//
// e^x = 2^n e^r, where n is the integer nearest to x / ln 2. A polynomial gives
// e^r, and n is shifted into a float's exponent. The functions differ in how
// far n can go, and so in how many steps that takes.
//
//===----------------------------------------------------------------------===//

#include "Functions.h"
#include "Polynomials.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

#include <numbers>

using namespace mlir;

namespace ingle::vmath {

using std::numbers::log2e;

SplitConstant getLn2(Lanes like) {
  return like.pick(SplitConstant{0x1.62e4p-1, 0x1.7f7d1cf79abcap-20},
                   SplitConstant{0x1.62e42fefa38p-1, 0x1.ef35793c7673p-45});
}

/// Beyond these, e^x is 0 and infinite.
static double getLeastLogarithm(Lanes x) { return x.pick(-104, -746); }
static double getMostLogarithm(Lanes x) { return x.pick(89, 710); }

namespace {
/// The integer n that is nearest to x * factor.
struct Doublings {
  Doublings(Lanes x, Term factor, int64_t offset)
      : rounder(x.getRounder() + offset) {
    Lanes sum = fma(x, factor, rounder);
    bits = toBits(sum);
    count = sum - rounder;
  }

  /// x - n ln 2.
  Lanes reduce(Lanes x) const {
    SplitConstant ln2 = getLn2(x);
    return fma(count, -ln2.low, fma(count, -ln2.high, x));
  }

  double rounder;
  /// n + offset in the low bits, and n as a float.
  Lanes bits, count;
};

/// For an n whose power of 2 may itself be out of range.
struct ManyDoublings : Doublings {
  ManyDoublings(Lanes x, double factor)
      : Doublings(x, factor, 2 * x.getBias()) {}

  /// x * 2^n, rounded once.
  Lanes scale(Lanes x) const {
    // AVX-512 has an instruction for it. Elsewhere it would be a call.
    auto vector = dyn_cast<VectorType>(x.value.getType());
    if (vector && vector.getShape() == ArrayRef<int64_t>{16} && !x.isDouble() &&
        x.has(Feature::X86V4)) {
      Lanes n = bits - x.getBitsOf(rounder);
      return x.emit<LLVM::CallIntrinsicOp>(
          Type(vector), x.builder->getStringAttr("llvm.ldexp"),
          ValueRange{x.value, n.value});
    }
    Lanes half = shiftDown(bits, 1);
    return x * fromExponent(half) * fromExponent(bits - half);
  }
};
} // namespace

/// (e^r - 1) / r.
static Lanes getSlopeOfExp(Lanes r) { return fma(evaluate(kExp, r), r, 1); }

Lanes exp(Lanes x) {
  // Masked scores are common, and underflow is slow on some CPUs.
  Lanes vanishes = x < getLeastLogarithm(x);
  x = atMost(select(vanishes, 0, x), getMostLogarithm(x));
  ManyDoublings n(x, log2e);
  Lanes r = n.reduce(x);
  return select(vanishes, 0, n.scale(fma(getSlopeOfExp(r), r, 1)));
}

Lanes expOfPair(Pair x) {
  ManyDoublings n(x.high, log2e);
  SplitConstant ln2 = getLn2(x.high);
  Lanes high = fma(n.count, -ln2.high, x.high);
  Lanes low = fma(n.count, -ln2.low, x.low), r = high + low;
  // Only the last addition rounds by much, so that exact powers stay exact.
  Pair sum = addExactly(1, high);
  Lanes power = sum.high + fma(r * r, evaluate(kExp, r), low + sum.low);
  return select(
      x.high < getLeastLogarithm(r), 0,
      select(x.high > getMostLogarithm(r), kInfinity, n.scale(power)));
}

Lanes exp2(Lanes x) {
  Lanes vanishes = x < x.pick(-151, -1076);
  x = atMost(select(vanishes, 0, x), x.getBias() + 1);
  ManyDoublings n(x, 1);
  Lanes r = x - n.count;
  return select(vanishes, 0, n.scale(fma(evaluate(kExp2, r), r, 1)));
}

/// Below this, e^x is lost in a sum with 1.
static double getNegligibleLogarithm(Lanes x) { return x.pick(-20, -40); }

Lanes onePlusExp(Lanes x) {
  x = atMost(atLeast(x, getNegligibleLogarithm(x)), getMostLogarithm(x));
  // 2^n can overflow where e^x does not, but its half cannot.
  Doublings n(x, log2e, x.getBias() - 1);
  Lanes r = n.reduce(x);
  return fma(fma(getSlopeOfExp(r), r + r, 2), fromExponent(n.bits), 1);
}

/// (e^x - 1) / 2^halvings, which overflows later than e^x. A tiny x loses bits.
static Lanes getPartOfExpm1(Lanes x, int halvings) {
  Doublings n(x, log2e, x.getBias() - halvings);
  Lanes r = n.reduce(x), power = fromExponent(n.bits);
  return fma(fma(r * r, evaluate(kExp, r), r), power,
             power - 1.0 / (1 << halvings));
}

/// Whether x + x^2 rounds to x.
static Lanes isTiny(Lanes x) { return abs(x) < 0.25 / x.getWholeLimit(); }

Lanes expm1(Lanes x) {
  Lanes half = getPartOfExpm1(
      atMost(atLeast(x, getNegligibleLogarithm(x)), getMostLogarithm(x)), 1);
  return select(isTiny(x), x, half + half);
}

/// A quarter of m = e^|x| - 1, which is finite for as long as sinh(x) is.
static Lanes getQuarterGrowth(Lanes x) {
  return getPartOfExpm1(atMost(abs(x), x.pick(89.5, 710.6)), 2);
}

/// (m + m / (m + 1)) / 2.
Lanes sinh(Lanes x) {
  Lanes q = getQuarterGrowth(x);
  return select(isTiny(x), x, copySign(fma(q / (q + 0.25), 0.5, q + q), x));
}

/// 1 + m^2 / (2 (m + 1)), which is never below 1.
Lanes cosh(Lanes x) {
  Lanes q = getQuarterGrowth(x);
  return fma(q + q, q / (q + 0.25), 1);
}

/// 2^(a b) - 1 where that power is a normal number, without cancellation near
/// 0.
static Lanes exp2m1(Lanes a, Term b) {
  Doublings n(a, b, a.getBias());
  Lanes r = fma(a, b, -n.count), power = fromExponent(n.bits);
  return fma(power * r, evaluate(kExp2, r), power - 1);
}

/// m / (m + 2), where m = e^2|x| - 1. It reaches 1 exactly, as GELU needs.
Lanes tanh(Lanes x) {
  Lanes m = exp2m1(atMost(abs(x), x.pick(10, 20)), 2 * log2e);
  return copySign(m / (m + 2), x);
}

/// One formula serves small and large x, with no division. It too reaches 1.
Lanes erf(Lanes x) {
  Lanes size = atMost(abs(x), x.pick(4, 6));
  return copySign(exp2m1(size, evaluate(kErfExponent, size)), x);
}

/// e^(x^2) erfc(x) is smooth, and falls as 1 / x.
Lanes erfc(Lanes x) {
  Lanes size = atMost(abs(x), x.pick(11, 28)), s = size / (size + 3);
  Lanes scaled = fma(evaluate(kErfc, s - 0.5), s, 1) / fma(size, 2, 1);
  Lanes tail = scaled * expOfPair(multiplyExactly(-size, size));
  return select(x < 0, 2 - tail, tail);
}

} // namespace ingle::vmath

//===- Special.cpp - The gamma functions, erfinv and i0 -------------------===//
//
// Most work in float64, and round once.
//
//===----------------------------------------------------------------------===//

#include "Arithmetic.h"
#include "Call.h"
#include "Families.h"

#include <cmath>
#include <numbers>

namespace ingle::lowering {

/// The constant term comes first.
using Coefficients = SmallVector<double>;

static Scalar evaluateByHorner(Scalar x, ArrayRef<double> coefficients) {
  Scalar total = x.builder->constant(coefficients.back(), x.dtype);
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    total = total * x + coefficient;
  return total;
}

/// In this scheme, few steps wait for each other.
static Scalar evaluateByEstrin(Scalar x, ArrayRef<double> coefficients) {
  Scalars terms;
  for (double coefficient : coefficients)
    terms.push_back(x.builder->constant(coefficient, x.dtype));
  for (; terms.size() > 1; x = x * x) {
    Scalars pairs;
    for (size_t k = 0; k < terms.size(); k += 2)
      pairs.push_back(k + 1 < terms.size() ? x * terms[k + 1] + terms[k]
                                           : terms[k]);
    terms = pairs;
  }
  return terms.front();
}

//===----------------------------------------------------------------------===//
// The gamma functions
//===----------------------------------------------------------------------===//

/// Recurrences move an argument up by this much, to where the terms with
/// Bernoulli's numbers reach full precision.
static constexpr int kGammaShift = 12;

/// Appends B(k) * weigh(k) for k = 2, 4, and so on.
static Coefficients withBernoulli(Coefficients first,
                                  function_ref<double(int)> weigh) {
  constexpr double kNumbers[] = {1. / 6,  -1. / 30,     1. / 42, -1. / 30,
                                 5. / 66, -691. / 2730, 7. / 6};
  int k = 0;
  for (double number : kNumbers)
    first.push_back(number * weigh(k += 2));
  return first;
}

/// The sum of (x + k) ** -power over the steps of the recurrence.
static Scalar sumInversePowers(Scalar x, int64_t power) {
  Scalar total = raiseTo(1 / x, power);
  for (int k = 1; k < kGammaShift; ++k)
    total = total + raiseTo(1 / (x + k), power);
  return total;
}

/// pi * x, less a multiple of pi. Reducing first keeps the zeros of the sine
/// exact.
static Scalar toHalfTurns(Scalar x) {
  return (x - roundEven(x)) * std::numbers::pi;
}

static Scalar logGamma(Scalar x) {
  using std::numbers::pi;
  // The sine of a tiny x would make a quotient overflow, and the recurrence
  // serves there too.
  Scalar isReflected = x < -0.5, start = select(isReflected, 1 - x, x);
  Scalar isSmall = start < kGammaShift,
         z = select(isSmall, start + kGammaShift, start);
  Coefficients terms =
      withBernoulli({}, [](int k) { return 1. / (k * (k - 1)); });
  Scalar stirling = (z - 0.5) * log(z) - z + std::log(2 * pi) / 2 +
                    evaluateByHorner(raiseTo(z, -2), terms) / z;
  // Factors from opposite ends make shorter chains than a running product.
  Scalar product = start * (start + (kGammaShift - 1));
  for (int k = 1; k < kGammaShift / 2; ++k)
    product = product * ((start + k) * (start + (kGammaShift - 1 - k)));
  Scalar reflection = select(isReflected, pi / sin(toHalfTurns(x)), 1);
  Scalar value = stirling - log(abs(select(isSmall, product, 1) * reflection));
  value = select((x == 1) | (x == 2), 0, select(isReflected, -value, value));
  // Far to the left every float is a pole, whose infinity Stirling's overflow
  // would cancel.
  return select((x < -0x1p52) | (x == HUGE_VAL), HUGE_VAL, value);
}

static Scalar digamma(Scalar x) {
  Scalar positive = select(x < 0, 1 - x, x), z = positive + kGammaShift;
  Coefficients terms = withBernoulli({0}, [](int k) { return 1. / k; });
  Scalar value = log(z) - 0.5 / z - evaluateByHorner(raiseTo(z, -2), terms) -
                 sumInversePowers(positive, 1);
  value = select(x < 0, value - std::numbers::pi / tan(toHalfTurns(x)), value);
  return select(x == 0, -1 / x,
                select((x < 0) & (x == roundEven(x)), double(NAN), value));
}

/// Derivative `n` of cot(pi x), as a polynomial in that cotangent.
static Coefficients deriveCotangent(int64_t n) {
  Coefficients terms = {0, 1};
  for (; n > 0; --n) {
    Coefficients next(terms.size() + 1);
    for (size_t k = 1; k < terms.size(); ++k)
      for (size_t power : {k - 1, k + 1})
        next[power] -= std::numbers::pi * k * terms[k];
    terms = next;
  }
  return terms;
}

/// For an `n` of 1 or more. `argument` has the result's dtype.
static Scalar polygammaOf(int64_t n, Scalar argument, Scalar x) {
  using std::numbers::pi;
  Scalar positive = select(x < 0, 1 - x, x), z = positive + kGammaShift;
  // The sum of (positive + k) ** -(n + 1) over all k, with its tail by Euler
  // and Maclaurin.
  Coefficients terms = withBernoulli({1. / n}, [&](int k) {
    double ways = 1;
    for (int j = 1; j < k; ++j)
      ways = ways * (n + j) / j;
    return ways / k;
  });
  Scalar tail =
      (evaluateByHorner(raiseTo(z, -2), terms) + 0.5 / z) * raiseTo(z, -n);
  Scalar size =
      (sumInversePowers(abs(positive), n + 1) + tail) * std::tgamma(n + 1);
  double sign = n % 2 == 1 ? 1 : -1;
  // At its poles eager's trigamma gives the large number that the rounding of
  // pi leaves.
  Scalar angle =
      n == 1 ? (argument.to(getWorkingDType(argument.dtype)) * pi).to(x.dtype)
             : toHalfTurns(x);
  Scalar reflected =
      -size - pi * evaluateByHorner(1 / tan(angle), deriveCotangent(n));
  if (n > 1) {
    reflected = select(x == roundEven(x), sign * HUGE_VAL, reflected);
    // Eager's series for these orders multiplies an infinite argument by 0.
    size = select(x == HUGE_VAL, double(NAN), size);
  }
  return select(x < 0, reflected, size * sign);
}

static auto inFloat64(Scalar (*formula)(Scalar)) {
  return [=](Lowering &te, Tensor self) {
    return te.map(self, [&](Scalar x) {
      return formula(x.to(DType::Float64)).to(promoteToFloat(x.dtype));
    });
  };
}

static FailureOr<Tensor> polygamma(Lowering &te, int64_t n, Tensor self) {
  // The factorial of a higher one overflows.
  constexpr int64_t kMaxOrder = 170;
  if (n < 0 || n > kMaxOrder)
    return te.refuse() << "n must be from 0 to " << kMaxOrder << ", not " << n;
  if (n == 0)
    return inFloat64(digamma)(te, self);
  DType dtype = promoteToFloat(self.dtype);
  return te.map(self, [&](Scalar x) {
    return polygammaOf(n, x.to(dtype), x.to(DType::Float64)).to(dtype);
  });
}

static FailureOr<Tensor> multivariateLogGamma(Lowering &te, Tensor self,
                                              int64_t p) {
  if (p < 1)
    return te.refuse() << "p must be at least 1, not " << p;
  double constant = p * (p - 1.) * std::log(std::numbers::pi) / 4;
  return te.map(self, [&](Scalar x) {
    Scalar total = te.sum({std::min(p, kMaxElements)}, [&](const Indices &k) {
      return logGamma(x.to(DType::Float64) -
                      te.position(k[0]).to(DType::Float64) / 2);
    });
    return (total + constant).to(promoteToFloat(x.dtype));
  });
}

//===----------------------------------------------------------------------===//
// erfinv and i0
//===----------------------------------------------------------------------===//

/// The polynomial of this degree that meets `f` at Chebyshev's points.
static Coefficients
interpolateAtChebyshevPoints(int degree, function_ref<double(double)> f) {
  SmallVector<long double> points, terms;
  for (int k = 0; k <= degree; ++k) {
    double point = std::cos(std::numbers::pi * (k + 0.5) / (degree + 1));
    points.push_back(point);
    terms.push_back(f(point));
  }
  // Newton's divided differences, and then his form multiplied out.
  for (int order = 1; order <= degree; ++order)
    for (int k = degree; k >= order; --k)
      terms[k] = (terms[k] - terms[k - 1]) / (points[k] - points[k - order]);
  for (int first = degree - 1; first >= 0; --first)
    for (int k = first; k < degree; ++k)
      terms[k] -= points[first] * terms[k + 1];
  return Coefficients(terms.begin(), terms.end());
}

/// erfinv(y) / y, where w = -log(1 - y^2).
static double findErfinvRatio(double w) {
  double y = std::sqrt(-std::expm1(-w)), rest = std::exp(-w) / (1 + y);
  double x = 0;
  for (int bit = 2; bit > -60; --bit)
    if (double next = x + std::ldexp(1, bit); std::erfc(next) >= rest)
      x = next;
  return x / y;
}

static Scalar inverseErf(Scalar argument) {
  DType dtype = promoteToFloat(argument.dtype);
  Scalar y = argument.to(getWorkingDType(dtype)), size = abs(y);
  bool isDouble = dtype == DType::Float64;
  // The ratio is a polynomial in 1 / (9 + w), which is mapped to [-1, 1]. The
  // float before 1 gives the largest w.
  double low = 1. / (9 + (isDouble ? 37 : 16)), high = 1. / 9;
  double scale = 2 / (high - low), offset = -(low + high) / (high - low);
  Coefficients ratio =
      interpolateAtChebyshevPoints(isDouble ? 13 : 14, [&](double t) {
        return findErfinvRatio(scale / (t - offset) - 9);
      });
  Scalar w = -log((1 - size) * (1 + size));
  Scalar x = evaluateByEstrin(offset + scale / (9 + w), ratio) * size;
  if (isDouble) {
    // One of Halley's steps triples the digits.
    Scalar excess = select(size < 0.5, erf(x) - size, (1 - size) - erfc(x));
    Scalar step = excess * exp(x * x) * (0.5 / std::numbers::inv_sqrtpi);
    x = x - step / (1 + x * step);
  }
  return copySign(select(size == 1, HUGE_VAL, x), y).to(dtype);
}

static Scalar besselI0(Scalar argument) {
  DType dtype = promoteToFloat(argument.dtype);
  Scalar x = abs(argument.to(DType::Float64));
  // Up to the limit a power series, and from there on an asymptotic one.
  bool isDouble = dtype == DType::Float64;
  int limit = isDouble ? 20 : 10, count = isDouble ? 35 : 18;
  Coefficients powers = {1}, inverses = {1};
  for (int k = 1; k < count; ++k)
    powers.push_back(powers.back() / (k * k));
  for (int k = 0; k <= limit; ++k)
    inverses.push_back(inverses.back() * (2 * k + 1) * (2 * k + 1) /
                       (8 * k + 8));
  Scalar far = evaluateByEstrin(1 / x, inverses) /
               (std::sqrt(2 * std::numbers::pi) * sqrt(x));
  // Eager's result overflows when its exponential does.
  Scalar growth = exp(x.to(getWorkingDType(dtype))).to(x.dtype);
  return select(x < limit, evaluateByEstrin(x * x / 4, powers), far * growth)
      .to(dtype);
}

void addSpecial(Lowerings &table) {
  table.add("aten.lgamma", inFloat64(logGamma));
  table.add("aten.digamma", inFloat64(digamma));
  table.add("aten.polygamma", polygamma);
  table.add("aten.mvlgamma", multivariateLogGamma);
  table.add("aten.erfinv",
            [](Lowering &te, Tensor self) { return te.map(self, inverseErf); });
  table.add("aten.i0",
            [](Lowering &te, Tensor self) { return te.map(self, besselI0); });
}

} // namespace ingle::lowering

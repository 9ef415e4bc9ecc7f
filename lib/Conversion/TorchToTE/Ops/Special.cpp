//===- Special.cpp - The gamma, error and Bessel functions ----------------===//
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

/// What Stirling's formula lacks of the logarithm of gamma(z), for a large z.
static Scalar findStirlingTail(Scalar z) {
  Coefficients terms =
      withBernoulli({}, [](int k) { return 1. / (k * (k - 1)); });
  return evaluateByHorner(raiseTo(z, -2), terms) / z;
}

static Scalar logGamma(Scalar x) {
  using std::numbers::pi;
  // The sine of a tiny x would make a quotient overflow, and the recurrence
  // serves there too.
  Scalar isReflected = x < -0.5, start = select(isReflected, 1 - x, x);
  Scalar isSmall = start < kGammaShift,
         z = select(isSmall, start + kGammaShift, start);
  Scalar stirling =
      (z - 0.5) * log(z) - z + std::log(2 * pi) / 2 + findStirlingTail(z);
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
// The incomplete gamma functions
//
// P(a, x) is the share of the integral of t^(a - 1) e^-t that lies below x, and
// Q is the rest. Their usual series and continued fractions need a number of
// terms that depends on the element, which does not suit vectors. So beyond a
// small x, the smaller share is found by a quadrature with fixed nodes.
//===----------------------------------------------------------------------===//

/// e^w - 1 - w, which keeps its digits near 0.
static Scalar expBeyondTangent(Scalar w) {
  Coefficients terms = {0.5};
  for (int k = 3; k < (w.dtype == DType::Float64 ? 16 : 10); ++k)
    terms.push_back(terms.back() / k);
  return select(abs(w) < 0.5, w * w * evaluateByEstrin(w, terms),
                exp(w) - 1 - w);
}

/// The logarithm of gamma(1 + a), which keeps its digits near 0.
static Scalar logFactorial(Scalar a) {
  Coefficients terms = {std::numbers::egamma};
  for (int k = 2; k < 17; ++k)
    terms.push_back(std::riemann_zeta(k) / k);
  return select(a < 0.1, -a * evaluateByEstrin(-a, terms), logGamma(1 + a));
}

/// The nodes and weights of a double exponential rule from 0 to infinity, for a
/// function that falls at least as fast as e^-v.
static Tensors makeHalfLineRule(Lowering &te, DType dtype) {
  constexpr double kReach = 3.75;
  double step = dtype == DType::Float64 ? 1. / 16 : 1. / 8;
  auto count = static_cast<int64_t>(2 * kReach / step);
  return te.compute({count}, 2, [&](const Indices &k) -> Scalars {
    Scalar t = te.position(k[0] + 1).to(DType::Float64) * step - kReach;
    Scalar node = exp(t - exp(-t));
    return {node.to(dtype), (node * (1 + exp(-t)) * step).to(dtype)};
  });
}

/// The integral below x if x < a, and otherwise above it, over x^a e^-x. The
/// variable is u = |log(t / x)|.
static Scalar integrateGammaTail(Lowering &te, const Tensors &rule, Scalar a,
                                 Scalar x) {
  Scalar gap = abs(x - a), width = 1 / (gap + sqrt(x));
  Scalar direction = copySign(1, x - a);
  return width * te.sum(rule[0].extents(), [&](const Indices &k) {
    Scalar u = rule[0][k] * width;
    return rule[1][k] * exp(-gap * u - x * expBeyondTangent(u * direction));
  });
}

/// Q if `isUpper`, and otherwise P.
static Scalar findGammaShare(Scalar a, Scalar x, Scalar integral,
                             bool isUpper) {
  constexpr double kSeriesLimit = 1.1;
  constexpr int kSeriesTerms = 20;
  Scalar logLead = a * log(x) - logFactorial(a), power = -x;
  Scalar series = power / (a + 1);
  for (int k = 2; k <= kSeriesTerms; ++k) {
    power = power * x * (-1. / k);
    series = series + power / (a + k);
  }
  Scalar near = isUpper ? -expm1(logLead) - exp(logLead) * a * series
                        : exp(logLead) * (1 + a * series);
  // This is x^a e^-x / gamma(a), whose logarithms cancel for a large a.
  Scalar density = select(
      a < kGammaShift, a * exp(logLead - x),
      sqrt(a / (2 * std::numbers::pi)) *
          exp(-a * expBeyondTangent(log1p((x - a) / a)) - findStirlingTail(a)));
  Scalar tail = density * integral.to(a.dtype);
  Scalar far = select(isUpper ? x < a : x >= a, 1 - tail, tail);
  Scalar share = select(x < kSeriesLimit, near, far);

  double nan = NAN, ifAll = isUpper ? 0 : 1, ifNone = 1 - ifAll;
  share = select(x == HUGE_VAL, ifAll, share);
  share = select((a == HUGE_VAL) | (x == 0), ifNone, share);
  share = select(a == 0, ifAll, share);
  return select((a < 0) | (x < 0) | ((a == 0) & ~(x > 0)) |
                    ((a == HUGE_VAL) & (x == HUGE_VAL)),
                nan, share);
}

static auto incompleteGamma(bool isUpper) {
  return [=](Lowering &te, Tensor a, Tensor x) -> FailureOr<Tensor> {
    DType dtype = promote({a, x});
    if (!isFloat(dtype))
      return te.refuse() << "expected a tensor of floats, not " << show(dtype);
    te.stretch({&a, &x});
    DType working = getWorkingDType(dtype);
    Tensors rule = makeHalfLineRule(te, working);
    FailureOr<Tensor> integrals =
        te.map({a, x}, dtype, [&](ArrayRef<Scalar> v) {
          return integrateGammaTail(te, rule, v[0].to(working),
                                    v[1].to(working));
        });
    if (failed(integrals))
      return failure();
    return te.compute(integrals->extents(), [&](const Indices &i) {
      auto read = [&](Tensor operand) {
        return Operand(operand).read(te, i, dtype).to(DType::Float64);
      };
      Scalar shape = read(a);
      return findGammaShare(shape, read(x), (*integrals)[i], isUpper).to(dtype);
    });
  };
}

//===----------------------------------------------------------------------===//
// The error function's relatives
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

/// The x for which erfc(x) is `rest`, by bisection.
static double findInverseErfc(double rest) {
  double x = 0;
  for (int bit = 4; bit > -60; --bit)
    if (double next = x + std::ldexp(1, bit); std::erfc(next) >= rest)
      x = next;
  return x;
}

/// erfinv(y) / y, where w = -log(1 - y^2).
static double findErfinvRatio(double w) {
  double y = std::sqrt(-std::expm1(-w));
  return findInverseErfc(std::exp(-w) / (1 + y)) / y;
}

/// One of Halley's steps, which triples the digits, toward the x for which
/// erf(x) is `size` and erfc(x) is `rest`.
static Scalar refineInverseErf(Scalar x, Scalar size, Scalar rest) {
  Scalar excess = select(size < 0.5, erf(x) - size, rest - erfc(x));
  // Its square would overflow.
  Scalar growth = exp(x * x / 2);
  Scalar step = excess * growth * growth * (0.5 / std::numbers::inv_sqrtpi);
  return x - step / (1 + x * step);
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
  if (isDouble)
    x = refineInverseErf(x, size, 1 - size);
  return copySign(select(size == 1, HUGE_VAL, x), y).to(dtype);
}

/// The inverse of the normal distribution's cumulative function.
static Scalar normalQuantile(Scalar argument) {
  DType dtype = promoteToFloat(argument.dtype);
  Scalar p = argument.to(DType::Float64), tail = minimum(p, 1 - p);
  // With t = sqrt(-log(tail)), a first x / t is a polynomial in 1 / t, which is
  // mapped to [-1, 1]. The least float gives the largest t.
  double low = 1 / 27.3, high = 1 / std::sqrt(std::numbers::ln2);
  double scale = 2 / (high - low), offset = -(low + high) / (high - low);
  Coefficients ratio = interpolateAtChebyshevPoints(10, [&](double mapped) {
    double t = scale / (mapped - offset);
    return findInverseErfc(2 * std::exp(-t * t)) / t;
  });
  Scalar t = sqrt(-log(tail));
  Scalar x = evaluateByEstrin(offset + scale / t, ratio) * t;
  for (int steps = dtype == DType::Float64 ? 2 : 1; steps > 0; --steps)
    x = refineInverseErf(x, 1 - 2 * tail, 2 * tail);
  x = select(tail == 0, HUGE_VAL, select(tail == 0.5, 0, x));
  return copySign(x * std::numbers::sqrt2, p - 0.5).to(dtype);
}

/// e^(x^2) erfc(x).
static Scalar scaledErfc(Scalar x) {
  // Shortly before erfc underflows, an asymptotic series takes over.
  Coefficients terms = {std::numbers::inv_sqrtpi};
  for (int k = 0; k < 7; ++k)
    terms.push_back(terms.back() * -(k + 0.5));
  return select(x < 25, exp(x * x) * erfc(x),
                evaluateByEstrin(1 / (x * x), terms) / x);
}

/// The logarithm of the normal distribution's cumulative function.
static Scalar logNormalShare(Scalar x) {
  Scalar t = x / std::numbers::sqrt2;
  return select(x < -1, log(scaledErfc(-t) / 2) - t * t, log1p(-erfc(t) / 2));
}

//===----------------------------------------------------------------------===//
// Bessel functions
//===----------------------------------------------------------------------===//

/// The modified function of the first kind, for an order of 0 or 1. If it
/// `isScaled`, that is over e^|x|.
static Scalar besselI(Scalar argument, int order, bool isScaled) {
  DType dtype = promoteToFloat(argument.dtype);
  Scalar signedX = argument.to(DType::Float64), x = abs(signedX);
  // Up to the limit a power series, and from there on an asymptotic one.
  bool isDouble = dtype == DType::Float64;
  int limit = isDouble ? 20 : 10, count = isDouble ? 35 : 18;
  Coefficients powers = {1}, inverses = {1};
  for (int k = 1; k < count; ++k)
    powers.push_back(powers.back() / (k * (k + order)));
  for (int k = 0; k <= limit; ++k)
    inverses.push_back(inverses.back() *
                       ((2 * k + 1) * (2 * k + 1) - 4 * order) / (8 * k + 8));
  Scalar near = evaluateByEstrin(x * x / 4, powers);
  if (order == 1)
    near = near * x / 2;
  Scalar far = evaluateByEstrin(1 / x, inverses) /
               (std::sqrt(2 * std::numbers::pi) * sqrt(x));
  // Eager's result overflows when its exponential does.
  if (isScaled)
    near = near * exp(-x);
  else
    far = far * exp(x.to(getWorkingDType(dtype))).to(x.dtype);
  Scalar size = select(x < limit, near, far);
  return (order == 1 ? select(signedX < 0, -size, size) : size).to(dtype);
}

static auto besselOfOrder(int order, bool isScaled) {
  return [=](Lowering &te, Tensor self) {
    return te.map(self, [&](Scalar x) { return besselI(x, order, isScaled); });
  };
}

void addSpecial(Lowerings &table) {
  table.add("aten.lgamma", inFloat64(logGamma));
  table.add("aten.digamma", inFloat64(digamma));
  table.add("aten.polygamma", polygamma);
  table.add("aten.mvlgamma", multivariateLogGamma);
  table.add("aten.igamma", incompleteGamma(/*isUpper=*/false));
  table.add("aten.igammac", incompleteGamma(/*isUpper=*/true));
  table.add("aten.erfinv",
            [](Lowering &te, Tensor self) { return te.map(self, inverseErf); });
  table.add("aten.special_ndtri", [](Lowering &te, Tensor self) {
    return te.map(self, normalQuantile);
  });
  table.add("aten.special_erfcx", inFloat64(scaledErfc));
  table.add("aten.special_log_ndtr", inFloat64(logNormalShare));
  table.add("aten.i0", besselOfOrder(0, /*isScaled=*/false));
  table.add("aten.special_i0e", besselOfOrder(0, /*isScaled=*/true));
  table.add("aten.special_i1", besselOfOrder(1, /*isScaled=*/false));
  table.add("aten.special_i1e", besselOfOrder(1, /*isScaled=*/true));
}

} // namespace ingle::lowering

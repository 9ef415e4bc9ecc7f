//===- Formulas.cpp - Elementwise ops that are short formulas -------------===//

#include "Arithmetic.h"
#include "Call.h"
#include "Families.h"
#include "Functions.h"

#include <cmath>
#include <numbers>

namespace ingle::lowering {

/// Integers become floats first.
static auto ofOneFloat(Scalar (*formula)(Scalar)) {
  return [=](Lowering &te, Tensor self) {
    return te.map(
        self, [&](Scalar x) { return formula(x.to(promoteToFloat(x.dtype))); });
  };
}

static auto ofTwo(Scalar (*formula)(Scalar, Scalar), bool makesFloats = true) {
  return [=](Lowering &te, const Operand &a, const Operand &b) {
    DType dtype = promote({a, b});
    return te.map({a, b}, makesFloats ? promoteToFloat(dtype) : dtype,
                  [&](ArrayRef<Scalar> x) { return formula(x[0], x[1]); });
  };
}

//===----------------------------------------------------------------------===//
// The bits of floats
//===----------------------------------------------------------------------===//

static Tensor signBit(Lowering &te, Tensor self) {
  return te.map(self, [](Scalar x) {
    return (isFloat(x.dtype) ? copySign(1, x) : x) < 0;
  });
}

static Scalar nextAfter(Scalar x, Scalar goal) {
  DType integer = isHalf(x.dtype)             ? DType::Int16
                  : x.dtype == DType::Float32 ? DType::Int32
                                              : DType::Int64;
  // Zero takes the goal's sign, so that its step is away from zero.
  Scalar bits = reinterpret(select(x == 0, copySign(x, goal), x), integer);
  Scalar grows = (x == 0) | ((x < goal) == (x > 0));
  Scalar moved = reinterpret(select(grows, bits + 1, bits - 1), x.dtype);
  return select(isNaN(x) | isNaN(goal), double(NAN),
                select(x == goal, goal, moved));
}

static Tensors splitExponent(Lowering &te, FloatTensor self) {
  constexpr int64_t kFractionBits = 52, kBias = 1022, kExponentMask = 0x7FF;
  return te.compute(self.extents(), 2, [&](const Indices &i) -> Scalars {
    Scalar x = self[i], wide = x.to(DType::Float64);
    Scalar isDenormal = abs(wide) < std::numeric_limits<double>::min();
    Scalar bits =
        reinterpret(select(isDenormal, wide * 0x1p64, wide), DType::Int64);
    Scalar exponent = ((bits >> kFractionBits) & kExponentMask) - kBias;
    Scalar mantissa =
        reinterpret(bits - (exponent << kFractionBits), DType::Float64);
    Scalar isPlain = isFinite(x) & (x != 0);
    exponent = select(isDenormal, exponent - 64, exponent);
    return {select(isPlain, mantissa.to(x.dtype), x),
            select(isPlain, exponent, 0).to(DType::Int32)};
  });
}

static FailureOr<Tensor> scaleByPowerOfTwo(Lowering &te, Tensor self,
                                           Tensor exponent) {
  DType dtype = promoteToFloat(promote({self, exponent}));
  if (isFloat(exponent.dtype))
    return te.map({self, exponent}, dtype,
                  [](ArrayRef<Scalar> x) { return x[0] * exp2(x[1]); });
  // In three steps, no factor overflows.
  return te.map({self, exponent}, DType::Float64, [&](ArrayRef<Scalar> x) {
    Scalar whole = minimum(maximum(x[1], -3000), 3000),
           third = trunc(whole / 3);
    return (x[0] * exp2(whole - 2 * third) * exp2(third) * exp2(third))
        .to(dtype);
  });
}

//===----------------------------------------------------------------------===//
// Functions
//===----------------------------------------------------------------------===//

static Scalar hypotenuse(Scalar x, Scalar y) {
  Scalar a = abs(x.to(DType::Float64)), b = abs(y.to(DType::Float64));
  auto measureByRatio = [&] {
    // Squaring the ratio cannot overflow.
    Scalar longer = maximum(a, b), ratio = minimum(a, b) / longer;
    return select(longer == 0, 0, longer * sqrt(1 + ratio * ratio));
  };
  Scalar length =
      x.dtype == DType::Float64 ? measureByRatio() : sqrt(a * a + b * b);
  return select((a == HUGE_VAL) | (b == HUGE_VAL), HUGE_VAL, length)
      .to(x.dtype);
}

/// Equal infinities have no difference.
static Scalar getGap(Scalar a, Scalar b) {
  return select(a == b, 0, -abs(a - b));
}

static Tensor logit(Lowering &te, Tensor self, optional<double> epsilon) {
  return te.map(self, [&](Scalar x) {
    x = x.to(promoteToFloat(x.dtype));
    if (epsilon >= 0) {
      Scalar low = te.constant(*epsilon, x.dtype), high = 1 - low;
      x = select(x < low, low, select(x > high, high, x));
    }
    return log(x / (1 - x));
  });
}

static Tensor roundToDecimals(Lowering &te, FloatTensor self,
                              int64_t decimals) {
  double unit = std::pow(10, std::abs(double(decimals)));
  return te.map(self, [&](Scalar x) {
    return decimals < 0 ? roundEven(x / unit) * unit
                        : roundEven(x * unit) / unit;
  });
}

static FailureOr<Tensor> floatPower(Lowering &te, Tensor base,
                                    const Operand &exponent) {
  const auto *number = std::get_if<Number>(&exponent);
  return te.map({base, exponent}, DType::Float64, [&](ArrayRef<Scalar> x) {
    return number ? raiseTo(x[0], *number) : pow(x[0], x[1]);
  });
}

/// Eager does not round `value` to a 16-bit float.
static FailureOr<Tensor> addQuotient(Lowering &te, Tensor self, Tensor a,
                                     Tensor b, Scalar value) {
  return te.map({self, a, b}, promoteToFloat(promote({self, a, b})),
                [&](ArrayRef<Scalar> x) {
                  return x[0] + value.to(x[0].dtype) * x[1] / x[2];
                });
}

static FailureOr<Tensor> isClose(Lowering &te, Tensor self, Tensor other,
                                 double relative, double absolute,
                                 bool equatesNaN) {
  if (failed(te.requireDType(other, self.dtype)))
    return failure();
  return te.map({self, other}, self.dtype, [&](ArrayRef<Scalar> x) {
    DType dtype = promoteToFloat(self.dtype);
    Scalar isSame = x[0] == x[1], a = x[0].to(dtype), b = x[1].to(dtype);
    if (equatesNaN)
      isSame = isSame | (isNaN(a) & isNaN(b));
    if (relative == 0 && absolute == 0)
      return isSame;
    Scalar error = abs(a - b).rounded();
    Scalar allowed = (abs(b * relative).rounded() + absolute).rounded();
    return isSame | (isFinite(error) & (error <= allowed));
  });
}

//===----------------------------------------------------------------------===//
// Activations
//===----------------------------------------------------------------------===//

static FailureOr<Tensor> softShrink(Lowering &te, FloatTensor self,
                                    double lambda) {
  if (!(lambda >= 0 && lambda <= Number::largestFinite(self.dtype).toDouble()))
    return te.refuse() << "lambd must be from 0 to the largest "
                       << show(self.dtype) << ", not " << show(Number(lambda));
  return te.map(self, [&](Scalar x) {
    Scalar limit = te.constant(lambda, x.dtype).rounded();
    return select(abs(x) > limit, x - copySign(limit, x), x * 0);
  });
}

static Tensor hardShrink(Lowering &te, FloatTensor self, double lambda) {
  return te.map(self, [&](Scalar x) {
    return select(abs(x) <= te.constant(lambda, x.dtype).rounded(), 0, x);
  });
}

static FailureOr<Tensor> threshold(Lowering &te, Tensor self, Scalar limit,
                                   Scalar value) {
  if (failed(te.requireFit(limit, self.dtype)) ||
      failed(te.requireFit(value, self.dtype)))
    return failure();
  return te.map(self, [&](Scalar x) {
    return select(x <= limit.to(x.dtype), value.to(x.dtype), x);
  });
}

void addFormulas(Lowerings &table) {
  using std::numbers::pi, std::numbers::log2e, std::numbers::sqrt2;
  table.add("aten.signbit", signBit);
  table.add("aten.nextafter", ofTwo(nextAfter));
  table.add("aten.frexp.Tensor", splitExponent);
  table.add("aten.ldexp.Tensor", scaleByPowerOfTwo);
  table.add("aten.isposinf",
            ofOneFloat([](Scalar x) { return x == HUGE_VAL; }));
  table.add("aten.isneginf",
            ofOneFloat([](Scalar x) { return x == -HUGE_VAL; }));
  table.add("aten.isreal", [](Lowering &te, Tensor self) {
    return te.fill(self.extents(), true, DType::Bool);
  });
  table.add("aten.isclose", isClose);

  table.add("aten.deg2rad",
            ofOneFloat([](Scalar x) { return x * (pi / 180); }));
  table.add("aten.rad2deg",
            ofOneFloat([](Scalar x) { return x * (180 / pi); }));
  table.add("aten.frac", ofOneFloat([](Scalar x) { return x - trunc(x); }));
  table.add("aten.sinc", ofOneFloat([](Scalar x) {
              return select(x == 0, 1, sin(x * pi) / (x * pi));
            }));
  table.add("aten.special_entr", ofOneFloat([](Scalar x) {
              return select(x < 0, -HUGE_VAL, timesLog(-x, x));
            }));
  table.add("aten.special_ndtr", ofOneFloat([](Scalar x) {
              return (1 + erf(x * (1 / sqrt2))) * 0.5;
            }));
  table.add("aten.logit", logit);
  table.add("aten.round.decimals", roundToDecimals);

  table.add(
      "aten.fmax",
      ofTwo([](Scalar a, Scalar b) { return select(isNaN(a) | (b > a), b, a); },
            /*makesFloats=*/false));
  table.add(
      "aten.fmin",
      ofTwo([](Scalar a, Scalar b) { return select(isNaN(a) | (b < a), b, a); },
            /*makesFloats=*/false));
  table.add("aten.heaviside", ofTwo(
                                  [](Scalar x, Scalar atZero) {
                                    return select(x == 0, atZero,
                                                  (x > 0).to(x.dtype));
                                  },
                                  /*makesFloats=*/false));
  table.add("aten.hypot", ofTwo(hypotenuse));
  table.add("aten.logaddexp", ofTwo([](Scalar a, Scalar b) {
              return maximum(a, b) + log1p(exp(getGap(a, b)));
            }));
  table.add("aten.logaddexp2", ofTwo([](Scalar a, Scalar b) {
              return maximum(a, b) + log1p(exp2(getGap(a, b))) * log2e;
            }));
  table.add({"aten.xlogy.Tensor", "aten.xlogy.Scalar_Other",
             "aten.xlogy.Scalar_Self"},
            ofTwo(timesLog));
  table.add("aten.special_xlog1py", ofTwo([](Scalar x, Scalar y) {
              return select((x == 0) & ~isNaN(y), 0, x * log1p(y));
            }));
  table.add(
      {"aten.float_power.Tensor_Tensor", "aten.float_power.Tensor_Scalar"},
      floatPower);
  table.add("aten.addcdiv", addQuotient);

  table.add("aten.softshrink", softShrink);
  table.add("aten.hardshrink", hardShrink);
  table.add("aten.threshold", threshold);
}

} // namespace ingle::lowering

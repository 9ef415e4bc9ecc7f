//===- ComplexArithmetic.cpp - Formulas on complex numbers ----------------===//
//
// As in eager, a real operand becomes a complex one before the formula sees it.
//
//===----------------------------------------------------------------------===//

#include "Complex.h"

#include <cmath>
#include <numbers>

namespace ingle::lowering {

namespace {
/// One element. Operators outside it would hide those of `Scalar`.
struct Pair {
  Pair operator+(Pair b) const { return {real + b.real, imag + b.imag}; }
  Pair operator-() const { return {-real, -imag}; }
  Pair operator*(Pair b) const {
    return {real * b.real - imag * b.imag, real * b.imag + imag * b.real};
  }
  Pair operator/(Pair b) const;

  Scalar real, imag;
};

/// An operand of an elementwise op, real or complex.
struct ComplexOperand {
  Operand real, imag;
};
} // namespace

using Pairs = ArrayRef<Pair>;

static Pair selectPair(Scalar condition, Pair a, Pair b) {
  return {select(condition, a.real, b.real), select(condition, a.imag, b.imag)};
}

/// Smith's method, which squares nothing and so does not overflow early.
Pair Pair::operator/(Pair b) const {
  Pair a = *this;
  // Multiplying both by -i swaps the parts, so the larger one is the real one.
  Scalar isFlat = abs(b.real) >= abs(b.imag);
  Pair top = selectPair(isFlat, a, {a.imag, -a.real});
  Pair bottom = selectPair(isFlat, b, {b.imag, -b.real});
  Scalar ratio = bottom.imag / bottom.real;
  Scalar divisor = bottom.real + bottom.imag * ratio;
  Scalar isZero = isFlat & (b.real == 0);
  Pair scaled = {top.real + top.imag * ratio, top.imag - top.real * ratio};
  top = selectPair(isZero, a, scaled);
  divisor = select(isZero, 0, divisor);
  return {top.real / divisor, top.imag / divisor};
}

static Pair getOne(Pair like) {
  Builder &te = *like.real.builder;
  return {te.constant(1, like.real.dtype), te.constant(0, like.real.dtype)};
}

/// A product in which zero wins over infinity and NaN.
static Scalar scaleUnlessZero(Scalar factor, Scalar x) {
  return select(x == 0, x, factor * x);
}

static Pair expOfPair(Pair z) {
  // The whole length may overflow where neither part does.
  Scalar root = exp(z.real * 0.5);
  auto stretch = [&](Scalar x) {
    return select(z.real == -HUGE_VAL, 0,
                  scaleUnlessZero(root, scaleUnlessZero(root, x)));
  };
  return {select((z.real == HUGE_VAL) & ~isFinite(z.imag), HUGE_VAL,
                 stretch(cos(z.imag))),
          stretch(sin(z.imag))};
}

static Pair expm1OfPair(Pair z) {
  Scalar half = sin(z.imag * 0.5);
  return {expm1(z.real) * cos(z.imag) - 2 * half * half,
          exp(z.real) * sin(z.imag)};
}

/// Multiplies sinh and cosh of the real part, which may overflow a float32
/// where the products do not.
static Pair mixHyperbolic(Pair z, Scalar (*first)(Scalar),
                          Scalar (*second)(Scalar)) {
  auto mix = [&](Scalar (*function)(Scalar), Scalar wave) {
    Scalar x = function(z.real.to(DType::Float64));
    return select(x == 0, x, scaleUnlessZero(x, wave.to(DType::Float64)))
        .to(wave.dtype);
  };
  return {mix(first, cos(z.imag)), mix(second, sin(z.imag))};
}

static Pair sinhOfPair(Pair z) { return mixHyperbolic(z, sinh, cosh); }
static Pair coshOfPair(Pair z) { return mixHyperbolic(z, cosh, sinh); }

static Pair tanhOfPair(Pair z) {
  // Kahan's form. Beyond the bound, the result is 1 or -1 in either dtype.
  constexpr double kBound = 40;
  Scalar slope = tan(z.imag), secant2 = 1 + slope * slope;
  Scalar s = sinh(z.real), divisor = 1 + secant2 * s * s;
  Scalar isFar = abs(z.real) > kBound;
  return {select(isFar, copySign(1, z.real),
                 scaleUnlessZero(secant2 * sqrt(1 + s * s) / divisor, s)),
          select(isFar, 0, scaleUnlessZero(1 / divisor, slope))};
}

static Pair timesI(Pair z) { return {-z.imag, z.real}; }

/// The functions below also take the number's absolute value.
static Pair logOfPair(Pair z, Scalar length) {
  // Near the unit circle, the rounded length has lost the result's digits.
  Scalar x = z.real.to(DType::Float64), y = z.imag.to(DType::Float64);
  Scalar longer = maximum(abs(x), abs(y)), shorter = minimum(abs(x), abs(y));
  Scalar excess = (longer - 1) * (longer + 1) + shorter * shorter;
  return {select(abs(length - 1) < 0.25, log1p(excess.to(length.dtype)) * 0.5,
                 log(length)),
          atan2(z.imag, z.real)};
}

static Pair sqrtOfPair(Pair z, Scalar length) {
  Scalar larger = sqrt(length * 0.5 + abs(z.real) * 0.5);
  Scalar smaller = select(larger == 0, 0,
                          select(abs(z.imag) == HUGE_VAL, HUGE_VAL,
                                 abs(z.imag) / (larger + larger)));
  larger = select(abs(z.imag) == HUGE_VAL, HUGE_VAL, larger);
  Scalar isLeft = z.real < 0;
  return {select(isLeft, smaller, larger),
          copySign(select(isLeft, larger, smaller), z.imag)};
}

static Pair signOfPair(Pair z, Scalar length) {
  return {select(length == 0, 0, z.real / length),
          select(length == 0, 0, z.imag / length)};
}

//===----------------------------------------------------------------------===//
// Elementwise ops
//===----------------------------------------------------------------------===//

static FailureOr<ComplexOperand> toComplexOperand(Lowering &te,
                                                  const TorchValue &value) {
  if (const auto *tensor = std::get_if<ComplexTensor>(&value))
    return ComplexOperand{tensor->real, tensor->imag};
  if (const auto *number = std::get_if<ComplexNumber>(&value))
    return ComplexOperand{number->real, number->imag};
  if (const auto *tensor = std::get_if<Tensor>(&value))
    return ComplexOperand{*tensor, Number(0)};
  if (value.isNumber())
    return ComplexOperand{te.toScalar(value), Number(0)};
  return te.refuse() << "expected a tensor or a number";
}

/// Broadcasts and promotes the operands, and gives `count` tensors. Each has a
/// compute of its own, as fusion expects.
static FailureOr<Tensors> mapPairs(Lowering &te, ArrayRef<TorchValue> values,
                                   size_t count,
                                   function_ref<Scalars(Pairs)> formula) {
  SmallVector<Operand> reals, imags;
  SmallVector<Tensor *> tensors;
  for (const TorchValue &value : values) {
    FailureOr<ComplexOperand> operand = toComplexOperand(te, value);
    if (failed(operand))
      return failure();
    reals.push_back(operand->real);
    imags.push_back(operand->imag);
  }
  for (SmallVector<Operand> *parts : {&reals, &imags})
    for (Operand &part : *parts)
      tensors.push_back(std::get_if<Tensor>(&part));
  te.stretch(tensors);
  DType dtype = promote(reals);
  FailureOr<Sizes> shape =
      te.broadcast(llvm::map_to_vector(reals, std::mem_fn(&Operand::extents)));
  if (failed(shape) || failed(requirePartDType(te, dtype)))
    return failure();
  Tensors results;
  for (size_t result = 0; result < count; ++result)
    results.push_back(te.compute(*shape, [&](const Indices &i) {
      SmallVector<Pair> elements;
      for (auto [real, imag] : llvm::zip_equal(reals, imags))
        elements.push_back({real.read(te, i, dtype), imag.read(te, i, dtype)});
      return formula(elements)[result];
    }));
  return results;
}

static FailureOr<TorchValue> mapComplex(Lowering &te,
                                        ArrayRef<TorchValue> values,
                                        function_ref<Pair(Pairs)> formula) {
  FailureOr<Tensors> parts = mapPairs(te, values, 2, [&](Pairs x) {
    Pair result = formula(x);
    return Scalars{result.real, result.imag};
  });
  if (failed(parts))
    return failure();
  return TorchValue(ComplexTensor{(*parts)[0], (*parts)[1]});
}

static Tensor getLengths(Lowering &te, ComplexTensor z) {
  return *call(te, "aten.hypot", {z.real, z.imag});
}

static auto ofPair(Pair (*formula)(Pair)) {
  return [=](Lowering &te, ComplexTensor z) {
    return mapComplex(te, TorchValue(z),
                      [&](Pairs x) { return formula(x[0]); });
  };
}

static auto ofPairAndLength(Pair (*formula)(Pair, Scalar)) {
  return [=](Lowering &te, ComplexTensor z) {
    return mapComplex(te, {z, getLengths(te, z)},
                      [&](Pairs x) { return formula(x[0], x[1].real); });
  };
}

static auto logToBase(double logOfBase) {
  return [=](Lowering &te, ComplexTensor z) {
    return mapComplex(te, {z, getLengths(te, z)}, [&](Pairs x) {
      Pair natural = logOfPair(x[0], x[1].real);
      return Pair{natural.real / logOfBase, natural.imag / logOfBase};
    });
  };
}

static FailureOr<TorchValue> log1pOfComplex(Lowering &te, ComplexTensor z) {
  FailureOr<TorchValue> far = callForValue(
      te, "aten.log",
      {callForValue(te, "aten.add.Tensor", {TorchValue(z), 1, 1})});
  return mapComplex(te, {z, *far}, [](Pairs x) {
    // Adding 1 would round away a small number's digits.
    auto [a, b] = x[0];
    Scalar near = log1p(a * (2 + a) + b * b) * 0.5;
    return Pair{select((abs(a) < 0.5) & (abs(b) < 0.5), near, x[1].real),
                atan2(b, a + 1)};
  });
}

/// An op whose operands, of which it has `count`, are all elementwise.
static void addPairFormula(Lowerings &table,
                           std::initializer_list<StringRef> names, size_t count,
                           Pair (*formula)(Pairs)) {
  for (StringRef name : names)
    table.overload(name, holdComplex,
                   [=](Lowering &te,
                       ArrayRef<TorchValue> values) -> FailureOr<TorchValue> {
                     if (values.size() != count)
                       return te.refuse()
                              << "it takes " << count << " arguments";
                     return mapComplex(te, values, formula);
                   });
}

static auto testingParts(StringRef test, StringRef combiner) {
  return [=](Lowering &te, ComplexTensor z) {
    return call(te, combiner,
                {call(te, test, {z.real}), call(te, test, {z.imag})});
  };
}

static auto comparingPairs(bool wantsEqual) {
  return [=](Lowering &te, const TorchValue &a, const TorchValue &b) {
    return getFirst(mapPairs(te, {a, b}, 1, [&](Pairs x) {
      Scalar same = (x[0].real == x[1].real) & (x[0].imag == x[1].imag);
      return Scalars{wantsEqual ? same : ~same};
    }));
  };
}

//===----------------------------------------------------------------------===//
// Powers
//===----------------------------------------------------------------------===//

static FailureOr<TorchValue> powOfComplex(Lowering &te, const TorchValue &base,
                                          const TorchValue &exponent) {
  FailureOr<TorchValue> both =
      mapComplex(te, {base, exponent}, [](Pairs x) { return x[0]; });
  if (failed(both))
    return failure();
  // The exponent magnifies the logarithm's rounding error.
  auto z = std::get<ComplexTensor>(*both);
  ComplexTensor wide = {te.convert(z.real, DType::Float64),
                        te.convert(z.imag, DType::Float64)};
  FailureOr<TorchValue> logarithm = ofPairAndLength(logOfPair)(te, wide);
  return mapComplex(te, {*logarithm, exponent}, [&](Pairs x) {
    Pair power = expOfPair(x[0] * x[1]);
    return Pair{power.real.to(z.real.dtype), power.imag.to(z.real.dtype)};
  });
}

/// Eager has these shortcuts too, which differ from the rest at zero.
static FailureOr<TorchValue> powByComplexOrNumber(Lowering &te,
                                                  const TorchValue &base,
                                                  const TorchValue &exponent) {
  TorchValue real = exponent;
  if (const auto *number = std::get_if<ComplexNumber>(&exponent);
      number && number->imag.getConstant().value_or(1).is(0))
    real = TorchValue::of(number->real);
  double power = real.is<Number>() ? std::get<Number>(real).toDouble() : NAN;
  if (std::abs(power) == 0.5)
    return callForValue(
        te, power > 0 ? "aten.sqrt" : "aten.rsqrt",
        {mapComplex(te, {base, exponent}, [](Pairs x) { return x[0]; })});
  if (!llvm::is_contained({-2.0, -1.0, 0.0, 1.0, 2.0, 3.0}, power))
    return powOfComplex(te, base, exponent);
  return mapComplex(te, {base, exponent}, [&](Pairs x) {
    Pair product = power == 0 ? getOne(x[0]) : x[0];
    for (int factor = 1; factor < std::abs(power); ++factor)
      product = product * x[0];
    return power < 0 ? getOne(x[0]) / product : product;
  });
}

static FailureOr<TorchValue> powOfNumber(Lowering &te, const TorchValue &base,
                                         const TorchValue &exponent) {
  const auto *number = std::get_if<Number>(&base);
  if (number && number->is(1))
    return mapComplex(te, exponent, [](Pairs x) { return getOne(x[0]); });
  return powOfComplex(te, base, exponent);
}

//===----------------------------------------------------------------------===//
// Reductions and products
//===----------------------------------------------------------------------===//

static FailureOr<TorchValue> multiplyAlong(Lowering &te, ComplexTensor z,
                                           Axes axes, bool keepDims,
                                           const TorchValue &dtype) {
  FailureOr<TorchValue> cast = callForValue(
      te, "aten.to.prim_dtype", {TorchValue(z), dtype, false, false});
  if (failed(cast))
    return failure();
  if (!cast->isComplex())
    return refuseComplex(te, 0);
  z = std::get<ComplexTensor>(*cast);
  Reduction reduction(z.real, axes, keepDims);
  if (reduction.getRange().empty())
    return TorchValue(z);
  auto computePart = [&](size_t part) {
    return te.compute(reduction.getResultShape(), [&](const Indices &i) {
      return te.reduce(
          {te.constant(1, z.real.dtype), te.constant(0, z.real.dtype)},
          reduction.getRange(),
          [&](const Indices &k) {
            Indices at = reduction.source(i, k);
            return Scalars{z.real[at], z.imag[at]};
          },
          [](ArrayRef<Scalar> a, ArrayRef<Scalar> b) {
            Pair product = Pair{a[0], a[1]} * Pair{b[0], b[1]};
            return Scalars{product.real, product.imag};
          })[part];
    });
  };
  return TorchValue(ComplexTensor{computePart(0), computePart(1)});
}

/// Lowers an op whose first operand is a complex tensor, given the others.
using OnComplexFirst = std::function<FailureOr<TorchValue>(
    Lowering &, ComplexTensor, std::vector<TorchValue> arguments)>;

static void addOnComplexFirst(Lowerings &table, StringRef name,
                              OnComplexFirst lowering) {
  table.overload(
      name,
      [](ArrayRef<TorchValue> values) {
        return !values.empty() && values[0].is<ComplexTensor>();
      },
      [lowering = std::move(lowering)](Lowering &te,
                                       ArrayRef<TorchValue> values) {
        return lowering(te, std::get<ComplexTensor>(values[0]), values);
      });
}

/// A norm is that of the absolute values, and a variance the sum of the parts'.
static void overloadStatistics(Lowerings &table) {
  for (StringRef name : {"aten.linalg_vector_norm", "aten.norm.ScalarOpt_dim"})
    addOnComplexFirst(table, name,
                      [name](Lowering &te, ComplexTensor z,
                             std::vector<TorchValue> arguments) {
                        arguments[0] = getLengths(te, z);
                        return callWith(te, name, arguments);
                      });
  for (StringRef overload : {"", ".correction", ".dim"}) {
    std::string name = ("aten.var" + overload).str();
    auto variance = [name](Lowering &te, ComplexTensor z,
                           std::vector<TorchValue> arguments) {
      arguments[0] = z.real;
      FailureOr<TorchValue> first = callWith(te, name, arguments);
      arguments[0] = z.imag;
      return callForValue(
          te, "aten.add.Tensor",
          {first, failed(first) ? first : callWith(te, name, arguments), 1});
    };
    addOnComplexFirst(table, name, variance);
    addOnComplexFirst(
        table, ("aten.std" + overload).str(),
        [=](Lowering &te, ComplexTensor z, std::vector<TorchValue> arguments) {
          return callForValue(te, "aten.sqrt",
                              {variance(te, z, std::move(arguments))});
        });
  }
}

static auto addingProduct(StringRef product) {
  return [=](Lowering &te, const TorchValue &self, const TorchValue &a,
             const TorchValue &b, const TorchValue &beta,
             const TorchValue &alpha) -> FailureOr<TorchValue> {
    FailureOr<TorchValue> scaled = callForValue(
        te, "aten.mul.Tensor", {callWith(te, product, {a, b}), alpha});
    if (failed(scaled))
      return failure();
    // With a beta of 0, a NaN in `self` has no effect.
    return mapComplex(te, {*scaled, self, beta}, [](Pairs x) {
      return selectPair((x[2].real == 0) & (x[2].imag == 0), x[0],
                        x[0] + x[1] * x[2]);
    });
  };
}

//===----------------------------------------------------------------------===//
// The table
//===----------------------------------------------------------------------===//

static void overloadFunctions(Lowerings &table) {
  auto add = [&](StringRef name, auto lowering) {
    table.addForComplex({name}, lowering);
  };
  add("aten.abs", getLengths);
  add("aten.angle", [](Lowering &te, ComplexTensor z) {
    return call(te, "aten.atan2", {z.imag, z.real});
  });
  add("aten.sgn", ofPairAndLength(signOfPair));
  add("aten.square", ofPair([](Pair z) { return z * z; }));
  add("aten.reciprocal", ofPair([](Pair z) { return getOne(z) / z; }));
  add("aten.sqrt", ofPairAndLength(sqrtOfPair));
  add("aten.rsqrt", ofPairAndLength([](Pair z, Scalar length) {
        return getOne(z) / sqrtOfPair(z, length);
      }));
  add("aten.exp", ofPair(expOfPair));
  add("aten.exp2", ofPair([](Pair z) {
        return expOfPair(
            {z.real * std::numbers::ln2, z.imag * std::numbers::ln2});
      }));
  add("aten.expm1", ofPair(expm1OfPair));
  add("aten.sigmoid",
      ofPair([](Pair z) { return getOne(z) / (getOne(z) + expOfPair(-z)); }));
  add("aten.log", ofPairAndLength(logOfPair));
  add("aten.log2", logToBase(std::numbers::ln2));
  add("aten.log10", logToBase(std::numbers::ln10));
  add("aten.log1p", log1pOfComplex);
  add("aten.sinh", ofPair(sinhOfPair));
  add("aten.cosh", ofPair(coshOfPair));
  add("aten.tanh", ofPair(tanhOfPair));
  add("aten.sin",
      ofPair([](Pair z) { return -timesI(sinhOfPair(timesI(z))); }));
  add("aten.cos", ofPair([](Pair z) { return coshOfPair(timesI(z)); }));
  add("aten.tan",
      ofPair([](Pair z) { return -timesI(tanhOfPair(timesI(z))); }));
  add("aten.isnan", testingParts("aten.isnan", "aten.logical_or"));
  add("aten.isinf", testingParts("aten.isinf", "aten.logical_or"));
  add("aten.isfinite", testingParts("aten.isfinite", "aten.logical_and"));
  add("aten.pow.Tensor_Tensor", powOfComplex);
  add("aten.pow.Tensor_Scalar", powByComplexOrNumber);
  add("aten.pow.Scalar", powOfNumber);
}

void overloadByFormulas(Lowerings &table) {
  addPairFormula(table, {"aten.add.Tensor", "aten.add.Scalar"}, 3,
                 [](Pairs x) { return x[0] + x[1] * x[2]; });
  addPairFormula(table, {"aten.sub.Tensor", "aten.sub.Scalar"}, 3,
                 [](Pairs x) { return x[0] + x[1] * -x[2]; });
  addPairFormula(table, {"aten.rsub.Tensor", "aten.rsub.Scalar"}, 3,
                 [](Pairs x) { return x[1] + x[0] * -x[2]; });
  addPairFormula(table, {"aten.mul.Tensor", "aten.mul.Scalar"}, 2,
                 [](Pairs x) { return x[0] * x[1]; });
  addPairFormula(table, {"aten.div.Tensor", "aten.div.Scalar"}, 2,
                 [](Pairs x) { return x[0] / x[1]; });
  addPairFormula(table, {"aten.addcmul"}, 4,
                 [](Pairs x) { return x[0] + x[3] * x[1] * x[2]; });
  addPairFormula(table, {"aten.addcdiv"}, 4,
                 [](Pairs x) { return x[0] + x[3] * x[1] / x[2]; });
  addPairFormula(
      table, {"aten.lerp.Tensor", "aten.lerp.Scalar"}, 3, [](Pairs x) {
        Pair span = x[1] + -x[0], weight = x[2];
        return selectPair(
            weight.real * weight.real + weight.imag * weight.imag < 0.25,
            x[0] + weight * span, x[1] + span * (weight + -getOne(span)));
      });
  table.addForComplex({"aten.div.Tensor_mode", "aten.div.Scalar_mode"},
                      [](Lowering &te, const TorchValue &a, const TorchValue &b,
                         optional<StringRef> mode) -> FailureOr<TorchValue> {
                        if (mode)
                          return te.refuse()
                                 << "complex numbers cannot be rounded";
                        return callWith(te, "aten.div.Tensor", {a, b});
                      });
  table.addForComplex({"aten.eq.Tensor", "aten.eq.Scalar"},
                      comparingPairs(/*wantsEqual=*/true));
  table.addForComplex({"aten.ne.Tensor", "aten.ne.Scalar"},
                      comparingPairs(/*wantsEqual=*/false));
  overloadFunctions(table);

  table.addForComplex({"aten.prod.dim_int"}, multiplyAlong);
  table.addForComplex({"aten.prod"}, [](Lowering &te, ComplexTensor z,
                                        const TorchValue &dtype) {
    return multiplyAlong(te, z, Axes::all(), /*keepDims=*/false, dtype);
  });
  overloadStatistics(table);
  table.addForComplex({"aten.addmm"}, addingProduct("aten.mm"));
  table.addForComplex({"aten.addmv"}, addingProduct("aten.mv"));
  table.addForComplex({"aten.addr"}, addingProduct("aten.outer"));
  table.addForComplex({"aten.baddbmm"}, addingProduct("aten.bmm"));
  table.addForComplex({"aten.vdot"},
                      [](Lowering &te, ComplexTensor a, ComplexTensor b) {
                        return callWith(te, "aten.dot", {conjugate(te, a), b});
                      });
}

} // namespace ingle::lowering

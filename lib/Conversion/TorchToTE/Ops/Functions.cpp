//===- Functions.cpp - Functions of one element, and activations ----------===//

#include "Functions.h"

#include "Families.h"

#include <cmath>
#include <numbers>

namespace ingle::lowering {

using UnaryFormula = Scalar (*)(Scalar);

static auto onAnyDType(UnaryFormula formula) {
  return [=](Lowering &te, Tensor self) { return te.map(self, formula); };
}

/// Bools are refused, as in PyTorch.
static auto onNumbers(UnaryFormula formula) {
  return [=](Lowering &te, Tensor self) -> FailureOr<Tensor> {
    if (self.dtype == DType::Bool)
      return te.refuse("invert a mask with ~, or convert it with .float()")
             << "it takes numbers, not bools";
    return te.map(self, formula);
  };
}

/// Integers become floats first.
static auto onFloats(UnaryFormula formula) {
  return [=](Lowering &te, Tensor self) {
    return te.map(
        self, [&](Scalar x) { return formula(x.to(promoteToFloat(x.dtype))); });
  };
}

/// Integers are refused, as PyTorch does for most activations.
static auto floatsOnly(UnaryFormula formula) {
  return [=](Lowering &te, FloatTensor self) { return te.map(self, formula); };
}

/// Integers stay as they are.
static auto rounding(UnaryFormula formula) {
  return [=](Lowering &te, Tensor self) {
    return isFloat(self.dtype) ? te.map(self, formula) : self;
  };
}

static Scalar sign(Scalar x) {
  return (x > 0).to(x.dtype) - (x < 0).to(x.dtype);
}

static Scalar isInf(Scalar x) {
  return abs(x.to(promoteToFloat(x.dtype))) == HUGE_VAL;
}

static FailureOr<Tensor> bitwiseNot(Lowering &te, Tensor self) {
  if (isFloat(self.dtype))
    return te.refuse() << "it takes bools and integers, not "
                       << show(self.dtype);
  return te.map(self, [](Scalar x) { return ~x; });
}

static FailureOr<Tensor> viewBits(Lowering &te, Tensor self, DType dtype) {
  if (getBitWidth(dtype) != getBitWidth(self.dtype))
    return te.refuse("take the bits apart, or join them, with shifts")
           << show(self.dtype) << " and " << show(dtype) << " differ in size";
  return te.map(self, [&](Scalar x) { return reinterpret(x, dtype); });
}

static Tensor nanToNum(Lowering &te, Tensor self, optional<double> nan,
                       optional<double> positive, optional<double> negative) {
  if (!isFloat(self.dtype))
    return self;
  double largest = Number::largestFinite(self.dtype).toDouble();
  return te.map(self, [&](Scalar x) {
    Scalar y = select(x == HUGE_VAL, positive.value_or(largest), x);
    y = select(x == -HUGE_VAL, negative.value_or(-largest), y);
    return select(isNaN(x), nan.value_or(0), y);
  });
}

//===----------------------------------------------------------------------===//
// Activations
//===----------------------------------------------------------------------===//

/// NaN fails the comparison, and so stays.
Scalar relu(Scalar x) { return select(x < 0, 0, x); }

Scalar sigmoid(Scalar x) { return 1 / (1 + exp(-x)); }

static Scalar silu(Scalar x) { return x / (1 + exp(-x)); }

Scalar logSigmoid(Scalar x) {
  return select(x < 0, x, 0) - log1p(exp(-abs(x)));
}

/// tanh(log(1 + e)) is n / (n + 2), where n = e (e + 2). From an x of 20 on
/// that is 1.
static Scalar mish(Scalar x) {
  Scalar e = exp(select(x > 20, 20, x)), n = e * (e + 2);
  return x * (n / (n + 2));
}

static Scalar relu6(Scalar x) { return select(x > 6, 6, relu(x)); }

static Scalar hardsigmoid(Scalar x) { return relu6(x + 3) / 6; }

static Scalar hardswish(Scalar x) { return x * relu6(x + 3) / 6; }

static FailureOr<Tensor> gelu(Lowering &te, FloatTensor self,
                              StringRef approximate) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  if (approximate == "none")
    return te.map(
        self, [](Scalar x) { return x * 0.5 * (1 + erf(x * (1 / sqrt2))); });
  if (approximate == "tanh")
    return te.map(self, [](Scalar x) {
      Scalar inner = (x + 0.044715 * (x * x * x)) * (sqrt2 * inv_sqrtpi);
      return x * 0.5 * (1 + tanh(inner));
    });
  return te.refuse() << "unknown approximation '" << approximate << "'";
}

static Tensor leakyRelu(Lowering &te, FloatTensor self, double slope) {
  return te.map(self, [&](Scalar x) { return select(x > 0, x, x * slope); });
}

static FailureOr<Tensor> prelu(Lowering &te, FloatTensor self, Tensor weight) {
  bool isShared = getProduct(weight.extents()) == 1;
  Sizes channels = {self.rank() < 2 ? 1 : self.extent(1)};
  if (failed(te.requireType("weight", weight,
                            isShared ? weight.extents() : channels,
                            self.dtype)))
    return failure();
  return te.compute(self.extents(), [&](const Indices &i) {
    Scalar x = self[i];
    Scalar slope = weight[Indices(weight.rank(), isShared ? 0 : i[1])];
    return select(x > 0, x, x * slope);
  });
}

static Tensor elu(Lowering &te, FloatTensor self, double alpha, double scale,
                  double inputScale) {
  return te.map(self, [&](Scalar x) {
    return select(x > 0, x * scale, expm1(x * inputScale) * (alpha * scale));
  });
}

static Tensor selu(Lowering &te, FloatTensor self) {
  return elu(te, self, 1.6732632423543772, 1.0507009873554805, 1);
}

static FailureOr<Tensor> celu(Lowering &te, FloatTensor self, double alpha) {
  if (alpha == 0)
    return te.refuse() << "alpha must not be 0";
  return elu(te, self, alpha, 1, 1 / alpha);
}

static Tensor softplus(Lowering &te, FloatTensor self, double beta,
                       double threshold) {
  return te.map(self, [&](Scalar x) {
    Scalar scaled = x * beta;
    return select(scaled > threshold, x, log1p(exp(scaled)) / beta);
  });
}

static FailureOr<Tensor> glu(Lowering &te, FloatTensor self, Axis dim) {
  Sizes shape = self.extents();
  shape[dim] = te.floorDiv(shape[dim], 2);
  if (!te.unify(shape[dim] * 2, self.extent(dim)))
    return te.refuse() << "size " << self.size(dim) << " cannot be halved";
  return te.compute(shape, [&](const Indices &i) {
    return self[i] * sigmoid(self[i.with(dim, i[dim] + shape[dim])]);
  });
}

void addFunctions(Lowerings &table) {
  table.add({"aten.abs", "prim.abs"}, onNumbers(abs));
  table.add("aten.neg", onNumbers([](Scalar x) { return -x; }));
  table.add("aten.sign", onAnyDType(sign));
  table.add("aten.square", onAnyDType([](Scalar x) {
              x = x.to(x.dtype == DType::Bool ? DType::Int64 : x.dtype);
              return x * x;
            }));
  table.add("aten.isnan", onAnyDType(isNaN));
  table.add("aten.isinf", onAnyDType(isInf));
  table.add("aten.isfinite",
            onFloats([](Scalar x) { return abs(x) < HUGE_VAL; }));
  table.add("aten.logical_not", onAnyDType([](Scalar x) { return x == 0; }));
  table.add("aten.bitwise_not", bitwiseNot);
  table.add("aten.view.dtype", viewBits);
  table.add("aten.nan_to_num", nanToNum);

  table.add("aten.ceil", rounding(ceil));
  table.add("aten.floor", rounding(floor));
  table.add("aten.round", rounding(roundEven));
  table.add("aten.trunc", rounding(trunc));

  table.add("aten.reciprocal", onFloats([](Scalar x) { return 1 / x; }));
  table.add("aten.sqrt", onFloats(sqrt));
  table.add("aten.rsqrt", onFloats(rsqrt));
  table.add("aten.exp", onFloats(exp));
  table.add("aten.expm1", onFloats(expm1));
  table.add("aten.log", onFloats(log));
  table.add("aten.log1p", onFloats(log1p));
  table.add("aten.log2", onFloats(log2));
  table.add("aten.log10", onFloats(log10));
  table.add("aten.sin", onFloats(sin));
  table.add("aten.cos", onFloats(cos));
  table.add("aten.tan", onFloats(tan));
  table.add("aten.tanh", onFloats(tanh));
  table.add("aten.erf", onFloats(erf));
  table.add("aten.exp2", onFloats(exp2));
  table.add("aten.erfc", onFloats(erfc));
  table.add("aten.asin", onFloats(asin));
  table.add("aten.acos", onFloats(acos));
  table.add("aten.atan", onFloats(atan));
  table.add("aten.sinh", onFloats(sinh));
  table.add("aten.cosh", onFloats(cosh));
  table.add("aten.asinh", onFloats(asinh));
  table.add("aten.acosh", onFloats(acosh));
  table.add("aten.atanh", onFloats(atanh));

  table.add("aten.relu", onNumbers(relu));
  table.add("aten.sigmoid", onFloats(sigmoid));
  table.add("aten.silu", floatsOnly(silu));
  table.add("aten.log_sigmoid", floatsOnly(logSigmoid));
  table.add("aten.mish", floatsOnly(mish));
  table.add("aten.hardsigmoid", floatsOnly(hardsigmoid));
  table.add("aten.hardswish", floatsOnly(hardswish));
  table.add("aten.gelu", gelu);
  table.add("aten.leaky_relu", leakyRelu);
  table.add("aten.prelu", prelu);
  table.add("aten.glu", glu);
  table.add("aten.elu", elu);
  table.add("aten.selu", selu);
  table.add("aten.celu", celu);
  table.add("aten.softplus", softplus);
}

} // namespace ingle::lowering

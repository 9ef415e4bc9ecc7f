//===- Random.cpp - Random numbers ----------------------------------------===//
//
// Generator.h has the bits, and this file the distributions. An op that eager
// builds from others, such as dropout, makes the same draws as those do, so
// that ingle.verify can give eager the model's numbers.
//
// A `generator` argument is None here, since no op that makes one is lowered.
//
//===----------------------------------------------------------------------===//

#include "Call.h"
#include "Families.h"
#include "Generator.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <cfloat>
#include <cmath>
#include <numbers>

namespace ingle::lowering {

using NoGenerator = NoEffect;

/// Eager's check of a number: now if that is possible, and else in each call.
static LogicalResult requireParameter(Lowering &te, StringRef name,
                                      Scalar value, Scalar holds,
                                      const llvm::Twine &rule) {
  std::string message = (name + " must be " + rule).str();
  optional<Number> known = value.getConstant();
  if (known && holds.getConstant().value_or(true).is(0))
    return te.refuse() << message << ", but is " << show(*known);
  te.check(holds, message);
  return success();
}

static LogicalResult requireProbability(Lowering &te, Scalar p) {
  return requireParameter(te, "the probability", p, (p >= 0) & (p <= 1),
                          "from 0 to 1");
}

static LogicalResult requireDrawOfFloats(Lowering &te, DType dtype) {
  if (!isFloat(dtype))
    return te.refuse() << "it draws floats, not " << show(dtype);
  return success();
}

/// Applies a formula to random float64s between 0 and 1.
static Tensor drawFractions(Lowering &te, const Sizes &shape, DType dtype,
                            function_ref<Scalar(Scalar)> formula) {
  Draw draw(te, shape);
  return te.compute(shape, [&](const Indices &i) {
    return formula(draw.fraction(i)).to(dtype);
  });
}

//===----------------------------------------------------------------------===//
// Floats
//===----------------------------------------------------------------------===//

/// `Draw::uniform` or `Draw::normal`.
using StandardDraw = Scalar (Draw::*)(const Indices &, DType) const;

static FailureOr<Tensor> drawStandard(Lowering &te, StandardDraw element,
                                      const Sizes &shape, DType dtype) {
  if (failed(requireDrawOfFloats(te, dtype)))
    return failure();
  Draw draw(te, shape);
  return te.compute(
      shape, [&](const Indices &i) { return (draw.*element)(i, dtype); });
}

static FailureOr<Tensor> drawUniform(Lowering &te, FloatTensor self,
                                     Scalar from, Scalar to, NoGenerator) {
  from = from.to(DType::Float64);
  to = to.to(DType::Float64);
  Number largest = Number::largestFinite(self.dtype);
  Scalar fits = maximum(maximum(abs(from), abs(to)), to - from) <= largest;
  if (failed(requireParameter(te, "the upper bound", to, to >= from,
                              "at least the lower one")) ||
      failed(requireParameter(te, "the range", to - from, fits,
                              "within that of " + show(self.dtype))))
    return failure();
  Draw draw(te, self.extents());
  return te.compute(self.extents(), [&](const Indices &i) {
    Scalar low = from.to(self.dtype).rounded();
    Scalar high = to.to(self.dtype).rounded();
    Scalar x = (low + draw.uniform(i, self.dtype) * (high - low)).rounded();
    // Rounding may reach the upper bound, which is excluded.
    return select(x < high, x, low);
  });
}

static FailureOr<Tensor> drawNormal(Lowering &te, const Sizes &shape,
                                    DType dtype, const Operand &mean,
                                    const Operand &deviation) {
  if (const auto *tensor = std::get_if<Tensor>(&deviation)) {
    checkEach(
        te, *tensor, [](Scalar x) { return x >= 0; },
        "each standard deviation must be at least 0");
  } else {
    Scalar number = deviation.read(te, {}, DType::Float64);
    if (failed(requireParameter(te, "the standard deviation", number,
                                number >= 0, "at least 0")))
      return failure();
  }
  if (failed(requireDrawOfFloats(te, dtype)))
    return failure();
  Draw draw(te, shape);
  return te.compute(shape, [&](const Indices &i) {
    Scalar x = draw.normal(i, dtype) * deviation.read(te, i, dtype);
    return x + mean.read(te, i, dtype);
  });
}

static FailureOr<Tensor> drawNormalFor(Lowering &te, const Operand &mean,
                                       const Operand &deviation, NoGenerator) {
  FailureOr<Sizes> shape = te.broadcast({mean.extents(), deviation.extents()});
  if (failed(shape))
    return failure();
  DType dtype =
      (std::holds_alternative<Tensor>(mean) ? mean : deviation).dtype();
  return drawNormal(te, *shape, dtype, mean, deviation);
}

static FailureOr<Tensor> drawLogNormal(Lowering &te, FloatTensor self,
                                       Scalar mean, Scalar deviation,
                                       NoGenerator) {
  if (failed(requireParameter(te, "the standard deviation", deviation,
                              deviation > 0, "above 0")))
    return failure();
  FailureOr<Tensor> logarithms =
      drawNormal(te, self.extents(), self.dtype, mean, deviation);
  if (failed(logarithms))
    return failure();
  return te.map(*logarithms, exp);
}

static FailureOr<Tensor> drawExponential(Lowering &te, FloatTensor self,
                                         Scalar rate, NoGenerator) {
  if (failed(requireParameter(te, "the rate", rate, rate > 0, "above 0")))
    return failure();
  return drawFractions(te, self.extents(), self.dtype,
                       [&](Scalar u) { return -log(u) / rate.to(u.dtype); });
}

static FailureOr<Tensor> drawCauchy(Lowering &te, FloatTensor self,
                                    Scalar median, Scalar sigma, NoGenerator) {
  if (failed(requireParameter(te, "sigma", sigma, sigma > 0, "above 0")))
    return failure();
  return drawFractions(te, self.extents(), self.dtype, [&](Scalar u) {
    Scalar x = tan(std::numbers::pi * (u - 0.5)) * sigma.to(u.dtype);
    return x + median.to(u.dtype);
  });
}

/// In float64, by Marsaglia and Tsang's method of rejection. It accepts over
/// 95% of the candidates, so fewer than 1 in 10^10 elements is left without
/// one, and gets a value near the mean.
static Tensor drawWideGamma(Lowering &te, Tensor alpha) {
  constexpr int64_t kAttempts = 8;
  Sizes shape = alpha.extents(), withAttempts = shape;
  withAttempts.push_back(kAttempts);
  Draw candidates(te, withAttempts), tests(te, withAttempts), boosts(te, shape);
  // The method needs a shape parameter of at least 1.
  auto getCentre = [&](const Indices &i) {
    Scalar a = alpha[i].to(DType::Float64);
    return select(a < 1, a + 1, a) - 1.0 / 3;
  };
  // Each is 0 until a candidate is accepted.
  Tensors factors =
      te.loop(kAttempts, {te.fill(shape, 0, DType::Float64)},
              [&](const Index &attempt, const Tensors &found) {
                Tensor normals = te.compute(shape, [&](const Indices &i) {
                  return candidates.normal(i.then({attempt}), DType::Float64);
                });
                return Tensors{te.compute(shape, [&](const Indices &i) {
                  Scalar d = getCentre(i), x = normals[i], old = found[0][i];
                  Scalar root = 1 + x / sqrt(9 * d), v = root * root * root;
                  Scalar test = log(tests.fraction(i.then({attempt})));
                  Scalar isTaken = test < 0.5 * x * x + d * (1 - v + log(v));
                  return select((old == 0) & (v > 0) & isTaken, v, old);
                })};
              });
  return te.compute(shape, [&](const Indices &i) {
    Scalar a = alpha[i].to(DType::Float64), v = factors[0][i];
    Scalar boost = select(a < 1, pow(boosts.fraction(i), 1 / a), 1);
    return maximum(getCentre(i) * select(v == 0, 1, v) * boost, DBL_MIN);
  });
}

static double getLeastNormal(DType dtype) {
  return dtype == DType::Float64   ? DBL_MIN
         : dtype == DType::Float16 ? 0x1p-14
                                   : FLT_MIN;
}

static Tensor drawGamma(Lowering &te, FloatTensor alpha, NoGenerator) {
  return te.map(drawWideGamma(te, alpha), [&](Scalar x) {
    return maximum(x, getLeastNormal(alpha.dtype)).to(alpha.dtype);
  });
}

static Tensor drawDirichlet(Lowering &te, FloatTensor alpha, NoGenerator) {
  Tensor gammas = drawWideGamma(te, alpha);
  Reduction rows(gammas, Axes::from(std::max<int64_t>(alpha.rank() - 1, 0)));
  Tensor totals = rows.sum(te, [&](const Indices &i) { return gammas[i]; });
  return te.compute(alpha.extents(), [&](const Indices &i) {
    // As in eager, no share is 0 or 1.
    Scalar share = maximum(gammas[i] / totals[rows.target(i)],
                           getLeastNormal(alpha.dtype));
    return minimum(share, 1 - std::ldexp(1.0, -countDigits(alpha.dtype)))
        .to(alpha.dtype);
  });
}

//===----------------------------------------------------------------------===//
// Whole numbers
//===----------------------------------------------------------------------===//

/// The dtype holds each whole number from 0 to this one.
static int64_t getLargestWhole(DType dtype) {
  return isFloat(dtype) ? int64_t{1} << countDigits(dtype)
                        : Number::highest(dtype).toInt();
}

static LogicalResult requireWholeIn(Lowering &te, StringRef name, Scalar value,
                                    DType dtype) {
  int64_t most = getLargestWhole(dtype);
  int64_t least = isFloat(dtype) ? -most : Number::lowest(dtype).toInt();
  return requireParameter(te, name, value, (value >= least) & (value <= most),
                          "from " + llvm::Twine(least) + " to " +
                              llvm::Twine(most) + " for " + show(dtype));
}

/// Without a `high`, they go as far as the dtype does.
static FailureOr<Tensor> drawIntegers(Lowering &te, const Sizes &shape,
                                      DType dtype, optional<Scalar> from,
                                      optional<Scalar> high) {
  Scalar low = from ? *from : te.constant(0, DType::Int64);
  Scalar last =
      high ? *high - 1 : te.constant(getLargestWhole(dtype), DType::Int64);
  if ((high && failed(requireParameter(te, "the upper bound", *high,
                                       low < *high, "above the lower one"))) ||
      failed(requireWholeIn(te, "the least value", low, dtype)) ||
      failed(requireWholeIn(te, "the greatest value", last, dtype)))
    return failure();
  // It has no sign, and 2^64 wraps to 0.
  Scalar count = last - low + 1;
  Scalar isAll = count == 0, divisor = select(isAll, 1, count);
  Draw draw(te, shape);
  return te.compute(shape, [&](const Indices &i) {
    Scalar bits = draw.bits(i);
    Scalar rest =
        te.emit<mlir::arith::RemUIOp>(bits.dtype, bits.value, divisor.value);
    return (low + select(isAll, bits, rest)).to(dtype);
  });
}

static FailureOr<Tensor> drawPermutation(Lowering &te, const Size &n,
                                         TensorOptions options) {
  DType dtype = options.dtype.value_or(DType::Int64);
  if (!te.isAtMost(0, n))
    return te.refuse() << "n must be at least 0, but is " << show(n);
  if (failed(requireWholeIn(te, "the greatest value",
                            maximum(te.size(n) - 1, 0), dtype)))
    return failure();
  Draw draw(te, {n});
  Tensor keys = te.compute({n}, [&](const Indices &i) { return draw.bits(i); });
  return te.convert(te.sort(keys, n)[1], dtype);
}

static FailureOr<Tensor> drawGeometric(Lowering &te, Tensor self, Scalar p,
                                       NoGenerator) {
  if (failed(requireParameter(te, "the probability", p, (p > 0) & (p < 1),
                              "above 0 and below 1")))
    return failure();
  return drawFractions(te, self.extents(), self.dtype, [&](Scalar u) {
    return ceil(log(u) / log1p(-p.to(u.dtype)));
  });
}

/// Bools, each of which is true with its probability.
static Tensor drawTrials(Lowering &te, const Sizes &shape, const Operand &p) {
  Draw draw(te, shape);
  return te.compute(shape, [&](const Indices &i) {
    return draw.fraction(i) < p.read(te, i, DType::Float64);
  });
}

static FailureOr<Tensor> drawBernoulli(Lowering &te, Tensor self,
                                       const Operand &p, NoGenerator) {
  if (const auto *tensor = std::get_if<Tensor>(&p)) {
    if (!isFloat(tensor->dtype))
      return te.refuse() << "the probabilities must be floats, not "
                         << show(tensor->dtype);
    if (failed(te.requireBroadcast(tensor->extents(), self.extents())))
      return failure();
    checkEach(
        te, *tensor, [](Scalar x) { return (x >= 0) & (x <= 1); },
        "each probability must be from 0 to 1");
  } else if (failed(requireProbability(te, p.read(te, {}, DType::Float64)))) {
    return failure();
  }
  return te.convert(drawTrials(te, self.extents(), p), self.dtype);
}

static FailureOr<Tensor> drawMultinomial(Lowering &te, FloatTensor weights,
                                         const Size &count, bool replaces,
                                         NoGenerator) {
  if (failed(requireRank(te, weights, 1, 2)))
    return failure();
  int64_t axis = weights.rank() - 1;
  Size categories = weights.extent(axis);
  if (!te.areAtMost({1, 1}, {count, categories}) ||
      (!replaces && !te.isAtMost(count, categories)))
    return te.refuse() << "it cannot take " << show(count) << " samples of "
                       << show(categories) << " categories"
                       << (replaces ? "" : " without replacement");
  checkEach(
      te, weights, [](Scalar x) { return (x >= 0) & isFinite(x); },
      "a probability is negative, infinite or NaN");
  Tensor largest = Reduction(weights, Axes::only(axis))
                       .apply(te, ReduceKind::Max,
                              [&](const Indices &i) { return weights[i]; });
  checkEach(
      te, largest, [](Scalar x) { return x > 0; },
      "the probabilities of a row are all 0");
  // These neither overflow in a sum nor vanish in a product.
  auto scaled = [&](const Indices &i) {
    return weights[i].to(DType::Float64) /
           largest[i.drop(axis)].to(DType::Float64);
  };

  if (!replaces && count != 1) {
    // The categories race, each with its weight as its rate.
    Draw draw(te, weights.extents());
    Tensor speeds = te.compute(weights.extents(), [&](const Indices &i) {
      return scaled(i) / -log(draw.fraction(i));
    });
    return getSecond(
        callForAll(te, "aten.topk", {speeds, count, axis, true, true}));
  }

  // Sums in a fixed order never fall, so a weight of 0 spans no point.
  Tensor ends = te.scan(
      weights.extents(), axis, te.constant(0, DType::Float64), scaled,
      [](Term a, Term b) { return a + b; }, Order::Fixed);
  Sizes shape = weights.extents();
  shape[axis] = count;
  Draw draw(te, shape);
  Tensor points = te.compute(shape, [&](const Indices &i) {
    return draw.fraction(i) * ends[i.with(axis, categories - 1)];
  });
  return call(te, "aten.searchsorted.Tensor",
              {ends, points, false, true, kNone, kNone});
}

//===----------------------------------------------------------------------===//
// Dropout
//===----------------------------------------------------------------------===//

/// Which elements stay. As in eager, a probability of 1 draws nothing.
static Tensor drawKept(Lowering &te, const Sizes &shape, Scalar p) {
  if (p.getConstant().value_or(0).is(1))
    return te.fill(shape, false, DType::Bool);
  return drawTrials(te, shape, 1 - p);
}

/// A dropped element is multiplied by 0, so a NaN stays.
static Tensor scaleKept(Lowering &te, Tensor x, Tensor kept, Scalar p) {
  Scalar scale = (1 / (1 - p)).to(x.dtype).rounded();
  return te.compute(x.extents(), [&](const Indices &i) {
    return x[i] * select(kept.broadcast(i), scale, 0);
  });
}

/// Keeps the mean and the variance that a SELU gives.
static Tensor saturateDropped(Lowering &te, Tensor x, Tensor kept, Scalar p) {
  constexpr double kSaturation = 1.7580993408473766;
  Scalar variance = (kSaturation * kSaturation * p + 1) * (1 - p);
  Scalar scale = select(p == 1, 0, 1 / sqrt(variance));
  return te.compute(x.extents(), [&](const Indices &i) {
    Scalar isKept = kept.broadcast(i);
    Scalar shift = kSaturation * scale * select(isKept, p, p - 1);
    return x[i] * select(isKept, scale.to(x.dtype), 0) + shift.to(x.dtype);
  });
}

static auto dropoutOf(bool dropsChannels,
                      Tensor (*apply)(Lowering &, Tensor, Tensor, Scalar)) {
  return [=](Lowering &te, Tensor self, Scalar p,
             bool isTraining) -> FailureOr<Tensor> {
    p = p.to(DType::Float64);
    if (!isTraining || p.getConstant().value_or(1).is(0) ||
        Extents(self.extents()).isEmpty())
      return self;
    if (failed(requireProbability(te, p)) ||
        failed(requireDrawOfFloats(te, self.dtype)) ||
        (dropsChannels && failed(requireRank(te, self, 2))))
      return failure();
    Sizes shape = self.extents();
    if (dropsChannels)
      std::fill(shape.begin() + 2, shape.end(), 1);
    return apply(te, self, drawKept(te, shape, p), p);
  };
}

static FailureOr<Tensors> dropoutWithMask(Lowering &te, FloatTensor self,
                                          Scalar p, optional<bool> isTraining) {
  p = p.to(DType::Float64);
  if (!isTraining.value_or(true))
    return Tensors{self, te.fill(self.extents(), true, DType::Bool)};
  if (failed(requireProbability(te, p)))
    return failure();
  Tensor kept = drawKept(te, self.extents(), p);
  return Tensors{scaleKept(te, self, kept, p), kept};
}

//===----------------------------------------------------------------------===//
// Overloads
//===----------------------------------------------------------------------===//

/// Adds an op, and its overload that has a generator as argument `place`.
template <typename F>
static void addWithGenerator(Lowerings &table, StringRef name,
                             StringRef overload, size_t place, F lowering) {
  table.add(name, lowering);
  table.addVariadic(overload, [place, plain = *table.find(name)](
                                  Lowering &te, ArrayRef<TorchValue> given) {
    std::vector<TorchValue> arguments = given;
    if (place < arguments.size())
      arguments.erase(arguments.begin() + place);
    return plain(te, arguments);
  });
}

static void addStandardDraws(Lowerings &table, StringRef name, StringRef like,
                             StandardDraw element) {
  addWithGenerator(
      table, name, (name + ".generator").str(), 1,
      [=](Lowering &te, const Sizes &shape, TensorOptions options) {
        return drawStandard(te, element, shape,
                            options.dtype.value_or(DType::Float32));
      });
  addWithGenerator(table, like, (like + ".generator").str(), 1,
                   [=](Lowering &te, Tensor self, TensorOptions options,
                       NoEffect /*memoryFormat*/) {
                     return drawStandard(te, element, self.extents(),
                                         options.dtype.value_or(self.dtype));
                   });
}

static void addIntegerDraws(Lowerings &table) {
  // The schema's default is int64, but None means float32.
  auto randInt = [](Lowering &te, optional<Integer> low, Integer high,
                    const Sizes &shape, TensorOptions options) {
    return drawIntegers(te, shape, options.dtype.value_or(DType::Float32), low,
                        high);
  };
  auto randIntLike = [](Lowering &te, Tensor self, optional<Integer> low,
                        Integer high, TensorOptions options,
                        NoEffect /*memoryFormat*/) {
    return drawIntegers(te, self.extents(), options.dtype.value_or(self.dtype),
                        low, high);
  };
  auto fill = [](Lowering &te, Tensor self, optional<Integer> low,
                 optional<Integer> high, NoGenerator) {
    return drawIntegers(te, self.extents(), self.dtype, low, high);
  };
  addWithGenerator(table, "aten.randint.low", "aten.randint.low_generator", 3,
                   randInt);
  addWithGenerator(table, "aten.randint", "aten.randint.generator", 2,
                   [=](Lowering &te, Integer high, const Sizes &shape,
                       TensorOptions options) {
                     return randInt(te, kNone, high, shape, options);
                   });
  addWithGenerator(table, "aten.randint_like.low_dtype",
                   "aten.randint_like.low_generator_dtype", 3, randIntLike);
  addWithGenerator(table, "aten.randint_like", "aten.randint_like.generator", 2,
                   [=](Lowering &te, Tensor self, Integer high,
                       TensorOptions options, NoEffect /*memoryFormat*/) {
                     return randIntLike(te, self, kNone, high, options, {});
                   });
  table.add("aten.random.from", fill);
  table.add("aten.random.to",
            [=](Lowering &te, Tensor self, Integer high, NoGenerator) {
              return fill(te, self, kNone, high, {});
            });
  table.add("aten.random", [=](Lowering &te, Tensor self, NoGenerator) {
    return fill(te, self, kNone, kNone, {});
  });
  addWithGenerator(table, "aten.randperm", "aten.randperm.generator", 1,
                   drawPermutation);
}

void addRandom(Lowerings &table) {
  addStandardDraws(table, "aten.rand", "aten.rand_like", &Draw::uniform);
  addStandardDraws(table, "aten.randn", "aten.randn_like", &Draw::normal);
  table.add("aten.uniform", drawUniform);
  table.add({"aten.normal.Tensor_Tensor", "aten.normal.Tensor_float",
             "aten.normal.float_Tensor"},
            drawNormalFor);
  table.add("aten.normal.float_float", [](Lowering &te, Scalar mean,
                                          Scalar deviation, const Sizes &shape,
                                          NoGenerator, TensorOptions options) {
    return drawNormal(te, shape, options.dtype.value_or(DType::Float32), mean,
                      deviation);
  });
  table.add("aten.normal_functional", [](Lowering &te, Tensor self, Scalar mean,
                                         Scalar deviation, NoGenerator) {
    return drawNormal(te, self.extents(), self.dtype, mean, deviation);
  });
  table.add("aten.log_normal", drawLogNormal);
  table.add("aten.exponential", drawExponential);
  table.add("aten.cauchy", drawCauchy);
  table.add("aten._standard_gamma", drawGamma);
  table.add("aten._sample_dirichlet", drawDirichlet);

  addIntegerDraws(table);
  table.add("aten.geometric", drawGeometric);
  table.add({"aten.bernoulli.Tensor", "aten.bernoulli.p"}, drawBernoulli);
  table.add("aten.bernoulli", [](Lowering &te, Tensor self, NoGenerator) {
    return drawBernoulli(te, self, self, {});
  });
  table.add("aten.multinomial", drawMultinomial);

  table.add("aten.dropout", dropoutOf(/*dropsChannels=*/false, scaleKept));
  table.add("aten.feature_dropout",
            dropoutOf(/*dropsChannels=*/true, scaleKept));
  table.add("aten.alpha_dropout",
            dropoutOf(/*dropsChannels=*/false, saturateDropped));
  table.add("aten.feature_alpha_dropout",
            dropoutOf(/*dropsChannels=*/true, saturateDropped));
  table.add("aten.native_dropout", dropoutWithMask);
}

} // namespace ingle::lowering

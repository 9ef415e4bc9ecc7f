//===- Reductions.cpp - Totals, extremes and running totals ---------------===//

#include "Reductions.h"

#include "Families.h"
#include "Resizing.h"

#include <cmath>

namespace ingle::lowering {

/// Most reductions read an empty list of dimensions as all of them.
static Reduction over(Tensor self, Axes dims, bool keepDims) {
  return {self, dims.empty() ? Axes::all() : dims, keepDims};
}

//===----------------------------------------------------------------------===//
// Totals
//===----------------------------------------------------------------------===//

static DType getTotalDType(Tensor self, optional<DType> requested) {
  return requested.value_or(isFloat(self.dtype) ? self.dtype : DType::Int64);
}

static Scalar castElement(Scalar x, DType dtype) {
  return x.dtype == dtype ? x : x.to(dtype).rounded();
}

static auto total(ReduceKind kind) {
  return [=](Lowering &te, Tensor self, Axes dims, bool keepDims,
             optional<DType> dtype) {
    return over(self, dims, keepDims).apply(te, kind, [&](const Indices &i) {
      return castElement(self[i], getTotalDType(self, dtype));
    });
  };
}

static FailureOr<Tensor> mean(Lowering &te, Tensor self, Axes dims,
                              bool keepDims, optional<DType> requested) {
  DType dtype = requested.value_or(self.dtype);
  if (!isFloat(dtype))
    return te.refuse("convert it with .float() first")
           << "a tensor of " << show(dtype) << " has no mean";
  return over(self, dims, keepDims).mean(te, [&](const Indices &i) {
    return self[i].to(dtype);
  });
}

/// The overload of a total that takes no dimensions.
template <typename F>
static auto ofAll(F lowering) {
  return [=](Lowering &te, Tensor self, optional<DType> dtype) {
    return lowering(te, self, Axes::all(), false, dtype);
  };
}

static auto truth(ReduceKind kind) {
  return [=](Lowering &te, Tensor self, Axes dims, bool keepDims) {
    Tensor result =
        Reduction(self, dims, keepDims).apply(te, kind, [&](const Indices &i) {
          return self[i].to(DType::Bool);
        });
    return self.dtype == DType::UInt8 ? te.convert(result, self.dtype) : result;
  };
}

static auto running(int64_t identity, Scalar (*combine)(Term, Term)) {
  return [=](Lowering &te, Tensor self, int64_t dim,
             optional<DType> requested) -> FailureOr<Tensor> {
    FailureOr<int64_t> axis =
        te.wrapAxis(dim, std::max<int64_t>(self.rank(), 1));
    if (failed(axis))
      return failure();
    DType dtype = getTotalDType(self, requested);
    if (self.rank() == 0)
      return te.convert(self, dtype);
    // PyTorch keeps the running total in double precision.
    DType wide = isFloat(dtype) ? DType::Float64 : dtype;
    // With no digits or range to spare, another order would show: a sum of
    // positive terms could fall, and a product overflow.
    bool keepsOrder = dtype == DType::Float64 || (isFloat(dtype) && identity);
    return te.scan(
        self.extents(), *axis, te.constant(identity, wide),
        [&](const Indices &i) { return castElement(self[i], dtype).to(wide); },
        combine, keepsOrder ? Order::Fixed : Order::Any, dtype);
  };
}

//===----------------------------------------------------------------------===//
// Extremes
//===----------------------------------------------------------------------===//

static LogicalResult requireTerms(Lowering &te, const Reduction &reduction) {
  if (reduction.count() == 0)
    return te.refuse() << "it has no value over a dimension of size 0";
  te.check(te.size(reduction.count()) != 0,
           "it has no value over a dimension of size 0");
  return success();
}

static auto extreme(ReduceKind kind) {
  return [=](Lowering &te, Tensor self, Axes dims,
             bool keepDims) -> FailureOr<Tensor> {
    Reduction reduction = over(self, dims, keepDims);
    if (failed(requireTerms(te, reduction)))
      return failure();
    return reduction.apply(te, kind, [&](const Indices &i) { return self[i]; });
  };
}

/// The overload of a reduction that takes only the tensor.
template <typename F>
static auto ofWhole(F lowering) {
  return [=](Lowering &te, Tensor self) {
    return lowering(te, self, Axes::all(), false);
  };
}

/// Of two pairs of a value and its position, the one with the extreme value.
/// NaN beats any number, and the earlier position wins a tie.
static Scalars keepExtreme(ReduceKind kind, ArrayRef<Scalar> a,
                           ArrayRef<Scalar> b) {
  Scalar beats = kind == ReduceKind::Max ? a[0] > b[0] : a[0] < b[0];
  Scalar isEarlier = a[1] < b[1];
  Scalar wins = select(isNaN(a[0]), ~isNaN(b[0]) | isEarlier,
                       beats | ((a[0] == b[0]) & isEarlier));
  return {select(wins, a[0], b[0]), select(wins, a[1], b[1])};
}

static auto extremeAndPosition(ReduceKind kind) {
  return [=](Lowering &te, Tensor self, Axes dims,
             bool keepDims) -> FailureOr<Tensors> {
    Reduction reduction(self, dims, keepDims);
    if (failed(requireTerms(te, reduction)))
      return failure();
    Number worst = kind == ReduceKind::Max ? Number::lowest(self.dtype)
                                           : Number::highest(self.dtype);
    Size count = reduction.count();
    DType narrow = getPositionDType(count);
    return te.compute(reduction.getResultShape(), 2, [&](const Indices &i) {
      Scalars best = te.reduce(
          {te.constant(worst, self.dtype), te.size(count).to(narrow)}, {count},
          [&](const Indices &k) -> Scalars {
            Indices at = k.reshape({count}, reduction.getRange());
            return {self[reduction.source(i, at)],
                    te.position(k[0]).to(narrow)};
          },
          [&](ArrayRef<Scalar> a, ArrayRef<Scalar> b) {
            return keepExtreme(kind, a, b);
          });
      return Scalars{best[0], best[1].to(DType::Int64)};
    });
  };
}

static auto positionOfExtreme(ReduceKind kind) {
  return [=](Lowering &te, Tensor self, Axes dims,
             bool keepDims) -> FailureOr<Tensor> {
    FailureOr<Tensors> both =
        extremeAndPosition(kind)(te, self, dims, keepDims);
    if (failed(both))
      return failure();
    return both->back();
  };
}

//===----------------------------------------------------------------------===//
// Statistics and norms
//===----------------------------------------------------------------------===//

Tensor findPreciseMean(Lowering &te, const Reduction &rows, Tensor x) {
  if (x.dtype != DType::Float64)
    return rows.mean(te,
                     [&](const Indices &i) { return x[i].to(DType::Float64); });
  // With no wider type, a second pass corrects an estimate. Dividing first
  // keeps that from overflowing.
  Tensor estimate = rows.sum(te, [&](const Indices &i) {
    return x[i] * (1 / te.size(rows.count()).to(x.dtype));
  });
  Tensor error = rows.mean(te, [&](const Indices &i) {
    Scalar guess = estimate[rows.target(i)];
    return x[i] - select(isFinite(guess), guess, 0);
  });
  return te.compute(error.extents(),
                    [&](const Indices &i) { return estimate[i] + error[i]; });
}

namespace {
/// Statistics, which PyTorch works out in float64. The correction may be the
/// bool `unbiased`, which means the same as a number.
class Sample {
public:
  Sample(Lowering &te, Tensor x, Axes dims, optional<double> correction,
         bool keepDims)
      : te(te), x(x), rows(over(x, dims, keepDims)),
        centre(findPreciseMean(te, rows, x)),
        correction(correction.value_or(1)) {
    squares = rows.sum(te, [&](const Indices &i) {
      Scalar distance = x[i].to(DType::Float64) - centre[rows.target(i)];
      return distance * distance;
    });
  }

  Tensor getVariance() const {
    return te.map(squares, [&](Scalar sum) { return divide(sum).to(x.dtype); });
  }
  Tensor getDeviation() const {
    return te.map(squares,
                  [&](Scalar sum) { return sqrt(divide(sum)).to(x.dtype); });
  }
  Tensor getMean() const;

private:
  Scalar divide(Scalar sum) const {
    Scalar count = te.size(rows.count()).to(DType::Float64);
    return sum / maximum(count - correction, 0);
  }

  Lowering &te;
  Tensor x;
  Reduction rows;
  Tensor centre, squares;
  double correction;
};
} // namespace

/// PyTorch keeps a running mean, which any term after an infinity makes NaN.
Tensor Sample::getMean() const {
  return te.compute(centre.extents(), [&](const Indices &i) {
    Scalar mean = centre[i].to(x.dtype);
    return te.fallback(isFinite(mean), mean, [&] {
      Sizes range = rows.getRange();
      auto isSpoiling = [&](const Indices &k) {
        Scalar isLast =
            te.position(linearize(k, range)) == te.size(rows.count() - 1);
        return ~(isLast | isFinite(x[rows.source(i, k)]));
      };
      return select(te.reduce(ReduceKind::Or, range, isSpoiling), double(NAN),
                    mean);
    });
  });
}

static Tensors varianceAndMean(Lowering &te, FloatTensor self, Axes dims,
                               optional<double> correction, bool keepDims) {
  Sample sample(te, self, dims, correction, keepDims);
  return {sample.getVariance(), sample.getMean()};
}

static Tensor variance(Lowering &te, FloatTensor self, Axes dims,
                       optional<double> correction, bool keepDims) {
  return Sample(te, self, dims, correction, keepDims).getVariance();
}

static Tensor deviation(Lowering &te, FloatTensor self, Axes dims,
                        optional<double> correction, bool keepDims) {
  return Sample(te, self, dims, correction, keepDims).getDeviation();
}

/// The overload of a statistic that takes no dimensions.
template <typename F>
static auto ofSample(F lowering) {
  return [=](Lowering &te, FloatTensor self, bool unbiased) {
    return lowering(te, self, Axes::all(), unbiased ? 1 : 0, false);
  };
}

static FailureOr<Tensor> vectorNorm(Lowering &te, FloatTensor self,
                                    double order, Axes dims, bool keepDims,
                                    optional<DType> requested) {
  DType dtype = requested.value_or(self.dtype);
  if (dtype < self.dtype)
    return te.refuse() << show(self.dtype) << " cannot be narrowed to "
                       << show(dtype);
  Reduction reduction = over(self, dims, keepDims);
  if ((order < 0 || std::isinf(order)) && failed(requireTerms(te, reduction)))
    return failure();
  if (std::isinf(order))
    return reduction.apply(
        te, order > 0 ? ReduceKind::Max : ReduceKind::Min,
        [&](const Indices &i) { return abs(self[i].to(dtype)); });

  Tensor powers = reduction.sum(te, [&](const Indices &i) {
    Scalar x = self[i].to(dtype);
    if (order == 0)
      return (x != 0).to(dtype);
    return order == 1 ? abs(x) : order == 2 ? x * x : pow(abs(x), order);
  });
  if (order == 0 || order == 1)
    return powers;
  return te.compute(powers.extents(), [&](const Indices &i) {
    Scalar root = order == 2 ? sqrt(powers[i]) : pow(powers[i], 1 / order);
    if (reduction.count().isAtMost(0) || Size(2).isAtMost(reduction.count()))
      return root;
    // PyTorch takes no power of a lone element, so that cannot overflow.
    Indices first(reduction.getRange().size(), 0);
    Scalar lone = abs(self.loadOr(reduction.source(i, first), 0).to(dtype));
    return select(te.size(reduction.count()) == 1, lone, root);
  });
}

static Tensor logSumExp(Lowering &te, Tensor self, Axes dims, bool keepDims) {
  Tensor x = te.convert(self, promoteToFloat(self.dtype));
  Reduction reduction = over(x, dims, keepDims);
  Tensor peak = reduction.apply(te, ReduceKind::Max,
                                [&](const Indices &i) { return x[i]; });
  Tensor shift =
      te.map(peak, [](Scalar p) { return select(abs(p) == HUGE_VAL, 0, p); });
  Tensor sum = reduction.sum(te, [&](const Indices &i) {
    return exp(x[i] - shift[reduction.target(i)]);
  });
  return te.compute(sum.extents(),
                    [&](const Indices &i) { return log(sum[i]) + shift[i]; });
}

static FailureOr<Tensor> cosineSimilarity(Lowering &te, Tensor a, Tensor b,
                                          int64_t dim, double epsilon) {
  DType dtype = promoteToFloat(promote({a, b}));
  auto stretch = [&](size_t which) {
    return te.map({a, b}, dtype, [&](ArrayRef<Scalar> x) { return x[which]; });
  };
  FailureOr<Tensor> x = stretch(0);
  if (failed(x))
    return failure();
  Tensor y = *stretch(1);
  FailureOr<int64_t> axis = te.wrapAxis(dim, std::max<int64_t>(y.rank(), 1));
  if (failed(axis))
    return failure();
  Reduction rows(y, Axes::only(*axis));
  auto normalize = [&](Tensor t) {
    Tensor norm = *vectorNorm(te, {t}, 2, Axes::only(*axis), false, dtype);
    return te.compute(t.extents(), [&](const Indices &i) {
      return t[i] / maximum(norm[rows.target(i)], epsilon);
    });
  };
  Tensor u = normalize(*x), v = normalize(y);
  return rows.sum(te, [&](const Indices &i) { return u[i] * v[i]; });
}

void addReductions(Lowerings &table) {
  using enum ReduceKind;
  table.add("aten.sum.dim_IntList", total(Add));
  table.add("aten.sum", ofAll(total(Add)));
  table.add("aten.prod.dim_int", total(Mul));
  table.add("aten.prod", ofAll(total(Mul)));
  table.add("aten.mean.dim", mean);
  table.add("aten.mean", ofAll(mean));
  table.add({"aten.any.dim", "aten.any.dims"}, truth(Or));
  table.add("aten.any", ofWhole(truth(Or)));
  table.add({"aten.all.dim", "aten.all.dims"}, truth(And));
  table.add("aten.all", ofWhole(truth(And)));

  table.add("aten.amax", extreme(Max));
  table.add("aten.amin", extreme(Min));
  table.add("aten.max", ofWhole(extreme(Max)));
  table.add("aten.min", ofWhole(extreme(Min)));

  table.add("aten.cumsum", running(0, operator+));
  table.add("aten.cumprod", running(1, operator*));
  table.add("aten.max.dim", extremeAndPosition(Max));
  table.add("aten.min.dim", extremeAndPosition(Min));
  table.add("aten.argmax", positionOfExtreme(Max));
  table.add("aten.argmin", positionOfExtreme(Min));

  table.add({"aten.var.correction", "aten.var.dim"}, variance);
  table.add("aten.var", ofSample(variance));
  table.add({"aten.std.correction", "aten.std.dim"}, deviation);
  table.add("aten.std", ofSample(deviation));
  table.add({"aten.var_mean.correction", "aten.var_mean.dim"}, varianceAndMean);
  table.add("aten.var_mean", ofSample(varianceAndMean));
  table.add("aten.linalg_vector_norm", vectorNorm);
  table.add("aten.norm.ScalarOpt_dim",
            [](Lowering &te, FloatTensor self, optional<double> order,
               Axes dims, bool keepDims) {
              return vectorNorm(te, self, order.value_or(2), dims, keepDims,
                                std::nullopt);
            });
  table.add("aten.logsumexp", logSumExp);
  table.add("aten.cosine_similarity", cosineSimilarity);
}

} // namespace ingle::lowering

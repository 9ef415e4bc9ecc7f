//===- Normalization.cpp - Softmax, and layer, group and batch norms ------===//

#include "Families.h"
#include "Reductions.h"

#include <cfloat>
#include <cmath>

namespace ingle::lowering {

//===----------------------------------------------------------------------===//
// Softmax
//===----------------------------------------------------------------------===//

static Tensor softmax(Lowering &te, Tensor x, Axes dims) {
  Reduction rows(x, dims);
  Tensor peak =
      rows.apply(te, ReduceKind::Max, [&](const Indices &i) { return x[i]; });
  Tensor e = te.compute(x.extents(), [&](const Indices &i) {
    return exp(x[i] - peak[i.drop(dims)]);
  });
  Tensor total = rows.sum(te, [&](const Indices &i) { return e[i]; });
  return te.compute(x.extents(), [&](const Indices &i) {
    return e[i] / total[i.drop(dims)];
  });
}

static Tensor logSoftmax(Lowering &te, Tensor x, Axes dims) {
  Reduction rows(x, dims);
  Tensor peak =
      rows.apply(te, ReduceKind::Max, [&](const Indices &i) { return x[i]; });
  Tensor total = rows.sum(
      te, [&](const Indices &i) { return exp(x[i] - peak[i.drop(dims)]); });
  Tensor logTotal = te.map(total, [](Scalar t) { return log(t); });
  return te.compute(x.extents(), [&](const Indices &i) {
    return x[i] - peak[i.drop(dims)] - logTotal[i.drop(dims)];
  });
}

static auto inDType(Tensor (*lowering)(Lowering &, Tensor, Axes)) {
  return [=](Lowering &te, Tensor self, Axes dim,
             optional<DType> requested) -> FailureOr<Tensor> {
    DType dtype = requested.value_or(self.dtype);
    if (!isFloat(dtype))
      return te.refuse("convert it with .float() first")
             << "it takes floats, not " << show(dtype);
    return lowering(te, te.convert(self, dtype), dim);
  };
}

//===----------------------------------------------------------------------===//
// Norms
//===----------------------------------------------------------------------===//

/// A norm of 16-bit floats may keep its parameters in float32.
static LogicalResult requireParameter(Lowering &te, StringRef role,
                                      optional<Tensor> tensor,
                                      const Sizes &shape, DType dtype) {
  bool isWider = tensor && tensor->dtype == getWorkingDType(dtype);
  return te.requireType(role, tensor, shape, isWider ? tensor->dtype : dtype);
}

namespace {

/// A norm's learnt scale and shift.
struct Affine {
  LogicalResult require(Lowering &te, const Sizes &shape, DType dtype) const {
    return failure(
        failed(requireParameter(te, "weight", weight, shape, dtype)) ||
        failed(requireParameter(te, "bias", bias, shape, dtype)));
  }

  Scalar apply(Scalar x, const Indices &i) const {
    Scalar scaled = weight ? x * (*weight)[i].to(x.dtype) : x;
    return bias ? scaled + (*bias)[i].to(x.dtype) : scaled;
  }

  optional<Tensor> weight, bias;
};

} // namespace

static Scalar getInverseRoot(Lowering &te, Scalar squares, const Size &count,
                             double epsilon) {
  return rsqrt(squares / te.size(count).to(squares.dtype) + epsilon);
}

/// The mean of each row, and the inverse of its standard deviation.
static std::pair<Tensor, Tensor> findMeanAndScale(Lowering &te,
                                                  const Reduction &rows,
                                                  Tensor x, double epsilon) {
  Tensor mean = te.map(findPreciseMean(te, rows, x),
                       [&](Scalar wide) { return wide.to(x.dtype); });
  Tensor scale = te.compute(mean.extents(), [&](const Indices &row) {
    auto findIn = [&](DType dtype) {
      Scalar squares = te.accurateSum(rows.getRange(), [&](const Indices &k) {
        Scalar distance =
            x[rows.source(row, k)].to(dtype) - mean[row].to(dtype);
        return distance * distance;
      });
      return getInverseRoot(te, squares, rows.count(), epsilon).to(x.dtype);
    };
    Scalar quick = findIn(x.dtype);
    if (x.dtype == DType::Float64)
      return quick;
    // Squares that overflow would turn the whole row into zeros.
    return te.fallback(quick != 0, quick,
                       [&] { return findIn(DType::Float64); });
  });
  return {mean, scale};
}

static FailureOr<Axes> getLastAxes(Lowering &te, Tensor x, const Sizes &sizes) {
  int64_t first = x.rank() - std::ssize(sizes);
  if (sizes.empty() || first < 0 ||
      !te.agree(Axes::from(first).take(x.extents()), sizes))
    return te.refuse() << "shape " << show(x.shape()) << " does not end with "
                       << show(sizes);
  return Axes::from(first);
}

static LogicalResult requireChannels(Lowering &te, Tensor x) {
  if (x.rank() < 2)
    return te.refuse() << "it needs at least 2 dimensions";
  return te.requireStatic(x, 1);
}

static FailureOr<Tensor> layerNorm(Lowering &te, FloatTensor x,
                                   const Sizes &sizes, optional<Tensor> weight,
                                   optional<Tensor> bias, double epsilon,
                                   NoEffect /*useCudnn*/) {
  FailureOr<Axes> axes = getLastAxes(te, x, sizes);
  Affine affine{weight, bias};
  if (failed(axes) || failed(affine.require(te, sizes, x.dtype)))
    return failure();
  Reduction rows(x, *axes);
  auto [mean, scale] = findMeanAndScale(te, rows, x, epsilon);
  return te.compute(x.extents(), [&](const Indices &i) {
    Indices row = i.drop(*axes);
    return affine.apply((x[i] - mean[row]) * scale[row], axes->take(i));
  });
}

static FailureOr<Tensor> rmsNorm(Lowering &te, FloatTensor x,
                                 const Sizes &sizes, optional<Tensor> weight,
                                 optional<double> epsilon) {
  FailureOr<Axes> axes = getLastAxes(te, x, sizes);
  Affine affine{weight, std::nullopt};
  if (failed(axes) || failed(affine.require(te, sizes, x.dtype)))
    return failure();
  Reduction rows(x, *axes);
  Tensor squares = rows.sum(te, [&](const Indices &i) {
    Scalar element = x[i];
    return element * element;
  });
  double least = x.dtype == DType::Float64 ? DBL_EPSILON : FLT_EPSILON;
  Tensor scale = te.map(squares, [&](Scalar sum) {
    return getInverseRoot(te, sum, rows.count(), epsilon.value_or(least));
  });
  return te.compute(x.extents(), [&](const Indices &i) {
    return affine.apply(x[i] * scale[i.drop(*axes)], axes->take(i));
  });
}

static FailureOr<Tensor> groupNorm(Lowering &te, FloatTensor x, int64_t groups,
                                   optional<Tensor> weight,
                                   optional<Tensor> bias, double epsilon,
                                   NoEffect /*useCudnn*/) {
  Affine affine{weight, bias};
  if (failed(requireChannels(te, x)) ||
      failed(affine.require(te, {x.size(1)}, x.dtype)))
    return failure();
  if (groups < 1 || x.size(1) % groups != 0)
    return te.refuse() << x.size(1) << " channels cannot form " << groups
                       << " groups";
  int64_t groupSize = x.size(1) / groups;
  Sizes shape = x.extents();
  shape[1] = groupSize;
  shape.insert(shape.begin() + 1, groups);
  Tensor grouped = te.reshape(x, shape);
  Reduction rows(grouped, Axes::from(2));
  auto [mean, scale] = findMeanAndScale(te, rows, grouped, epsilon);
  // Each channel's centre, factor and shift. PyTorch folds the mean into the
  // shift, which costs digits, but decides what an infinite factor gives.
  Tensors terms = te.compute(
      {x.extent(0), x.extent(1)}, 3, [&](const Indices &i) -> Scalars {
        Indices row = {i[0], i[1] / groupSize};
        Scalar factor = Affine{weight, std::nullopt}.apply(scale[row], {i[1]});
        Scalar centre = mean[row], folds = ~isFinite(factor);
        Scalar shift = select(folds, -centre * factor, 0);
        return {select(folds, 0, centre), factor,
                Affine{std::nullopt, bias}.apply(shift, {i[1]})};
      });
  return te.compute(x.extents(), [&](const Indices &i) {
    Indices channel = i.first(2);
    return (x[i] - terms[0][channel]) * terms[1][channel] + terms[2][channel];
  });
}

static FailureOr<Tensors> batchNorm(Lowering &te, FloatTensor x,
                                    optional<Tensor> weight,
                                    optional<Tensor> bias, Tensor mean,
                                    Tensor variance, NoEffect /*momentum*/,
                                    double epsilon) {
  if (failed(requireChannels(te, x)))
    return failure();
  Sizes channels = {x.size(1)};
  if (failed(Affine{weight, bias}.require(te, channels, x.dtype)) ||
      failed(requireParameter(te, "running mean", mean, channels, x.dtype)) ||
      failed(requireParameter(te, "running variance", variance, channels,
                              x.dtype)))
    return failure();
  // These two depend on weights alone, and so can be computed ahead of time.
  Tensor scale = te.compute(channels, [&](const Indices &c) {
    return Affine{weight, std::nullopt}.apply(rsqrt(variance[c] + epsilon), c);
  });
  Tensor shift = te.compute(channels, [&](const Indices &c) {
    return Affine{scale, bias}.apply(-mean[c], c);
  });
  Tensor y = te.compute(x.extents(), [&](const Indices &i) {
    return Affine{scale, shift}.apply(x[i], {i[1]});
  });
  // The statistics that training would save are empty.
  Tensor saved = te.fill({0}, 0, x.dtype);
  return Tensors{y, saved, saved};
}

static FailureOr<Tensor>
runningNorm(Lowering &te, FloatTensor x, optional<Tensor> weight,
            optional<Tensor> bias, optional<Tensor> mean,
            optional<Tensor> variance, bool isTraining, NoEffect momentum,
            double epsilon, NoEffect /*useCudnn*/) {
  if (isTraining)
    return te.refuse("call .eval() on a module that tracks running statistics")
           << "it uses the statistics of its batch";
  if (!mean || !variance)
    return te.refuse() << "it needs running statistics";
  FailureOr<Tensors> results =
      batchNorm(te, x, weight, bias, *mean, *variance, momentum, epsilon);
  if (failed(results))
    return failure();
  return results->front();
}

static FailureOr<Tensor>
instanceNorm(Lowering &te, FloatTensor x, optional<Tensor> weight,
             optional<Tensor> bias, optional<Tensor> mean,
             optional<Tensor> variance, bool useInputStatistics,
             NoEffect momentum, double epsilon, NoEffect useCudnn) {
  if (useInputStatistics && (mean || variance))
    return te.refuse("call .eval() on the module")
           << "it updates its running statistics";
  if (failed(requireChannels(te, x)))
    return failure();
  if (useInputStatistics)
    return groupNorm(te, x, std::max<int64_t>(x.size(1), 1), weight, bias,
                     epsilon, useCudnn);
  return runningNorm(te, x, weight, bias, mean, variance, false, momentum,
                     epsilon, useCudnn);
}

void addNormalization(Lowerings &table) {
  table.add("aten.softmax.int", inDType(softmax));
  table.add("aten._softmax",
            [](Lowering &te, FloatTensor self, Axes dim,
               NoEffect /*halfToFloat*/) { return softmax(te, self, dim); });
  table.add("aten.log_softmax.int", inDType(logSoftmax));
  table.add("aten.batch_norm", runningNorm);
  table.add("aten.layer_norm", layerNorm);
  table.add("aten.rms_norm", rmsNorm);
  table.add("aten.group_norm", groupNorm);
  table.add("aten.instance_norm", instanceNorm);
  table.add("aten._native_batch_norm_legit_no_training", batchNorm);
}

} // namespace ingle::lowering

//===- Summaries.cpp - Statistics, distances and integrals ----------------===//
//
// These are written with the ops of Reductions.cpp and Sorting.cpp.
//
//===----------------------------------------------------------------------===//

#include "Call.h"
#include "Families.h"

#include <cmath>

namespace ingle::lowering {

//===----------------------------------------------------------------------===//
// Statistics
//===----------------------------------------------------------------------===//

static FailureOr<Tensors> bothExtremes(Lowering &te, Tensor self,
                                       optional<int64_t> dim, bool keepDims) {
  FailureOr<Tensor> least = call(te, "aten.amin", {self, dim, keepDims});
  return makePair(least, failed(least)
                             ? least
                             : call(te, "aten.amax", {self, dim, keepDims}));
}

/// The root of the variance would overflow sooner than the deviation does.
static FailureOr<Tensors> deviationAndMean(Lowering &te, Tensor self,
                                           const TorchValue &dims,
                                           optional<double> correction,
                                           bool keepDims) {
  FailureOr<Tensor> deviation =
      call(te, "aten.std.correction", {self, dims, correction, keepDims});
  if (failed(deviation))
    return failure();
  return makePair(deviation,
                  getSecond(callForAll(te, "aten.var_mean.correction",
                                       {self, dims, correction, keepDims})));
}

static auto medianOfAll(StringRef name) {
  return [=](Lowering &te, Tensor self) -> FailureOr<Tensor> {
    Tensor x = flattenAll(te, self);
    // The median of no floats is NaN.
    if (isFloat(x.dtype) && !Size(1).isAtMost(x.extent(0)))
      x = te.compute(
          {te.extent(maximum(te.size(x.extent(0)), 1))},
          [&](const Indices &i) { return x.loadOr(i, double(NAN)); });
    return call(te, name, {x, 0, false});
  };
}

static FailureOr<Tensor> countNonzero(Lowering &te, Tensor self,
                                      const TorchValue &dims) {
  return call(te, "aten.sum.dim_IntList",
              {te.convert(self, DType::Bool), dims, false, kNone});
}

static FailureOr<Tensor> nanSum(Lowering &te, Tensor self,
                                const TorchValue &dims, bool keepDims,
                                optional<DType> dtype) {
  Tensor terms = te.map(self, [](Scalar x) { return select(isNaN(x), 0, x); });
  return call(te, "aten.sum.dim_IntList", {terms, dims, keepDims, dtype});
}

static FailureOr<Tensor> nanMean(Lowering &te, FloatTensor self,
                                 const TorchValue &dims, bool keepDims,
                                 optional<DType> dtype) {
  FailureOr<Tensor> total = nanSum(te, self, dims, keepDims, dtype);
  if (failed(total))
    return failure();
  Tensor counts = te.map(self, [](Scalar x) { return ~isNaN(x); });
  return call(te, "aten.div.Tensor",
              {total, call(te, "aten.sum.dim_IntList",
                           {counts, dims, keepDims, kNone})});
}

//===----------------------------------------------------------------------===//
// Histograms of points
//===----------------------------------------------------------------------===//

/// Each coordinate of the points that lie along the last axis, as a vector.
static FailureOr<Tensors> splitCoordinates(Lowering &te, Tensor points,
                                           size_t count) {
  if (failed(requireRank(te, points, 2)))
    return failure();
  if (count == 0 || !te.unify(points.extent(-1), count))
    return te.refuse() << "it has bins for " << count
                       << " coordinates, and points of shape "
                       << show(points.shape());
  Tensors coordinates;
  for (size_t axis = 0; axis < count; ++axis) {
    FailureOr<Tensor> one = call(te, "aten.select.int", {points, -1, axis});
    if (failed(one))
      return failure();
    coordinates.push_back(flattenAll(te, *one));
  }
  return coordinates;
}

static FailureOr<Tensors>
findEdgesOfCells(Lowering &te, FloatTensor points, const Shape &bins,
                 const optional<SmallVector<double>> &range,
                 NoEffect /*weights*/, NoEffect /*givesDensity*/) {
  if (range && range->size() != 2 * bins.size())
    return te.refuse() << "the range must have " << 2 * bins.size()
                       << " numbers, not " << range->size();
  FailureOr<Tensors> coordinates = splitCoordinates(te, points, bins.size());
  if (failed(coordinates))
    return failure();
  Tensors edges;
  for (auto [axis, values] : llvm::enumerate(*coordinates)) {
    optional<SmallVector<double>> ends;
    if (range)
      ends = {(*range)[2 * axis], (*range)[2 * axis + 1]};
    FailureOr<Tensor> own = getSecond(callForAll(
        te, "aten.histogram.bin_ct", {values, bins[axis], ends, kNone, false}));
    if (failed(own))
      return failure();
    edges.push_back(*own);
  }
  return edges;
}

static FailureOr<Tensor> countInCells(Lowering &te, FloatTensor points,
                                      const Tensors &edges,
                                      optional<Tensor> weights,
                                      bool givesDensity) {
  FailureOr<Tensors> coordinates = splitCoordinates(te, points, edges.size());
  if (failed(coordinates) ||
      failed(te.requireType(
          "weight", weights,
          Axes::only(points.rank() - 1).drop(points.extents()), points.dtype)))
    return failure();
  Sizes shape, all = coordinates->front().extents();
  Tensor cells = te.fill(all, 0, DType::Int64);
  Tensor terms =
      weights ? flattenAll(te, *weights) : te.fill(all, 1, points.dtype);
  for (auto [x, own] : llvm::zip_equal(*coordinates, edges)) {
    if (failed(requireRank(te, own, 1, 1)) ||
        failed(te.requireDType(own, points.dtype)))
      return failure();
    Size count = own.extent(0) - 1;
    if (!te.isAtMost(1, count))
      return te.refuse() << "it needs at least one bin, not " << show(count);
    FailureOr<Tensor> after =
        call(te, "aten.bucketize.Tensor", {x, own, false, true});
    if (failed(after))
      return failure();
    shape.push_back(count);
    // The last bin includes its upper edge.
    cells = te.compute(all, [&](const Indices &i) {
      return cells[i] * te.size(count) +
             minimum(maximum((*after)[i] - 1, 0), te.size(count - 1));
    });
    terms = te.compute(all, [&](const Indices &i) {
      return select((x[i] >= own.loadOr({0}, 0)) &
                        (x[i] <= own.loadOr({count}, 0)),
                    terms[i], 0);
    });
  }
  FailureOr<Tensor> zeros =
      call(te, "aten.zeros",
           {Sizes{getProduct(shape)}, points.dtype, kNone, kNone, kNone});
  FailureOr<Tensor> counts =
      call(te, "aten.view",
           {call(te, "aten.index_add", {zeros, 0, cells, te.round(terms), 1}),
            shape});
  if (!givesDensity)
    return counts;
  FailureOr<Tensor> total = call(te, "aten.sum", {counts, kNone});
  if (failed(total))
    return failure();
  return te.compute(shape, [&](const Indices &i) {
    Scalar density = (*counts)[i] / (*total)[{}];
    for (auto [bin, own] : llvm::zip_equal(i, edges))
      density = density / (own[{bin + 1}] - own[{bin}]);
    return density;
  });
}

static FailureOr<Tensor>
countInEqualCells(Lowering &te, FloatTensor points, const Shape &bins,
                  const optional<SmallVector<double>> &range,
                  optional<Tensor> weights, bool givesDensity) {
  FailureOr<Tensors> edges = findEdgesOfCells(te, points, bins, range, {}, {});
  if (failed(edges))
    return failure();
  return countInCells(te, points, *edges, weights, givesDensity);
}

//===----------------------------------------------------------------------===//
// Norms and distances
//===----------------------------------------------------------------------===//

static FailureOr<Tensor> callNorm(Lowering &te, FailureOr<Tensor> x,
                                  double order, const Given &dims,
                                  bool keepDims = false) {
  return call(te, "aten.linalg_vector_norm", {x, order, dims, keepDims, kNone});
}

static FailureOr<Tensor> linalgNorm(Lowering &te, Tensor self,
                                    optional<double> order,
                                    const optional<Shape> &dims, bool keepDims,
                                    optional<DType> dtype) {
  if (!order || (dims ? std::ssize(*dims) : self.rank()) < 2)
    return call(te, "aten.linalg_vector_norm",
                {self, order.value_or(2), dims, keepDims, dtype});
  if (!dims && failed(requireRank(te, self, 2, 2)))
    return failure();
  Shape axes = dims.value_or(Shape{0, 1});
  if (axes.size() != 2 || (std::abs(*order) != 1 && !std::isinf(*order)))
    return te.refuse("use linalg.vector_norm for a norm of the elements")
           << "of the norms of a matrix, only Frobenius's and those of order "
              "1, -1, inf and -inf are supported";
  FailureOr<Tensor> sums =
      call(te, "aten.linalg_vector_norm",
           {self, 1, axes[std::isinf(*order) ? 1 : 0], true, dtype});
  return call(te, *order > 0 ? "aten.amax" : "aten.amin",
              {sums, axes, keepDims});
}

static FailureOr<Tensor> renorm(Lowering &te, Tensor self, double order,
                                Axis dim, double most) {
  if (failed(requireRank(te, self, 2)))
    return failure();
  Shape others;
  for (int64_t axis = 0; axis < self.rank(); ++axis)
    if (axis != dim)
      others.push_back(axis);
  FailureOr<Tensor> norms =
      callNorm(te, self, order, others, /*keepDims=*/true);
  if (failed(norms))
    return failure();
  Tensor factors = te.map(*norms, [&](Scalar norm) {
    return select(norm > most, most / (norm + 1e-7), 1);
  });
  return call(te, "aten.mul.Tensor", {self, factors});
}

static FailureOr<Tensor> pairwiseDistance(Lowering &te, Tensor a, Tensor b,
                                          double order, double epsilon,
                                          bool keepDims) {
  FailureOr<Tensor> difference = call(te, "aten.sub.Tensor", {a, b, 1});
  return callNorm(te, call(te, "aten.add.Scalar", {difference, epsilon, 1}),
                  order, -1, keepDims);
}

/// The norm of each row as eager's distances have it, with no care for
/// overflow.
static FailureOr<Tensor> measureRows(Lowering &te,
                                     FailureOr<Tensor> differences,
                                     double order, bool skipsNaN) {
  if (failed(differences))
    return failure();
  if (!(order >= 0))
    return te.refuse() << "p must not be negative, but is "
                       << show(Number(order));
  Tensor lengths = te.map(*differences, [&](Scalar x) {
    // Unlike the norm of order 0, this keeps NaN.
    if (order == 0)
      return minimum(ceil(abs(x)), 1);
    return skipsNaN ? select(isNaN(x), 0, abs(x)) : abs(x);
  });
  auto sumRows = [&](FailureOr<Tensor> terms) {
    return call(te, "aten.sum.dim_IntList", {terms, -1, false, kNone});
  };
  if (order == 0 || order == 1 || lengths.extent(-1) == 0)
    return sumRows(lengths);
  if (order == HUGE_VAL)
    return call(te, "aten.amax", {lengths, -1, false});
  return call(te, "aten.pow.Tensor_Scalar",
              {sumRows(call(te, "aten.pow.Tensor_Scalar", {lengths, order})),
               1 / order});
}

static FailureOr<Tensor> crossDistances(Lowering &te, FloatTensor a,
                                        FloatTensor b, double order,
                                        NoEffect /*mode*/) {
  if (failed(requireRank(te, a, 2)) || failed(requireRank(te, b, 2)))
    return failure();
  if (!te.unify(a.extent(-1), b.extent(-1)))
    return te.refuse() << "shapes " << show(a.shape()) << " and "
                       << show(b.shape()) << " have rows of different lengths";
  // Here eager's maximum passes over NaN, though in pdist it does not.
  return measureRows(
      te,
      call(te, "aten.sub.Tensor",
           {te.unsqueeze(a, a.rank() - 1), te.unsqueeze(b, b.rank() - 2), 1}),
      order, /*skipsNaN=*/order == HUGE_VAL);
}

static FailureOr<Tensor> pairDistances(Lowering &te, FloatTensor self,
                                       double order) {
  if (failed(requireRank(te, self, 2, 2)))
    return failure();
  Size count = self.extent(0);
  FailureOr<Tensor> pairs = call(te, "aten.triu_indices",
                                 {count, count, 1, kNone, kNone, kNone, kNone});
  auto getRows = [&](int which) {
    return call(te, "aten.index_select",
                {self, 0, call(te, "aten.select.int", {pairs, 0, which})});
  };
  return measureRows(te,
                     call(te, "aten.sub.Tensor", {getRows(0), getRows(1), 1}),
                     order, /*skipsNaN=*/false);
}

//===----------------------------------------------------------------------===//
// Integrals
//===----------------------------------------------------------------------===//

/// `spacing` is the distance between points, or a tensor of their places.
static auto trapezoids(bool isCumulative) {
  return [=](Lowering &te, Tensor y, const Operand &spacing,
             Axis dim) -> FailureOr<Tensor> {
    int64_t fromEnd = dim - y.rank();
    auto combineNeighbours = [&](StringRef name, Tensor x) {
      return call(te, name,
                  {call(te, "aten.slice.Tensor", {x, fromEnd, 1, kNone, 1}),
                   call(te, "aten.slice.Tensor", {x, fromEnd, 0, -1, 1}), 1});
    };
    Given widths = spacing;
    if (const auto *places = std::get_if<Tensor>(&spacing)) {
      if (failed(requireRank(te, *places, 1, y.rank())))
        return failure();
      Sizes shape = places->extents();
      if (places->rank() == 1)
        shape.append(-1 - fromEnd, 1);
      shape.insert(shape.begin(), y.rank() - shape.size(), 1);
      widths = combineNeighbours("aten.sub.Tensor", te.reshape(*places, shape));
    }
    FailureOr<Tensor> areas =
        call(te, "aten.mul.Tensor",
             {combineNeighbours("aten.add.Tensor", y), widths});
    return call(te, "aten.div.Scalar",
                {isCumulative ? call(te, "aten.cumsum", {areas, dim, kNone})
                              : call(te, "aten.sum.dim_IntList",
                                     {areas, dim, false, kNone}),
                 2.0});
  };
}

/// Eager's formula, in which narrow integers wrap and infinities cancel only at
/// the ends.
static FailureOr<Tensor> evenTrapezoids(Lowering &te, Tensor y, Scalar width,
                                        Axis dim) {
  auto total = [&](FailureOr<Tensor> x) {
    return call(te, "aten.sum.dim_IntList", {x, dim, false, kNone});
  };
  FailureOr<Tensor> ends =
      call(te, "aten.add.Tensor",
           {call(te, "aten.slice.Tensor", {y, dim, 0, 1, 1}),
            call(te, "aten.slice.Tensor", {y, dim, -1, kNone, 1}), 1});
  FailureOr<Tensor> excess = call(te, "aten.mul.Scalar", {total(ends), 0.5});
  return call(te, "aten.mul.Scalar",
              {call(te, "aten.sub.Tensor", {total(y), excess, 1}), width});
}

void addSummaries(Lowerings &table) {
  table.add("aten.aminmax", bothExtremes);
  table.add({"aten.std_mean.correction", "aten.std_mean.dim"},
            deviationAndMean);
  table.add("aten.std_mean", [](Lowering &te, Tensor self, bool unbiased) {
    return deviationAndMean(te, self, {}, unbiased ? 1 : 0, false);
  });
  table.add("aten.median", medianOfAll("aten.median.dim"));
  table.add("aten.nanmedian", medianOfAll("aten.nanmedian.dim"));
  table.add({"aten.count_nonzero", "aten.count_nonzero.dim_IntList"},
            countNonzero);
  table.add("aten.nansum", nanSum);
  table.add("aten.nanmean", nanMean);
  table.add("aten.argsort", [](Lowering &te, Tensor self, int64_t dim,
                               bool isDescending) {
    return getSecond(callForAll(te, "aten.sort", {self, dim, isDescending}));
  });
  table.add("aten.argsort.stable", [](Lowering &te, Tensor self, bool isStable,
                                      int64_t dim, bool isDescending) {
    return getSecond(callForAll(te, "aten.sort.stable",
                                {self, isStable, dim, isDescending}));
  });
  table.add("aten.msort", [](Lowering &te, Tensor self) {
    return call(te, "aten.sort", {self, 0, false});
  });
  table.add("aten.trace", [](Lowering &te, Tensor self) -> FailureOr<Tensor> {
    if (failed(requireRank(te, self, 2, 2)))
      return failure();
    return call(te, "aten.sum",
                {call(te, "aten.diagonal", {self, 0, 0, 1}), kNone});
  });

  table.add("aten._histogramdd_bin_edges", findEdgesOfCells);
  table.add("aten._histogramdd_from_bin_tensors", countInCells);
  table.add("aten._histogramdd_from_bin_cts", countInEqualCells);

  addVariant(table, "aten.norm.Scalar", "aten.norm.ScalarOpt_dim", 0,
             {TorchValue(), Number(false)});
  table.add("aten.frobenius_norm.dim",
            [](Lowering &te, Tensor self, const Shape &dims, bool keepDims) {
              return callNorm(te, self, 2, dims, keepDims);
            });
  table.add("aten.linalg_norm", linalgNorm);
  table.add("aten.renorm", renorm);
  table.add("aten.dist", [](Lowering &te, Tensor a, Tensor b, double order) {
    return callNorm(te, call(te, "aten.sub.Tensor", {a, b, 1}), order, kNone);
  });
  table.add("aten.pairwise_distance", pairwiseDistance);
  table.add({"aten._cdist_forward", "aten.cdist"}, crossDistances);
  table.add({"aten._pdist_forward", "aten.pdist"}, pairDistances);

  table.add({"aten.trapezoid.dx", "aten.trapz.dx"}, evenTrapezoids);
  table.add({"aten.trapezoid.x", "aten.trapz.x"},
            trapezoids(/*isCumulative=*/false));
  table.add({"aten.cumulative_trapezoid.x", "aten.cumulative_trapezoid.dx"},
            trapezoids(/*isCumulative=*/true));
}

} // namespace ingle::lowering

//===- Counting.cpp - Ops that merge or count values ----------------------===//

#include "Call.h"
#include "Families.h"
#include "Indexing.h"

#include <cmath>

namespace ingle::lowering {

/// The values in order along an axis, and where each was.
static FailureOr<Tensors> sortStably(Lowering &te, FailureOr<Tensor> x,
                                     int64_t axis) {
  return callForAll(te, "aten.sort.stable", {x, true, axis, false});
}

static FailureOr<Tensor> gatherAlong(Lowering &te, FailureOr<Tensor> x,
                                     int64_t axis, FailureOr<Tensor> indices) {
  return call(te, "aten.gather", {x, axis, indices, false});
}

/// Rearranges `order`, so that `keys` rise along it. Equal ones keep it.
static FailureOr<Tensor> reorderBy(Lowering &te, FailureOr<Tensor> order,
                                   FailureOr<Tensor> keys, int64_t axis) {
  return gatherAlong(
      te, order, axis,
      getSecond(sortStably(te, gatherAlong(te, keys, axis, order), axis)));
}

//===----------------------------------------------------------------------===//
// Runs of equal values
//===----------------------------------------------------------------------===//

/// Whether each slice along `axis` is the first, or differs from the one before
/// in one of the `compared` axes.
static Tensor findRunStarts(Lowering &te, Tensor x, int64_t axis,
                            Axes compared) {
  Tensor differs =
      Reduction(x, compared).apply(te, ReduceKind::Or, [&](const Indices &i) {
        return x[i] != x.loadOr(i.with(axis, i[axis] - 1), 0);
      });
  return te.compute(differs.extents(), [&](const Indices &i) {
    return differs[i] | (te.position(i[axis]) == 0);
  });
}

/// The first row of each run of equal ones, the run of each row, and the runs'
/// lengths.
static FailureOr<Tensors> splitIntoRuns(Lowering &te, FailureOr<Tensor> rows) {
  if (failed(rows))
    return failure();
  Tensor isStart = findRunStarts(te, *rows, 0, Axes::from(1));
  FailureOr<Tensor> starts =
      call(te, "aten.select.int", {call(te, "aten.nonzero", {isStart}), 1, 0});
  FailureOr<Tensor> values =
      call(te, "aten.index.Tensor", {rows, SmallVector{starts}});
  FailureOr<Tensor> runs = call(te, "aten.cumsum", {isStart, 0, kNone});
  if (failed(values) || failed(runs))
    return failure();
  Tensor lengths = te.compute(starts->extents(), [&](const Indices &i) {
    Scalar next = starts->loadOr({i[0] + 1}, -1);
    return select(next < 0, te.size(rows->extent(0)), next) - (*starts)[i];
  });
  return Tensors{*values, te.map(*runs, [](Scalar seen) { return seen - 1; }),
                 lengths};
}

/// Gives each row's run to the place that the row had before it was sorted.
static FailureOr<Tensor> undoOrder(Lowering &te, Tensor runs,
                                   FailureOr<Tensor> order) {
  return call(te, "aten.scatter.src", {runs, 0, order, runs});
}

static FailureOr<Tensors> uniqueElements(Lowering &te, Tensor self, bool sorts,
                                         bool givesInverse, bool givesCounts) {
  FailureOr<Tensors> sorted = sorts ? sortStably(te, flattenAll(te, self), 0)
                                    : Tensors{flattenAll(te, self)};
  FailureOr<Tensors> results = splitIntoRuns(te, getFirst(sorted));
  if (failed(results))
    return failure();
  // A scatter checks its indices, so one that is not used would still cost
  // time.
  FailureOr<Tensor> runs = sorts && givesInverse
                               ? undoOrder(te, (*results)[1], sorted->back())
                               : (*results)[1];
  if (failed(runs))
    return failure();
  Tensor nothing = te.fill({0}, 0, DType::Int64);
  return Tensors{results->front(),
                 givesInverse ? te.reshape(*runs, self.extents()) : nothing,
                 givesCounts ? results->back() : nothing};
}

/// The order of some rows, by one column after another.
static FailureOr<Tensor> orderRows(Lowering &te, Tensor rows) {
  constexpr int64_t kMaxColumns = 64;
  Size width = getProduct(Axes::from(1).take(rows.extents()));
  if (!width.isStatic() || !width.isAtMost(kMaxColumns))
    return te.refuse("give each slice a number, and take the unique numbers")
           << "a slice may have a fixed number of at most " << kMaxColumns
           << " elements, not " << show(width);
  // Eager's order of such slices depends on its sorting algorithm.
  checkEach(
      te, rows, [](Scalar x) { return ~isNaN(x); },
      "slices that hold NaN have no order");
  Tensor columns = te.reshape(rows, {rows.extent(0), width});
  FailureOr<Tensor> order =
      call(te, "aten.arange", {rows.extent(0), kNone, kNone, kNone, kNone});
  for (int64_t column = width.getStatic() - 1; column >= 0; --column)
    order = reorderBy(te, order,
                      call(te, "aten.select.int", {columns, 1, column}), 0);
  return order;
}

static FailureOr<Tensors> uniqueSlices(Lowering &te, Tensor self, Axis dim,
                                       bool sorts) {
  FailureOr<Tensor> rows = call(te, "aten.movedim.int", {self, dim, 0}),
                    order = failure();
  if (sorts && succeeded(rows)) {
    order = orderRows(te, *rows);
    rows = call(te, "aten.index.Tensor", {rows, SmallVector{order}});
  }
  FailureOr<Tensors> results = splitIntoRuns(te, rows);
  if (failed(results))
    return failure();
  FailureOr<Tensor> values =
      call(te, "aten.movedim.int", {results->front(), 0, dim});
  FailureOr<Tensor> runs =
      sorts ? undoOrder(te, (*results)[1], order) : (*results)[1];
  if (failed(values) || failed(runs))
    return failure();
  return Tensors{*values, *runs, results->back()};
}

/// The order that eager's `mode` gets by insertion, where no comparison with
/// NaN holds. A value stays behind the last NaN before it, unless it is less
/// than the front of the row.
static FailureOr<Tensors> sortAroundNaN(Lowering &te, Tensor x, int64_t axis) {
  // Beyond this, std::sort partitions first, and leaves NaN in no order that
  // can be stated.
  constexpr int64_t kMaxInserted = 16;
  Size length = x.extent(axis);
  if (!length.isAtMost(kMaxInserted))
    checkEach(
        te, x,
        [&](Scalar v) { return ~isNaN(v) | (te.size(length) <= kMaxInserted); },
        "more than 16 values that hold NaN have no mode; replace NaN first, "
        "with nan_to_num");
  if (Size(kMaxInserted + 1).isAtMost(length))
    return sortStably(te, x, axis);
  auto replaceNaN = [&](double value) {
    return te.round(
        te.map(x, [&](Scalar v) { return select(isNaN(v), value, v); }));
  };
  FailureOr<Tensor> fronts =
      call(te, "aten.cummin", {replaceNaN(HUGE_VAL), axis});
  FailureOr<Tensor> seen =
      call(te, "aten.cumsum", {te.map(x, isNaN), axis, kNone});
  if (failed(fronts) || failed(seen))
    return failure();
  Tensor stretches = te.compute(x.extents(), [&](const Indices &i) {
    Scalar front = fronts->loadOr(i.with(axis, i[axis] - 1), -HUGE_VAL);
    return select((x[i] < front) & ~isNaN(x[i.with(axis, 0)]), 0, (*seen)[i]);
  });
  FailureOr<Tensor> order =
      reorderBy(te, getSecond(sortStably(te, replaceNaN(-HUGE_VAL), axis)),
                stretches, axis);
  return makePair(gatherAlong(te, x, axis, order), order);
}

static FailureOr<Tensors> findMode(Lowering &te, Tensor self, int64_t dim,
                                   bool keepDims) {
  Tensor x = atLeastVector(te, self);
  FailureOr<int64_t> axis = te.wrapAxis(dim, x.rank());
  if (failed(axis))
    return failure();
  FailureOr<Tensors> sorted =
      isFloat(x.dtype) ? sortAroundNaN(te, x, *axis) : sortStably(te, x, *axis);
  if (failed(sorted))
    return failure();
  Tensor isStart = findRunStarts(te, sorted->front(), *axis, Axes());
  Tensor starts = te.scan(
      x.extents(), *axis, te.constant(0, DType::Int64),
      [&](const Indices &i) {
        return select(isStart[i], te.position(i[*axis]), 0);
      },
      maximum, Order::Any);
  Tensor lengths = te.compute(x.extents(), [&](const Indices &i) {
    return te.position(i[*axis]) - starts[i];
  });
  // The end of the first of the longest runs.
  FailureOr<Tensor> rank = call(te, "aten.argmax", {lengths, axis, true});
  auto pick = [&](Tensor part) {
    FailureOr<Tensor> picked = gatherAlong(te, part, *axis, rank);
    return keepDims && self.rank() != 0
               ? picked
               : call(te, "aten.squeeze.dim", {picked, axis});
  };
  FailureOr<Tensor> values = pick(sorted->front());
  return makePair(values, pick(sorted->back()));
}

//===----------------------------------------------------------------------===//
// Bins
//===----------------------------------------------------------------------===//

static FailureOr<Tensor> addToBins(Lowering &te, const Size &count,
                                   Tensor places, Tensor weights) {
  FailureOr<Tensor> zeros = call(
      te, "aten.zeros", {Sizes{count}, weights.dtype, kNone, kNone, kNone});
  return call(te, "aten.index_add", {zeros, 0, places, weights, 1});
}

static FailureOr<Tensor> countNumbers(Lowering &te, Tensor self,
                                      optional<Tensor> weights,
                                      Integer leastLength) {
  if (failed(requireRank(te, self, 1, 1)) ||
      failed(te.requireDType(self,
                             isFloat(self.dtype) ? DType::Int64 : self.dtype)))
    return failure();
  Tensor numbers = te.convert(self, DType::Int64);
  Tensor highest = Reduction(numbers, Axes::all())
                       .apply(te, ReduceKind::Max,
                              [&](const Indices &i) { return numbers[i]; });
  Size count = te.toSize(maximum(highest[{}], Scalar(leastLength) - 1) + 1,
                         "there cannot be {} bins");
  if (!weights)
    weights = te.fill(self.extents(), 1, DType::Int64);
  else if (weights->dtype != DType::Float32)
    weights = te.convert(*weights, DType::Float64);
  return addToBins(te, count, numbers, *weights);
}

/// The given ends, or else those of `x`, in its dtype, or else 0 and 1. A range
/// of no width grows by `margin` on each side.
static Scalars findBinRange(Lowering &te, Tensor x, ArrayRef<double> given,
                            double margin) {
  auto getEnd = [&](size_t which) {
    if (!given.empty())
      return te.constant(given[which], DType::Float64);
    Reduction all(x, Axes::all());
    Tensor end = all.apply(te, which == 0 ? ReduceKind::Min : ReduceKind::Max,
                           [&](const Indices &i) { return x[i]; });
    return select(te.size(all.count()) == 0, which, end[{}].to(DType::Float64));
  };
  Scalar low = getEnd(0), high = getEnd(1);
  te.check(isFinite(low) & isFinite(high), "a histogram's range is not finite");
  te.check(~(low > high), "a histogram's range ends before it starts");
  Scalar growth = (low == high).to(DType::Float64) * margin;
  return Scalars{(low - growth).to(x.dtype).rounded(),
                 (high + growth).to(x.dtype).rounded()};
}

/// Adds the weights of the values from `ends[0]` to `ends[1]` to the bins that
/// `locate` gives. The last bin includes its upper edge.
static FailureOr<Tensor> fillBins(Lowering &te, const Size &count,
                                  Tensor values, Tensor weights,
                                  const Scalars &ends, Body locate) {
  if (!te.isAtMost(1, count))
    return te.refuse() << "it needs at least one bin, not " << show(count);
  Tensor places = te.compute(values.extents(), [&](const Indices &i) {
    return minimum(maximum(locate(i), 0), te.size(count - 1));
  });
  Tensor terms = te.compute(values.extents(), [&](const Indices &i) {
    return select((values[i] >= ends[0]) & (values[i] <= ends[1]), weights[i],
                  0);
  });
  return addToBins(te, count, places, te.round(terms));
}

static FailureOr<Tensor> countInEqualBins(Lowering &te, FloatTensor self,
                                          int64_t bins, double min,
                                          double max) {
  Tensor x = flattenAll(te, self);
  Scalars ends = findBinRange(
      te, x, min == max ? SmallVector<double>() : SmallVector{min, max}, 1);
  Scalar low = ends.front(), width = (ends.back() - low).rounded();
  Tensor ones = te.fill(x.extents(), 1, getWorkingDType(x.dtype));
  FailureOr<Tensor> counts = fillBins(
      te, std::max<int64_t>(bins, 0), x, ones, ends, [&](const Indices &i) {
        return (((x[i] - low).rounded() * bins).rounded() / width)
            .rounded()
            .to(DType::Int64);
      });
  return call(te, "prims.convert_element_type", {counts, x.dtype});
}

static FailureOr<Tensors> histogram(Lowering &te, FloatTensor self,
                                    Tensor edges, optional<Tensor> weights,
                                    bool givesDensity) {
  if (failed(requireRank(te, edges, 1, 1)) ||
      failed(te.requireDType(edges, self.dtype)) ||
      failed(te.requireType("weight", weights, self.extents(), self.dtype)))
    return failure();
  Tensor x = flattenAll(te, self);
  FailureOr<Tensor> after =
      call(te, "aten.bucketize.Tensor", {x, edges, false, true});
  if (failed(after))
    return failure();
  Size count = edges.extent(0) - 1;
  FailureOr<Tensor> counts = fillBins(
      te, count, x,
      weights ? flattenAll(te, *weights) : te.fill(x.extents(), 1, x.dtype),
      {edges.loadOr({0}, 0), edges.loadOr({count}, 0)},
      [&](const Indices &i) { return (*after)[i] - 1; });
  if (givesDensity) {
    counts = call(te, "aten.div.Tensor",
                  {counts, call(te, "aten.sum", {counts, kNone})});
    counts = call(te, "aten.div.Tensor",
                  {counts, call(te, "aten.diff", {edges, 1, 0, kNone, kNone})});
  }
  return makePair(counts, edges);
}

static FailureOr<Tensors>
histogramOfEqualBins(Lowering &te, FloatTensor self, int64_t bins,
                     const optional<SmallVector<double>> &range,
                     optional<Tensor> weights, bool givesDensity) {
  if (range && range->size() != 2)
    return te.refuse() << "the range must have 2 numbers, not "
                       << range->size();
  Scalars ends =
      findBinRange(te, self, range.value_or(SmallVector<double>()), 0.5);
  bins = std::clamp<int64_t>(bins, 0, kMaxElements);
  Scalar width = ((ends.back() - ends.front()).rounded() / bins)
                     .rounded()
                     .to(DType::Float64);
  // As in linspace, each half counts from its own end, and a multiply and add
  // round once.
  Tensor edges = te.compute({bins + 1}, [&](const Indices &i) {
    Scalar step = te.position(i[0]).to(DType::Float64);
    return select(step < (bins + 1) / 2,
                  ends.front().to(DType::Float64) + width * step,
                  ends.back().to(DType::Float64) - width * (bins - step))
        .to(self.dtype);
  });
  return histogram(te, self, te.round(edges), weights, givesDensity);
}

void addCounting(Lowerings &table) {
  table.add("aten._unique2", [](Lowering &te, Tensor self, NoEffect /*sorted*/,
                                bool givesInverse, bool givesCounts) {
    return uniqueElements(te, self, /*sorts=*/true, givesInverse, givesCounts);
  });
  // With a dimension, eager gives all three results whatever the flags say.
  table.add("aten.unique_dim", [](Lowering &te, Tensor self, Axis dim, NoEffect,
                                  NoEffect, NoEffect) {
    return uniqueSlices(te, self, dim, /*sorts=*/true);
  });
  table.add("aten.unique_consecutive",
            [](Lowering &te, Tensor self, bool givesInverse, bool givesCounts,
               optional<Axis> dim) {
              return dim ? uniqueSlices(te, self, *dim, /*sorts=*/false)
                         : uniqueElements(te, self, /*sorts=*/false,
                                          givesInverse, givesCounts);
            });
  table.add("aten.mode", findMode);
  table.add("aten.bincount", countNumbers);
  table.add("aten.histc", countInEqualBins);
  table.add("aten.histogram.bins_tensor", histogram);
  table.add("aten.histogram.bin_ct", histogramOfEqualBins);
}

} // namespace ingle::lowering

//===- Positions.cpp - More ops that read, write or find positions --------===//
//
// These are written with the ops of Indexing.cpp and Scatter.cpp.
//
//===----------------------------------------------------------------------===//

#include "Call.h"
#include "Families.h"
#include "Indexing.h"

#include "llvm/ADT/StringSwitch.h"

namespace ingle::lowering {

//===----------------------------------------------------------------------===//
// Reads
//===----------------------------------------------------------------------===//

static FailureOr<Tensor> takeAlong(Lowering &te, Tensor self, Tensor indices,
                                   optional<Axis> dim) {
  if (!dim)
    return call(te, "aten.gather",
                {flattenAll(te, self), 0, flattenAll(te, indices), false});
  if (failed(requireRank(te, indices, self.rank(), self.rank())))
    return failure();
  Axes own = Axes::only(*dim);
  FailureOr<Sizes> others =
      te.broadcast({own.drop(self.extents()), own.drop(indices.extents())});
  Size size = self.extent(*dim);
  if (failed(others) ||
      failed(checkIndices(te, indices, size, Negative::Wraps)))
    return failure();
  others->insert(others->begin() + *dim, indices.extent(*dim));
  return te.compute(*others, [&](const Indices &i) {
    Index at = clampIndex(te, indices.broadcast(i), size, Negative::Wraps);
    return self.broadcast(i.with(*dim, at));
  });
}

/// Gives `filler` where the mask is false, whatever the indices are there.
static FailureOr<Tensor> readWhereMasked(Lowering &te, Tensor self, Tensor mask,
                                         SmallVector<optional<Tensor>> indices,
                                         const Operand &filler) {
  if (failed(te.requireDType(mask, DType::Bool)) ||
      failed(requireRank(te, self, std::ssize(indices))))
    return failure();
  Sizes shape = self.extents();
  for (auto [index, size] : llvm::zip(indices, shape)) {
    if (!index)
      continue;
    if (index->dtype != DType::Int32 &&
        failed(te.requireDType(*index, DType::Int64)))
      return failure();
    Scalar count = te.size(size);
    index = te.map(*index, [&](Scalar at) {
      return minimum(maximum(at.to(DType::Int64), -count), count - 1);
    });
  }
  return call(te, "aten.masked_fill.Scalar",
              {call(te, "aten.index.Tensor", {self, indices}),
               te.map(mask, [](Scalar isSet) { return ~isSet; }), filler});
}

/// The rank that stands for one between two others, or null for an unknown way.
static auto findRankRounding(StringRef interpolation) {
  return llvm::StringSwitch<Scalar (*)(Scalar)>(interpolation)
      .Cases({"linear", "midpoint"}, [](Scalar rank) { return rank; })
      .Case("lower", floor)
      .Case("higher", ceil)
      .Case("nearest", roundEven)
      .Default(nullptr);
}

/// NaN sorts last. Unless it is skipped, a row that has one gives it.
static auto quantiles(bool skipsNaN) {
  return [=](Lowering &te, FloatTensor self, const Operand &q,
             optional<int64_t> dim, bool keepDims,
             StringRef interpolation) -> FailureOr<Tensor> {
    auto *roundRank = findRankRounding(interpolation);
    if (!roundRank)
      return te.refuse() << "unknown interpolation '" << interpolation << "'";
    if (!te.isAtMost(1, getProduct(self.extents())))
      return te.refuse() << "shape " << show(self.shape())
                         << " has no elements";
    FailureOr<Tensor> levels =
        te.map({q}, self.dtype, [](ArrayRef<Scalar> x) { return x[0]; });
    if (failed(levels) || failed(requireRank(te, *levels, 0, 1)))
      return failure();
    checkEach(
        te, *levels, [](Scalar level) { return (level >= 0) & (level <= 1); },
        "a quantile must be between 0 and 1");
    FailureOr<int64_t> axis =
        te.wrapAxis(dim.value_or(0), std::max<int64_t>(self.rank(), 1));
    if (failed(axis))
      return failure();
    bool takesAll = !dim || self.rank() == 0;
    FailureOr<Tensor> rows =
        takesAll ? flattenAll(te, self)
                 : call(te, "aten.movedim.int", {self, dim, -1});
    FailureOr<Tensor> sorted = call(te, "aten.sort", {rows, -1, false});
    if (failed(sorted))
      return failure();
    Size count = sorted->extent(-1);
    Reduction eachRow(*sorted, Axes::only(sorted->rank() - 1));
    Tensor gaps = eachRow.sum(te, [&](const Indices &i) {
      return isNaN((*sorted)[i]).to(DType::Int64);
    });

    Sizes shape = levels->extents(), kept = shape;
    shape.append(gaps.extents());
    kept.append(
        Reduction(self, takesAll ? Axes::all() : Axes::only(*axis), keepDims)
            .getResultShape());
    Tensors parts = te.compute(shape, 3, [&](const Indices &i) -> Scalars {
      Indices row = i.last(gaps.rank());
      Scalar level = (*levels)[i.first(levels->rank())],
             last = te.size(count) - 1;
      if (skipsNaN)
        last = maximum(last - gaps[row], 0);
      else
        level = select(gaps[row] > 0, 1, level);
      Scalar rank =
          roundRank(level.to(DType::Float64) * last.to(DType::Float64));
      auto read = [&](Scalar at) {
        return (*sorted)[row.then(
            {clampIndex(te, at.to(DType::Int64), count, Negative::IsError)})];
      };
      return {read(rank), read(ceil(rank)),
              interpolation == "midpoint"
                  ? te.constant(0.5, self.dtype)
                  : (rank - floor(rank)).to(self.dtype)};
    });
    FailureOr<Tensor> result =
        interpolation == "linear" || interpolation == "midpoint"
            ? call(te, "aten.lerp.Tensor", {parts[0], parts[1], parts[2]})
            : parts[0];
    if (failed(result))
      return failure();
    return te.reshape(*result, kept);
  };
}

//===----------------------------------------------------------------------===//
// Writes
//===----------------------------------------------------------------------===//

static FailureOr<Tensor> putFlat(Lowering &te, Tensor self, Tensor indices,
                                 Tensor source, bool accumulate) {
  FailureOr<Tensor> flat =
      call(te, "aten.index_put",
           {flattenAll(te, self), Tensors{flattenAll(te, indices)},
            flattenAll(te, source), accumulate});
  return call(te, "aten.view", {flat, self.extents()});
}

static FailureOr<Tensor> maskedScatter(Lowering &te, Tensor self, Tensor mask,
                                       Tensor source) {
  if (failed(te.requireDType(mask, DType::Bool)) ||
      failed(te.requireDType(source, self.dtype)))
    return failure();
  FailureOr<Tensors> both =
      callForAll(te, "aten.broadcast_tensors", {Tensors{self, mask}});
  if (failed(both))
    return failure();
  Tensor x = both->front(), isSet = both->back(),
         values = flattenAll(te, source);
  FailureOr<Tensor> seen =
      call(te, "aten.cumsum", {flattenAll(te, isSet), 0, kNone});
  if (failed(seen))
    return failure();
  Size count = values.extent(0);
  te.check(seen->loadOr({seen->extent(0) - 1}, 0) <= te.size(count),
           "the mask needs more source elements");
  if (count == 0)
    return x;
  Tensor taken = te.reshape(*seen, x.extents());
  return te.compute(x.extents(), [&](const Indices &i) {
    Index at = clampIndex(te, taken[i] - 1, count, Negative::IsError);
    return select(isSet[i], values[{at}], x[i]);
  });
}

static FailureOr<Tensor> scatterWithReduce(Lowering &te, Tensor self,
                                           int64_t dim, Tensor indices,
                                           const Operand &source,
                                           StringRef reduction) {
  if (reduction != "add" && reduction != "multiply")
    return te.refuse() << "unknown reduction '" << reduction << "'";
  FailureOr<Tensor> values =
      std::holds_alternative<Tensor>(source)
          ? std::get<Tensor>(source)
          : call(te, "aten.full",
                 {indices.extents(), source, self.dtype, kNone, kNone, kNone});
  return call(
      te, "aten.scatter_reduce.two",
      {self, dim, indices, values, reduction == "add" ? "sum" : "prod", true});
}

static FailureOr<Tensor> indexReduce(Lowering &te, Tensor self, int64_t dim,
                                     Tensor indices, Tensor source,
                                     StringRef reduction, bool includesSelf) {
  Tensor x = atLeastVector(te, self), values = atLeastVector(te, source);
  Tensor positions = flattenAll(te, indices);
  FailureOr<int64_t> axis = te.wrapAxis(dim, x.rank());
  if (failed(axis))
    return failure();
  Sizes shape = x.extents();
  shape[*axis] = positions.extent(0);
  if (failed(te.requireType("source", values, shape, self.dtype)))
    return failure();
  Tensor spread = te.compute(
      shape, [&](const Indices &i) { return positions[{i[*axis]}]; });
  return call(te, "aten.scatter_reduce.two",
              {self, dim, spread, values, reduction, includesSelf});
}

/// Scales down the rows of these indices whose norm is above `most`.
static FailureOr<Tensor> limitRowNorms(Lowering &te, FloatTensor table,
                                       Tensor indices, Scalar most,
                                       double order) {
  if (failed(requireRank(te, table, 2, 2)))
    return failure();
  FailureOr<Tensor> norms =
      call(te, "aten.linalg_vector_norm", {table, order, 1, false, kNone});
  FailureOr<Tensor> isUsed =
      call(te, "aten.index_put",
           {te.fill({table.extent(0)}, false, DType::Bool), Tensors{indices},
            te.fill(Shape(), true, DType::Bool), false});
  if (failed(norms) || failed(isUsed))
    return failure();
  Tensor factors = te.compute(norms->extents(), [&](const Indices &i) {
    Scalar norm = (*norms)[i].to(DType::Float64),
           limit = most.to(DType::Float64);
    return select((*isUsed)[i] & (norm > limit), limit / (norm + 1e-7), 1)
        .to(table.dtype);
  });
  return te.compute(table.extents(), [&](const Indices &i) {
    return table[i] * factors[{i[0]}];
  });
}

/// A bad index must not write to another channel.
static FailureOr<Tensor> unpool(Lowering &te, Tensor self, Tensor indices,
                                const Sizes &sizes) {
  int64_t rank = std::ssize(sizes), start = self.rank() - rank;
  if (failed(requireRank(te, self, rank + 1, rank + 2)) ||
      failed(te.requireType("indices", indices, self.extents(), DType::Int64)))
    return failure();
  Sizes planes = Axes::from(start).drop(self.extents()), shape = planes;
  planes.push_back(getProduct(sizes));
  shape.append(sizes);
  auto toRows = [&](Tensor x) {
    return call(te, "aten.flatten.using_ints", {x, start, -1});
  };
  FailureOr<Tensor> zeros =
      call(te, "aten.zeros", {planes, self.dtype, kNone, kNone, kNone});
  return call(te, "aten.view",
              {call(te, "aten.scatter.src",
                    {zeros, start, toRows(indices), toRows(self)}),
               shape});
}

//===----------------------------------------------------------------------===//
// Searches
//===----------------------------------------------------------------------===//

static FailureOr<Tensor> bucketize(Lowering &te, const Operand &self,
                                   Tensor boundaries, bool givesInt32,
                                   bool right) {
  if (failed(requireRank(te, boundaries, 1, 1)))
    return failure();
  return call(te,
              std::holds_alternative<Tensor>(self) ? "aten.searchsorted.Tensor"
                                                   : "aten.searchsorted.Scalar",
              {boundaries, self, givesInt32, right, kNone, kNone});
}

/// For each number below `count`, how many of some rising `totals` it has
/// reached.
static FailureOr<Tensor> findRuns(Lowering &te, FailureOr<Tensor> totals,
                                  const Size &count) {
  FailureOr<Tensor> numbers =
      call(te, "aten.arange", {count, kNone, kNone, kNone, kNone});
  return call(te, "aten.searchsorted.Tensor",
              {totals, numbers, false, true, kNone, kNone});
}

static FailureOr<Tensor> nonzeroStatic(Lowering &te, Tensor self,
                                       const Size &count, int64_t filler) {
  Sizes shape = self.extents();
  Size total = getProduct(shape);
  if (total == 0 || shape.empty())
    return te.fill({count, self.rank()}, filler, DType::Int64);
  Tensor flags = flattenAll(te, te.convert(self, DType::Bool));
  FailureOr<Tensor> found =
      findRuns(te, call(te, "aten.cumsum", {flags, 0, kNone}), count);
  if (failed(found))
    return failure();
  return te.compute({count, self.rank()}, [&](const Indices &i) {
    Scalar place = (*found)[{i[0]}], rest = place, position = place;
    for (int64_t axis = self.rank() - 1; axis >= 0; --axis) {
      position = select(te.position(i[1]) == axis, rest % te.size(shape[axis]),
                        position);
      rest = rest / te.size(shape[axis]);
    }
    return select(place == te.size(total), filler, position);
  });
}

static FailureOr<Tensor> repeatPositions(Lowering &te, Tensor repeats,
                                         const optional<Size> &outputSize) {
  if (failed(requireRank(te, repeats, 1, 1)) ||
      failed(te.requireDType(repeats, repeats.dtype == DType::Int32
                                          ? DType::Int32
                                          : DType::Int64)))
    return failure();
  checkEach(
      te, repeats, [](Scalar n) { return n >= 0; },
      "a number of repeats is negative");
  FailureOr<Tensor> totals = call(te, "aten.cumsum", {repeats, 0, kNone});
  if (failed(totals))
    return failure();
  Scalar sum = totals->loadOr({totals->extent(0) - 1}, 0);
  if (outputSize)
    te.check(sum == te.size(*outputSize),
             "output_size is not the repeats' sum");
  Size count =
      outputSize ? *outputSize : te.toSize(sum, "there cannot be {} repeats");
  return call(te, "prims.convert_element_type",
              {findRuns(te, totals, count), repeats.dtype});
}

static FailureOr<Tensor> repeatSlices(Lowering &te, Tensor self, Tensor repeats,
                                      optional<Axis> dim,
                                      const optional<Size> &outputSize) {
  Tensor x = dim ? self : flattenAll(te, self);
  int64_t axis = dim.value_or(Axis());
  FailureOr<Tensor> each =
      call(te, "aten.broadcast_to", {repeats, Sizes{x.extent(axis)}});
  return call(
      te, "aten.index_select",
      {x, axis, call(te, "aten.repeat_interleave.Tensor", {each, outputSize})});
}

/// The rows and the columns of a triangle's elements.
static auto triangleIndices(bool isUpper) {
  return [=](Lowering &te, const Size &rows, const Size &columns,
             int64_t offset, TensorOptions options) -> FailureOr<Tensor> {
    if (rows.isAtMost(-1) || columns.isAtMost(-1) ||
        Size(INT32_MAX).isAtMost(rows + columns))
      return te.refuse() << "there is no matrix of " << show(rows) << " by "
                         << show(columns);
    // Row r has `r + reach` elements to the left, if they fit.
    int64_t reach = std::clamp(offset, -kMaxElements, kMaxElements) + !isUpper;
    Scalar width = te.size(columns);
    auto sumBelow = [&](Scalar end) {
      end = maximum(end, 0);
      Scalar rising = minimum(end, width + 1);
      return rising * (rising - 1) / 2 + (end - rising) * width;
    };
    auto countBefore = [&](Scalar row) {
      Scalar left = sumBelow(row + reach) - sumBelow(te.size(reach));
      return isUpper ? row * width - left : left;
    };
    Size count = te.toSize(countBefore(te.size(rows)),
                           "a triangle cannot have {} elements");
    Tensor ends = te.compute({rows}, [&](const Indices &i) {
      return countBefore(te.position(i[0]) + 1);
    });
    FailureOr<Tensor> found = findRuns(te, ends, count);
    if (failed(found))
      return failure();
    return te.compute({2, count}, [&](const Indices &i) {
      Scalar row = (*found)[{i[1]}], number = te.position(i[1]);
      Scalar column = isUpper ? width - (countBefore(row + 1) - number)
                              : number - countBefore(row);
      return select(te.position(i[0]) == 0, row, column)
          .to(options.dtype.value_or(DType::Int64));
    });
  };
}

static FailureOr<Tensor> isIn(Lowering &te, Tensor self, Tensor others,
                              NoEffect /*assumesUnique*/, bool inverts) {
  Size count = getProduct(others.extents());
  if (count == 0)
    return te.fill(self.extents(), inverts, DType::Bool);
  DType dtype = promote({self, others});
  Tensor x = te.round(te.convert(self, dtype));
  FailureOr<Tensor> sorted =
      call(te, "aten.sort",
           {te.round(te.convert(flattenAll(te, others), dtype)), 0, false});
  if (failed(sorted))
    return failure();
  // NaN sorts last, where it would mislead the search.
  Tensor keys = te.map(*sorted, [&](Scalar v) {
    return select(isNaN(v), Number::highest(dtype), v);
  });
  FailureOr<Tensor> places = bucketize(te, x, keys, /*givesInt32=*/false,
                                       /*right=*/false);
  if (failed(places))
    return failure();
  return te.compute(x.extents(), [&](const Indices &i) {
    Index at = clampIndex(te, (*places)[i], count, Negative::IsError);
    Scalar isFound =
        ((*places)[i] < te.size(count)) & ((*sorted)[{at}] == x[i]);
    return inverts ? ~isFound : isFound;
  });
}

void addPositions(Lowerings &table) {
  table.add("aten.take",
            [](Lowering &te, Tensor self, Tensor indices) -> FailureOr<Tensor> {
              if (failed(te.requireDType(indices, DType::Int64)))
                return failure();
              return call(te, "aten.index.Tensor",
                          {flattenAll(te, self), Tensors{indices}});
            });
  table.add("aten.take_along_dim", takeAlong);
  table.add("aten._unsafe_masked_index", readWhereMasked);
  table.add({"aten.quantile", "aten.quantile.scalar"},
            quantiles(/*skipsNaN=*/false));
  table.add({"aten.nanquantile", "aten.nanquantile.scalar"},
            quantiles(/*skipsNaN=*/true));

  table.add("aten.put", putFlat);
  table.add("aten.masked_scatter", maskedScatter);
  table.add({"aten.scatter.reduce", "aten.scatter.value_reduce"},
            scatterWithReduce);
  table.add("aten.index_reduce", indexReduce);
  table.add("aten.embedding_renorm", limitRowNorms);
  table.add("aten.max_unpool2d", unpool);
  // The stride and the padding only serve to check the sizes.
  addVariant(table, "aten.max_unpool3d", "aten.max_unpool2d", 2);

  table.add({"aten.bucketize.Tensor", "aten.bucketize.Scalar"}, bucketize);
  table.add("aten.nonzero_static", nonzeroStatic);
  addVariant(table, "aten.argwhere", "aten.nonzero");
  table.add("aten.nonzero_numpy", [](Lowering &te, Tensor self) {
    return callForAll(te, "aten.unbind.int",
                      {call(te, "aten.nonzero", {atLeastVector(te, self)}), 1});
  });
  table.add("aten.repeat_interleave.Tensor", repeatPositions);
  table.add("aten.repeat_interleave.self_Tensor", repeatSlices);
  table.add("aten.tril_indices", triangleIndices(/*isUpper=*/false));
  table.add("aten.triu_indices", triangleIndices(/*isUpper=*/true));
  table.add("aten.isin.Tensor_Tensor", isIn);
}

} // namespace ingle::lowering

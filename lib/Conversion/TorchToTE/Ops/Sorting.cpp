//===- Sorting.cpp - Putting in order, and searching what is --------------===//

#include "Families.h"
#include "Indexing.h"

namespace ingle::lowering {

/// The low bits of a float32 that are 0 in each value of `dtype`.
static int64_t countSpareBits(DType dtype) {
  return dtype == DType::BFloat16 ? 16 : dtype == DType::Float16 ? 13 : 0;
}

static DType getKeyDType(DType dtype) {
  return getBitWidth(dtype) == 64 ? DType::Int64 : DType::Int32;
}

static Number getKeyOfNaN(DType dtype) {
  return Number::highest(getKeyDType(dtype)).toInt() >> countSpareBits(dtype);
}

/// An integer that sorts as `x` does in PyTorch: the two zeros are equal, and
/// NaN is greatest. It has no spare bits, which a radix sort would pay for.
static Scalar getSortKey(Scalar x) {
  DType dtype = getKeyDType(x.dtype);
  if (!isFloat(x.dtype))
    return x.to(dtype);
  Scalar bits = reinterpret(abs(x.to(getWorkingDType(x.dtype))), dtype) >>
                countSpareBits(x.dtype);
  return select(isNaN(x), getKeyOfNaN(x.dtype), select(x < 0, -bits, bits));
}

/// The reverse. Keys lose the sign of a zero and the bits of a NaN, so for
/// those it calls `read`.
static Scalar fromSortKey(Lowering &te, Scalar key, DType dtype,
                          function_ref<Scalar()> read) {
  if (!isFloat(dtype))
    return key.to(dtype);
  DType working = getWorkingDType(dtype);
  Scalar size = reinterpret(abs(key) << countSpareBits(dtype), working);
  return te
      .fallback((key != 0) & (key != getKeyOfNaN(dtype)),
                select(key < 0, -size, size),
                [&] { return read().to(working); })
      .to(dtype);
}

/// The first `count` values along an axis, or the one of each row's rank, and
/// their positions. `ranks` has the axis last.
static Tensors sortAlong(Lowering &te, Tensor x, int64_t axis, bool descends,
                         const Size &count, optional<Tensor> ranks = {}) {
  Size length = x.extent(axis);
  Sizes rows = Axes::only(axis).drop(x.extents()), shape = x.extents();
  // Whatever a check has found, the sort reads no further than a row's end.
  rows.push_back(count.isAtMost(length)
                     ? length
                     : te.extent(maximum(te.size(length), te.size(count))));
  Tensor keys = te.compute(rows, [&](const Indices &i) {
    Scalar key = getSortKey(x[i.first(i.size() - 1).inserting(axis, i.back())]);
    return descends ? ~key : key;
  });
  Tensors found = te.sort(keys, count, ranks);
  shape[axis] = count;
  auto inRow = [&](const Indices &i) { return i.drop(axis).then({i[axis]}); };
  Tensor positions = found[1];
  if (axis != x.rank() - 1)
    positions =
        te.compute(shape, [&](const Indices &i) { return found[1][inRow(i)]; });

  // Gathering from a long row would miss the cache for each value.
  constexpr int64_t kMostGathered = 1 << 14;
  Tensor values = te.compute(shape, [&](const Indices &i) {
    auto gather = [&] {
      return x[i.with(axis, te.subscript(found[1][inRow(i)]))];
    };
    if (isFloat(x.dtype) && count.isAtMost(kMostGathered))
      return gather();
    Scalar key = found[0][inRow(i)];
    return fromSortKey(te, descends ? ~key : key, x.dtype, gather);
  });
  return {values, positions};
}

/// The values that come first along a dimension, or all, and their positions.
static FailureOr<Tensors> takeInOrder(Lowering &te, Tensor self, int64_t dim,
                                      bool descends,
                                      const optional<Size> &wanted) {
  Tensor x = atLeastVector(te, self);
  FailureOr<int64_t> axis = te.wrapAxis(dim, x.rank());
  if (failed(axis))
    return failure();
  Size length = x.extent(*axis), count = wanted.value_or(length);
  if (!te.areAtMost({0, count}, {count, length}))
    return te.refuse() << "k is " << show(count) << ", but the size is "
                       << show(length);
  if (self.rank() == 0)
    return Tensors{self, te.fill(Shape(), 0, DType::Int64)};
  return sortAlong(te, x, *axis, descends, count);
}

/// The value of some rank along a dimension, and its position. The dimension
/// needs `least` values. `getRank` takes its size, and how many are not NaN.
static FailureOr<Tensors>
takeByRank(Lowering &te, Tensor self, int64_t dim, bool keepDim,
           const Size &least, function_ref<Scalar(Scalar, Scalar)> getRank) {
  Tensor x = atLeastVector(te, self);
  FailureOr<int64_t> axis = te.wrapAxis(dim, x.rank());
  if (failed(axis))
    return failure();
  Size length = x.extent(*axis);
  if (!te.areAtMost({1, least}, {least, length}))
    return te.refuse() << "a dimension of size " << show(length)
                       << " has no value of rank " << show(least);
  if (self.rank() == 0)
    return Tensors{self, te.fill(Shape(), 0, DType::Int64)};

  Reduction rows(x, Axes::only(*axis));
  Tensor nans = isFloat(x.dtype)
                    ? rows.sum(te,
                               [&](const Indices &i) {
                                 return isNaN(x[i]).to(
                                     length.isAtMost(INT32_MAX) ? DType::Int32
                                                                : DType::Int64);
                               })
                    : te.fill(rows.getResultShape(), 0, DType::Int64);
  Sizes shape = rows.getResultShape();
  shape.push_back(1);
  Tensor ranks = te.compute(shape, [&](const Indices &i) {
    Scalar size = te.size(length);
    return getRank(size, size - nans[i.first(i.size() - 1)].to(DType::Int64));
  });
  Tensors found = sortAlong(te, x, *axis, /*descends=*/false, 1, ranks);
  if (!keepDim)
    for (Tensor &part : found)
      part = te.reshape(te.round(part), rows.getResultShape());
  return found;
}

static FailureOr<Tensors> kthValue(Lowering &te, Tensor self, Size k,
                                   int64_t dim, bool keepDim) {
  return takeByRank(te, self, dim, keepDim, k,
                    [&](Scalar, Scalar) { return te.size(k) - 1; });
}

static FailureOr<Tensors> median(Lowering &te, Tensor self, int64_t dim,
                                 bool keepDim) {
  return takeByRank(te, self, dim, keepDim, 1, [](Scalar size, Scalar numbers) {
    // NaN sorts last, and the first one is the result.
    return select(numbers < size, numbers, (size - 1) >> 1);
  });
}

static FailureOr<Tensors> nanMedian(Lowering &te, Tensor self, int64_t dim,
                                    bool keepDim) {
  return takeByRank(te, self, dim, keepDim, 1, [](Scalar size, Scalar numbers) {
    return (select(numbers == 0, size, numbers) - 1) >> 1;
  });
}

static FailureOr<Tensors> sort(Lowering &te, Tensor self, int64_t dim,
                               bool descends) {
  return takeInOrder(te, self, dim, descends, std::nullopt);
}

static FailureOr<Tensors> topK(Lowering &te, Tensor self, Size k, int64_t dim,
                               bool takesLargest, NoEffect /*mustBeSorted*/) {
  return takeInOrder(te, self, dim, takesLargest, k);
}

static FailureOr<Tensor> searchSorted(Lowering &te, Tensor sorted,
                                      const Operand &values, bool givesInt32,
                                      bool right, optional<StringRef> side,
                                      optional<Tensor> sorter) {
  if (side && *side != "right" && (*side != "left" || right))
    return te.refuse() << "side must be 'right', or 'left' without right=True";
  right |= side == "right";
  int64_t axis = sorted.rank() - 1;
  Sizes sizes = values.extents();
  Axes searched = Axes::from(std::max<int64_t>(axis, 0));
  if (axis < 0 || (axis > 0 && (std::ssize(sizes) != sorted.rank() ||
                                !te.agree(searched.drop(sorted.extents()),
                                          searched.drop(sizes)))))
    return te.refuse() << "shape " << show(sorted.shape())
                       << " cannot be searched for values of shape "
                       << show(values.shape());
  Size size = sorted.extent(axis);
  if (failed(
          te.requireType("sorter", sorter, sorted.extents(), DType::Int64)) ||
      (sorter && failed(checkIndices(te, *sorter, size, Negative::IsError))))
    return failure();

  DType dtype = promote({sorted, values});
  return te.compute(sizes, [&](const Indices &i) {
    Scalar value = values.read(te, i, dtype);
    Scalar low = te.constant(0, DType::Int64);
    Scalar high = te.size(size);
    // Halving as PyTorch does gives its result even with NaN, or no order.
    for (int64_t left = size.getBounds().max; left > 0; left /= 2) {
      Scalar middle = (low + high) >> 1;
      auto at = [&](Scalar position) {
        return i.first(axis).then(
            {clampIndex(te, position, size, Negative::IsError)});
      };
      Scalar found = sorted[at(sorter ? (*sorter)[at(middle)] : middle)];
      Scalar isAfter =
          right ? found.to(dtype) > value : found.to(dtype) >= value;
      low = select(~isAfter & (low < high), middle + 1, low);
      high = select(isAfter, middle, high);
    }
    return low.to(givesInt32 ? DType::Int32 : DType::Int64);
  });
}

void addSorting(Lowerings &table) {
  table.add("aten.sort", sort);
  table.add("aten.sort.stable",
            [](Lowering &te, Tensor self, NoEffect /*mustBeStable*/,
               int64_t dim,
               bool descends) { return sort(te, self, dim, descends); });
  table.add("aten.topk", topK);
  table.add("aten.kthvalue", kthValue);
  table.add("aten.median.dim", median);
  table.add("aten.nanmedian.dim", nanMedian);
  table.add({"aten.searchsorted.Tensor", "aten.searchsorted.Scalar"},
            searchSorted);
}

} // namespace ingle::lowering

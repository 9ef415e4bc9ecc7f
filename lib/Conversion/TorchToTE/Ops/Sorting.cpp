//===- Sorting.cpp - Putting in order, and searching what is --------------===//

#include "Families.h"
#include "Indexing.h"

namespace ingle::lowering {

/// An integer that sorts as `x` does in PyTorch: the two zeros are equal, and
/// NaN is greatest.
static Scalar getSortKey(Scalar x) {
  bool isWide = getBitWidth(x.dtype) == 64;
  DType dtype = isWide ? DType::Int64 : DType::Int32;
  if (!isFloat(x.dtype))
    return x.to(dtype);
  Scalar bits = reinterpret(abs(isWide ? x : x.to(DType::Float32)), dtype);
  return select(isNaN(x), Number::highest(dtype), select(x < 0, -bits, bits));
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

  Sizes rows = Axes::only(*axis).drop(x.extents()), shape = x.extents();
  // Whatever the check has found, the sort reads no further than a row's end.
  rows.push_back(count.isAtMost(length)
                     ? length
                     : te.extent(maximum(te.size(length), te.size(count))));
  Tensor keys = te.compute(rows, [&](const Indices &i) {
    Scalar key =
        getSortKey(x[i.first(i.size() - 1).inserting(*axis, i.back())]);
    return descends ? ~key : key;
  });
  Tensor found = te.findSmallest(keys, count);
  shape[*axis] = count;
  Tensor positions = te.compute(shape, [&](const Indices &i) {
    return found[i.drop(*axis).then({i[*axis]})];
  });
  Tensor values = te.compute(shape, [&](const Indices &i) {
    return x[i.with(*axis, te.subscript(positions[i]))];
  });
  return Tensors{values, positions};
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
  table.add({"aten.searchsorted.Tensor", "aten.searchsorted.Scalar"},
            searchSorted);
}

} // namespace ingle::lowering

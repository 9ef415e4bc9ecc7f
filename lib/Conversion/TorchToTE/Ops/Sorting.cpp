//===- Sorting.cpp - Putting in order, and searching what is --------------===//

#include "Arguments.h"
#include "Indexing.h"

namespace ingle::lowering {

static FailureOr<Tensor> searchSorted(Lowering &te, Tensor sorted,
                                      const Operand &values, bool givesInt32,
                                      bool right, optional<StringRef> side,
                                      optional<Tensor> sorter) {
  if (side && *side != "right" && (*side != "left" || right))
    return te.refuse() << "side must be 'right', or 'left' without right=True";
  right |= side == "right";
  int64_t axis = sorted.rank() - 1;
  Sizes sizes = values.extents();
  auto isSame = [&](const Size &a, const Size &b) {
    return te.unify(a, b).has_value();
  };
  if (axis < 0 ||
      (axis > 0 &&
       !llvm::equal(llvm::drop_end(sorted.extents()),
                    ArrayRef(sizes).drop_back(!sizes.empty()), isSame)))
    return te.refuse() << "shape " << show(sorted.shape())
                       << " cannot be searched for values of shape "
                       << show(values.shape());
  int64_t size = sorted.size(axis);
  if (failed(te.requireType("sorter", sorter, sorted.shape(), DType::Int64)) ||
      (sorter && failed(checkIndices(te, *sorter, size, Negative::IsError))))
    return failure();

  DType dtype = promote({sorted, values});
  return te.compute(sizes, [&](const Indices &i) {
    Scalar value = values.read(te, i, dtype);
    Scalar low = te.constant(0, DType::Int64);
    Scalar high = te.constant(size, DType::Int64);
    // Halving as PyTorch does gives its result even with NaN, or no order.
    for (int64_t left = size; left > 0; left /= 2) {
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
  table.add({"aten.searchsorted.Tensor", "aten.searchsorted.Scalar"},
            searchSorted);
}

} // namespace ingle::lowering

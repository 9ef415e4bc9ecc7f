//===- Strides.cpp - Views whose axes cross or overlap the tensor's -------===//

#include "Families.h"

namespace ingle::lowering {

static FailureOr<Tensor> diagonal(Lowering &te, Tensor self, int64_t offset,
                                  Axis row, Axis column) {
  if (row == column)
    return te.refuse() << "it needs two different dimensions";
  offset = std::clamp(offset, -kMaxElements, kMaxElements);
  int64_t firstRow = std::max<int64_t>(-offset, 0);
  int64_t firstColumn = std::max<int64_t>(offset, 0);
  Scalar length = minimum(te.size(self.extent(row)) - firstRow,
                          te.size(self.extent(column)) - firstColumn);
  Sizes sizes = Axes::only(row).insert(column).drop(self.extents());
  sizes.push_back(te.extent(maximum(length, 0)));
  return te.compute(sizes, [&](const Indices &i) {
    return self[i.first(i.size() - 1)
                    .inserting(std::min<int64_t>(row, column), 0)
                    .inserting(std::max<int64_t>(row, column), 0)
                    .with(row, i.back() + firstRow)
                    .with(column, i.back() + firstColumn)];
  });
}

static FailureOr<Tensor> unfold(Lowering &te, Tensor self, int64_t dim,
                                int64_t size, int64_t step) {
  FailureOr<int64_t> axis = te.wrapAxis(dim, std::max<int64_t>(self.rank(), 1));
  if (failed(axis))
    return failure();
  Scalar room = te.size(self.rank() == 0 ? Size(1) : self.extent(*axis)) - size;
  if (size < 0 || step < 1 || room.getConstant().value_or(0).toInt() < 0)
    return te.refuse() << "shape " << show(self.shape())
                       << " has no windows of size " << size << " and step "
                       << step << " in dimension " << dim;
  if (self.rank() == 0)
    return te.compute({size}, [&](const Indices &) { return self[{}]; });
  te.check(room >= 0, "a window is larger than its dimension");
  step = std::min(step, kMaxElements);
  Sizes sizes = self.extents();
  sizes[*axis] = te.extent(maximum(room, 0) / step + 1);
  sizes.push_back({size});
  return te.compute(sizes, [&](const Indices &i) {
    return self[i.first(self.rank()).with(*axis, i[*axis] * step + i.back())];
  });
}

void addStrides(Lowerings &table) {
  table.add("aten.diagonal", diagonal);
  table.add("aten.unfold", unfold);
}

} // namespace ingle::lowering

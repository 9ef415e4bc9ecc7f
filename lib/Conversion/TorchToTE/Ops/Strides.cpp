//===- Strides.cpp - Views whose axes cross or overlap the tensor's -------===//

#include "Call.h"
#include "Families.h"

namespace ingle::lowering {

namespace {
/// A diagonal of two axes, which gives way to a new last axis.
struct Diagonal {
  static FailureOr<Diagonal> get(Lowering &te, Tensor self, int64_t offset,
                                 int64_t row, int64_t column);

  /// Where the tensor has the diagonal's element `i`.
  Indices locate(const Indices &i) const {
    return i.first(i.size() - 1)
        .inserting(std::min(row, column), 0)
        .inserting(std::max(row, column), 0)
        .with(row, i.back() + firstRow)
        .with(column, i.back() + firstColumn);
  }

  Sizes shape;
  int64_t row, column, firstRow, firstColumn;
};
} // namespace

FailureOr<Diagonal> Diagonal::get(Lowering &te, Tensor self, int64_t offset,
                                  int64_t row, int64_t column) {
  if (row == column)
    return te.refuse() << "it needs two different dimensions";
  offset = std::clamp(offset, -kMaxElements, kMaxElements);
  int64_t firstRow = std::max<int64_t>(-offset, 0);
  int64_t firstColumn = std::max<int64_t>(offset, 0);
  Scalar length = minimum(te.size(self.extent(row)) - firstRow,
                          te.size(self.extent(column)) - firstColumn);
  Sizes shape = Axes::only(row).insert(column).drop(self.extents());
  shape.push_back(te.extent(maximum(length, 0)));
  return Diagonal{shape, row, column, firstRow, firstColumn};
}

static FailureOr<Tensor> diagonal(Lowering &te, Tensor self, int64_t offset,
                                  Axis row, Axis column) {
  FailureOr<Diagonal> part = Diagonal::get(te, self, offset, row, column);
  if (failed(part))
    return failure();
  return te.compute(part->shape,
                    [&](const Indices &i) { return self[part->locate(i)]; });
}

static FailureOr<Tensor> diagonalScatter(Lowering &te, Tensor self,
                                         Tensor source, int64_t offset,
                                         Axis row, Axis column) {
  FailureOr<Diagonal> part = Diagonal::get(te, self, offset, row, column);
  if (failed(part) ||
      failed(te.requireType("source", source, part->shape, source.dtype)))
    return failure();
  return te.scatter(self, part->shape, [&](const Indices &i) {
    return Put{part->locate(i), source[i]};
  });
}

static FailureOr<Tensor> embedDiagonal(Lowering &te, Tensor self,
                                       int64_t offset, int64_t dim1,
                                       int64_t dim2) {
  if (failed(requireRank(te, self, 1)))
    return failure();
  FailureOr<int64_t> row = te.wrapAxis(dim1, self.rank() + 1);
  FailureOr<int64_t> column =
      failed(row) ? row : te.wrapAxis(dim2, self.rank() + 1);
  if (failed(column))
    return failure();
  if (*row == *column)
    return te.refuse() << "it needs two different dimensions";
  Sizes shape = self.extents();
  Size side = shape.pop_back_val() +
              std::abs(std::clamp(offset, -kMaxElements, kMaxElements));
  for (int64_t axis : {std::min(*row, *column), std::max(*row, *column)})
    shape.insert(shape.begin() + axis, side);
  return diagonalScatter(te, te.round(te.fill(shape, 0, self.dtype)), self,
                         offset, {*row}, {*column});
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
  table.add("aten.diagonal_scatter", diagonalScatter);
  table.add("aten.diag_embed", embedDiagonal);
  table.add("aten.unfold", unfold);
}

} // namespace ingle::lowering

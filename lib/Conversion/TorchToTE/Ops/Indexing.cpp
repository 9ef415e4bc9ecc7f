//===- Indexing.cpp - Reads at positions that a tensor gives --------------===//
//
// A read clamps its index, so it stays in bounds wherever later passes move it.
// A separate check turns a bad index into an error.
//
//===----------------------------------------------------------------------===//

#include "Indexing.h"

#include "Arguments.h"

namespace ingle::lowering {

LogicalResult checkIndices(Lowering &te, Tensor indices, int64_t size,
                           Negative negative) {
  if (indices.dtype != DType::Int64 && indices.dtype != DType::Int32)
    return te.refuse() << "indices must be int64 or int32, not "
                       << show(indices.dtype);
  if (indices.count() == 0)
    return success();
  if (size == 0)
    return te.refuse() << "it indexes a dimension of size 0";
  auto extreme = [&](ReduceKind kind) {
    Tensor reduced =
        Reduction(indices, Axes::all()).apply(te, kind, [&](const Indices &i) {
          return indices[i];
        });
    return reduced[{}].to(DType::Int64);
  };
  Scalar lowest = extreme(ReduceKind::Min), highest = extreme(ReduceKind::Max);
  Scalar isTooLow = lowest < (negative == Negative::Wraps ? -size : 0);
  te.check(
      ~isTooLow & (highest < size), "index {} is out of range for size {}",
      {select(isTooLow, lowest, highest), te.constant(size, DType::Int64)});
  return success();
}

Index clampIndex(Lowering &te, Scalar index, int64_t size, Negative negative) {
  index = index.to(DType::Int64);
  if (negative == Negative::Wraps)
    index = select(index < 0, index + size, index);
  return te.subscript(minimum(maximum(index, 0), size - 1));
}

/// Replaces an axis of `self` with the axes of `indices`.
static FailureOr<Tensor> lookUp(Lowering &te, Tensor self, int64_t axis,
                                Tensor indices) {
  int64_t size = self.size(axis);
  if (failed(checkIndices(te, indices, size, Negative::IsError)))
    return failure();
  Shape shape = Axes::only(axis).drop(self.shape()), inserted = indices.shape();
  shape.insert(shape.begin() + axis, inserted.begin(), inserted.end());
  return te.compute(shape, [&](const Indices &i) {
    Scalar index = indices[i.slice(axis, indices.rank())];
    Indices from = i.first(axis).then(i.last(self.rank() - axis - 1));
    return self[from.inserting(axis,
                               clampIndex(te, index, size, Negative::IsError))];
  });
}

static FailureOr<Tensor> embedding(Lowering &te, Tensor weight, Tensor indices,
                                   NoEffect /*paddingIndex*/,
                                   NoEffect /*scaleGradient*/,
                                   NoEffect /*sparseGradient*/) {
  if (weight.rank() != 2)
    return te.refuse() << "the weight must have 2 dimensions, not "
                       << weight.rank();
  return lookUp(te, weight, 0, indices);
}

static FailureOr<Tensor> indexSelect(Lowering &te, Tensor self, int64_t dim,
                                     Tensor indices) {
  if (indices.rank() > 1 || (self.rank() == 0 && indices.count() != 1))
    return te.refuse() << "indices of shape " << show(indices.shape())
                       << " cannot select from " << show(self.shape());
  Tensor x = atLeastVector(te, self);
  FailureOr<int64_t> axis = te.wrapAxis(dim, x.rank());
  if (failed(axis))
    return failure();
  return lookUp(
      te, x, *axis,
      te.reshape(indices, self.rank() == 0 ? Shape() : Shape{indices.count()}));
}

static FailureOr<Tensor> gather(Lowering &te, Tensor self, int64_t dim,
                                Tensor indices, NoEffect /*sparseGradient*/) {
  Tensor x = atLeastVector(te, self);
  FailureOr<int64_t> axis = te.wrapAxis(dim, x.rank());
  if (failed(axis))
    return failure();
  if (indices.count() == 0)
    return te.fill(indices.shape(), 0, self.dtype);
  Axes indexed = Axes::only(*axis);
  if (std::max<int64_t>(indices.rank(), 1) != x.rank() ||
      !llvm::equal(indexed.drop(indices.shape()), indexed.drop(x.shape()),
                   std::less_equal()))
    return te.refuse() << "indices of shape " << show(indices.shape())
                       << " cannot gather from " << show(self.shape());
  int64_t size = x.size(*axis);
  if (failed(checkIndices(te, indices, size, Negative::IsError)))
    return failure();
  return te.compute(indices.shape(), [&](const Indices &i) {
    Index index = clampIndex(te, indices[i], size, Negative::IsError);
    return x[i.drop(*axis).inserting(*axis, index)];
  });
}

FailureOr<Selection> Selection::get(Lowering &te, Tensor self,
                                    ArrayRef<optional<Tensor>> indices) {
  if (std::ssize(indices) > self.rank())
    return te.refuse() << "there are " << indices.size() << " indices for "
                       << self.rank() << " dimensions";
  Axes indexed;
  Shape axes;
  SmallVector<Shape> shapes;
  for (auto [axis, tensor] : llvm::enumerate(indices)) {
    if (!tensor)
      continue;
    if (isUnsigned(tensor->dtype))
      return te.refuse("to keep a fixed shape, mask with "
                       "torch.where(cond, x, 0)")
             << "with a mask, its size depends on tensor values";
    indexed.insert(axis);
    axes.push_back(axis);
    shapes.push_back(tensor->shape());
  }
  if (axes.empty())
    return Selection{self, indices, self.shape()};
  FailureOr<Shape> common = te.broadcast(shapes);
  if (failed(common))
    return failure();

  // The new axes take the place of adjacent indexed ones, or else come first.
  bool areAdjacent = axes.back() - axes.front() + 1 == std::ssize(axes);
  size_t place = areAdjacent ? axes.front() : 0;
  Shape shape = indexed.drop(self.shape());
  shape.insert(shape.begin() + place, common->begin(), common->end());
  for (int64_t axis : axes)
    if (countElements(*common) != 0 &&
        failed(
            checkIndices(te, *indices[axis], self.size(axis), Negative::Wraps)))
      return failure();
  return Selection{self, indices, shape, place, common->size()};
}

Indices Selection::locate(Lowering &te, const Indices &i) const {
  Indices at = i.slice(place, rank);
  Indices from = i.first(place).then(i.last(i.size() - place - rank));
  for (auto [axis, tensor] : llvm::enumerate(indices))
    if (tensor)
      from = from.inserting(axis, clampIndex(te, tensor->broadcast(at),
                                             self.size(axis), Negative::Wraps));
  return from;
}

static FailureOr<Tensor> index(Lowering &te, Tensor self,
                               const SmallVector<optional<Tensor>> &indices) {
  FailureOr<Selection> part = Selection::get(te, self, indices);
  if (failed(part))
    return failure();
  if (countElements(part->shape) == 0)
    return te.fill(part->shape, 0, self.dtype);
  return te.compute(
      part->shape, [&](const Indices &i) { return self[part->locate(te, i)]; });
}

static FailureOr<Tensor> oneHot(Lowering &te, Tensor self, int64_t classes) {
  if (classes < 0)
    return te.refuse("give num_classes") << "its size depends on tensor values";
  if (failed(checkIndices(te, self, classes, Negative::IsError)))
    return failure();
  Shape shape = self.shape();
  shape.push_back(classes);
  return te.compute(shape, [&](const Indices &i) {
    Scalar label = self[i.first(self.rank())].to(DType::Int64);
    return (label == te.position(i.back())).to(DType::Int64);
  });
}

void addIndexing(Lowerings &table) {
  table.add("aten.embedding", embedding);
  table.add("aten.index_select", indexSelect);
  table.add("aten.gather", gather);
  table.add("aten.index.Tensor", index);
  table.add("aten.one_hot", oneHot);
}

} // namespace ingle::lowering

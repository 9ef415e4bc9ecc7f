//===- Indexing.cpp - Reads at positions that a tensor gives --------------===//
//
// A read clamps its index, so it stays in bounds wherever later passes move it.
// A separate check turns a bad index into an error.
//
//===----------------------------------------------------------------------===//

#include "Indexing.h"

#include "Families.h"
#include "ingle/Dialect/TE/Analysis/Accesses.h"

namespace ingle::lowering {

/// Whether `tensor` is known to be the same all along an axis. It looks through
/// `depth` computes.
static bool isBroadcast(mlir::Value tensor, size_t axis, int depth = 4) {
  auto compute = tensor.getDefiningOp<te::ComputeOp>();
  if (!compute || depth == 0)
    return false;
  mlir::Value index = compute.getIndices()[axis];
  return llvm::all_of(index.getUsers(), [&](mlir::Operation *user) {
    auto load = mlir::dyn_cast<te::LoadOp>(user);
    if (!load || load.getPad())
      return false;
    for (auto [from, subscript] : llvm::enumerate(te::getSubscripts(load)))
      if (subscript.uses(index) &&
          !isBroadcast(load.getTensor(), from, depth - 1))
        return false;
    return true;
  });
}

LogicalResult checkIndices(Lowering &te, Tensor indices, const Size &size,
                           Negative negative) {
  if (indices.dtype != DType::Int64 && indices.dtype != DType::Int32)
    return te.refuse() << "indices must be int64 or int32, not "
                       << show(indices.dtype);
  if (indices.count() == 0)
    return success();
  if (size == 0 && !indices.isDynamic())
    return te.refuse() << "it indexes a dimension of size 0";
  Sizes range = indices.extents();
  for (auto [axis, extent] : llvm::enumerate(range))
    if (Size(1).isAtMost(extent) && isBroadcast(indices.value, axis))
      extent = 1;

  // Without a sign, an index that is too low is further from the lowest than
  // any good one, so one maximum finds both kinds. `bias` drops the sign.
  Scalar lowest = te.size(negative == Negative::Wraps ? size * -1 : 0);
  Number bias = Number::lowest(DType::Int64);
  auto getDistance = [&](Scalar index) {
    return (index.to(DType::Int64) - lowest) ^ bias;
  };
  Scalar furthest = te.compute(Sizes(), [&](const Indices &) {
    auto term = [&](const Indices &i) { return getDistance(indices[i]); };
    return range.empty() ? term({}) : te.reduce(ReduceKind::Max, range, term);
  })[{}];
  Scalar count = te.size(size);
  te.check((furthest < getDistance(count)) | (te.size(getProduct(range)) == 0),
           "index {} is out of range for size {}",
           {(furthest ^ bias) + lowest, count});
  return success();
}

Index clampIndex(Lowering &te, Scalar index, const Size &size,
                 Negative negative) {
  index = index.to(DType::Int64);
  if (negative == Negative::Wraps)
    index = select(index < 0, index + te.size(size), index);
  return te.subscript(minimum(maximum(index, 0), te.size(size - 1)), size);
}

/// Replaces an axis of `self` with the axes of `indices`.
static FailureOr<Tensor> lookUp(Lowering &te, Tensor self, int64_t axis,
                                Tensor indices) {
  Size size = self.extent(axis);
  if (failed(checkIndices(te, indices, size, Negative::IsError)))
    return failure();
  Sizes shape = Axes::only(axis).drop(self.extents()),
        inserted = indices.extents();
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
  if (indices.rank() > 1 ||
      (self.rank() == 0 && !te.unify(getProduct(indices.extents()), 1)))
    return te.refuse() << "indices of shape " << show(indices.shape())
                       << " cannot select from " << show(self.shape());
  Tensor x = atLeastVector(te, self);
  FailureOr<int64_t> axis = te.wrapAxis(dim, x.rank());
  if (failed(axis))
    return failure();
  return lookUp(
      te, x, *axis,
      te.reshape(indices, self.rank() == 0
                              ? Sizes()
                              : Sizes{getProduct(indices.extents())}));
}

static FailureOr<Tensor> gather(Lowering &te, Tensor self, int64_t dim,
                                Tensor indices, NoEffect /*sparseGradient*/) {
  Tensor x = atLeastVector(te, self);
  FailureOr<int64_t> axis = te.wrapAxis(dim, x.rank());
  if (failed(axis))
    return failure();
  if (indices.count() == 0)
    return te.fill(indices.extents(), 0, self.dtype);
  Axes indexed = Axes::only(*axis);
  if (std::max<int64_t>(indices.rank(), 1) != x.rank() ||
      !te.areAtMost(indexed.drop(indices.extents()), indexed.drop(x.extents())))
    return te.refuse() << "indices of shape " << show(indices.shape())
                       << " cannot gather from " << show(self.shape());
  Size size = x.extent(*axis);
  if (failed(checkIndices(te, indices, size, Negative::IsError)))
    return failure();
  return te.compute(indices.extents(), [&](const Indices &i) {
    Index index = clampIndex(te, indices[i], size, Negative::IsError);
    return x[i.drop(*axis).inserting(*axis, index)];
  });
}

/// For each axis of `x`, where its elements that are not zero lie, in order.
static Tensors findNonzero(Lowering &te, Tensor x) {
  Sizes shape = x.extents();
  Size total = getProduct(shape);
  Tensor flat = te.reshape(te.convert(x, DType::Bool), {total});
  DType dtype = total.isAtMost(INT32_MAX) ? DType::Int32 : DType::Int64;
  Tensor seen = te.scan(
      {total}, 0, te.constant(0, dtype),
      [&](const Indices &i) { return flat[i].to(dtype); }, operator+,
      Order::Any);
  Size count = te.extent(seen.loadOr({total - 1}, 0).to(DType::Int64), total);

  // The zeros go to spare places at the end. Each run of them has a cache line
  // of its own, so that threads do not contend for one.
  constexpr int64_t kRun = 4096, kSpacing = 16;
  Size spare = te.floorDiv(total, kRun) * kSpacing + 1;
  Tensor places = te.scatter(
      te.fill({count + spare}, 0, dtype), {total},
      [&](const Indices &i) {
        Scalar unused = te.size(count) + te.position(i[0] / kRun * kSpacing);
        // A select would become a branch, which no predictor can follow.
        Scalar place = unused + flat[i].to(DType::Int64) *
                                    (seen[i].to(DType::Int64) - 1 - unused);
        return Put{{te.subscript(place)}, te.position(i[0])};
      },
      nullptr, Order::Any);
  Tensors positions;
  for (int64_t axis = 0; axis < x.rank(); ++axis)
    positions.push_back(te.compute({count}, [&](const Indices &i) {
      return te.position(
          delinearize(te.subscript(places.loadInBounds(i)), shape)[axis]);
    }));
  return positions;
}

static Tensor nonzero(Lowering &te, Tensor self) {
  Tensors positions = findNonzero(te, atLeastVector(te, self));
  return te.compute({positions[0].extent(0), self.rank()},
                    [&](const Indices &i) {
                      Scalar position = positions[0][{i[0]}];
                      for (int64_t axis = 1; axis < self.rank(); ++axis)
                        position = select(te.position(i[1]) == axis,
                                          positions[axis][{i[0]}], position);
                      return position;
                    });
}

/// Replaces each mask by an index for each axis that it covers.
static FailureOr<SmallVector<optional<Tensor>>>
expandMasks(Lowering &te, Tensor self, ArrayRef<optional<Tensor>> given) {
  SmallVector<optional<Tensor>> indices;
  for (const optional<Tensor> &mask : given) {
    if (!mask || !isUnsigned(mask->dtype)) {
      indices.push_back(mask);
      continue;
    }
    if (mask->rank() == 0)
      return te.refuse("use torch.where or torch.cond")
             << "its mask has no dimensions";
    if (failed(requireMaskFits(te, *mask, self, std::ssize(indices))))
      return failure();
    llvm::append_range(indices, findNonzero(te, *mask));
  }
  return indices;
}

LogicalResult requireMaskFits(Lowering &te, Tensor mask, Tensor self,
                              int64_t axis) {
  Sizes shape = self.extents();
  if (axis + mask.rank() > self.rank() ||
      !te.agree(Sizes(ArrayRef(shape).slice(axis, mask.rank())),
                mask.extents()))
    return te.refuse() << "a mask of shape " << show(mask.shape())
                       << " does not fit " << show(shape) << " at dimension "
                       << axis;
  return success();
}

FailureOr<Selection> Selection::get(Lowering &te, Tensor self,
                                    ArrayRef<optional<Tensor>> given) {
  auto indices = expandMasks(te, self, given);
  if (failed(indices))
    return failure();
  if (std::ssize(*indices) > self.rank())
    return te.refuse() << "there are " << indices->size() << " indices for "
                       << self.rank() << " dimensions";
  Axes indexed;
  Shape axes;
  SmallVector<Sizes> shapes;
  for (auto [axis, tensor] : llvm::enumerate(*indices)) {
    if (!tensor)
      continue;
    indexed.insert(axis);
    axes.push_back(axis);
    shapes.push_back(tensor->extents());
  }
  if (axes.empty())
    return Selection{self, *indices, self.extents()};
  FailureOr<Sizes> common = te.broadcast(shapes);
  if (failed(common))
    return failure();

  // The new axes take the place of adjacent indexed ones, or else come first.
  bool areAdjacent = axes.back() - axes.front() + 1 == std::ssize(axes);
  size_t place = areAdjacent ? axes.front() : 0;
  Sizes shape = indexed.drop(self.extents());
  shape.insert(shape.begin() + place, common->begin(), common->end());
  // What a mask gives is in range.
  for (int64_t axis : axes)
    if (getProduct(*common) != 0 &&
        llvm::any_of(given,
                     [&](const optional<Tensor> &own) {
                       return own && !isUnsigned(own->dtype) &&
                              own->value == (*indices)[axis]->value;
                     }) &&
        failed(checkIndices(te, *(*indices)[axis], self.extent(axis),
                            Negative::Wraps)))
      return failure();
  return Selection{self, *indices, shape, place, common->size()};
}

Indices Selection::locate(Lowering &te, const Indices &i) const {
  Indices at = i.slice(place, rank);
  Indices from = i.first(place).then(i.last(i.size() - place - rank));
  for (auto [axis, tensor] : llvm::enumerate(indices))
    if (tensor)
      from =
          from.inserting(axis, clampIndex(te, tensor->broadcast(at),
                                          self.extent(axis), Negative::Wraps));
  return from;
}

static FailureOr<Tensor> index(Lowering &te, Tensor self,
                               SmallVector<optional<Tensor>> indices) {
  // A flat mask spares splitting each position up, only to join it again.
  if (optional<Tensor> mask = indices.size() == 1 ? indices[0] : std::nullopt;
      mask && isUnsigned(mask->dtype) && mask->rank() > 1) {
    Axes after = Axes::from(mask->rank());
    if (after.drop(self.extents()) == mask->extents()) {
      Sizes shape = after.take(self.extents());
      shape.insert(shape.begin(), getProduct(mask->extents()));
      self = te.reshape(self, shape);
      indices[0] = te.reshape(*mask, {shape[0]});
    }
  }
  FailureOr<Selection> part = Selection::get(te, self, indices);
  if (failed(part))
    return failure();
  if (getProduct(part->shape) == 0)
    return te.fill(part->shape, 0, self.dtype);
  return te.compute(
      part->shape, [&](const Indices &i) { return self[part->locate(te, i)]; });
}

static FailureOr<Tensor> maskedSelect(Lowering &te, Tensor self, Tensor mask) {
  FailureOr<Sizes> shape = te.broadcast({self.extents(), mask.extents(), {1}});
  if (failed(shape) || failed(te.requireDType(mask, DType::Bool)))
    return failure();
  auto stretch = [&](Tensor x) {
    return te.compute(*shape, [&](const Indices &i) { return x.broadcast(i); });
  };
  return index(te, stretch(self), {stretch(mask)});
}

static FailureOr<Tensor> oneHot(Lowering &te, Tensor self, Size classes) {
  if (classes == -1) {
    Tensor highest = Reduction(self, Axes::all())
                         .apply(te, ReduceKind::Max, [&](const Indices &i) {
                           return self[i].to(DType::Int64);
                         });
    classes = te.toSize(highest[{}] + 1, "there cannot be {} classes");
  }
  if (failed(checkIndices(te, self, classes, Negative::IsError)))
    return failure();
  Sizes shape = self.extents();
  shape.push_back(classes);
  return te.compute(shape, [&](const Indices &i) {
    Scalar label = self[i.first(self.rank())].to(DType::Int64);
    return (label == te.position(i.back())).to(DType::Int64);
  });
}

void addIndexing(Lowerings &table) {
  table.add("aten.nonzero", nonzero);
  table.add("aten.masked_select", maskedSelect);
  table.add("aten.embedding", embedding);
  table.add("aten.index_select", indexSelect);
  table.add("aten.gather", gather);
  table.add("aten.index.Tensor", index);
  table.add("aten.one_hot", oneHot);
}

} // namespace ingle::lowering

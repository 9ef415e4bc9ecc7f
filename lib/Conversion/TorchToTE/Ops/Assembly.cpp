//===- Assembly.cpp - Tensors put together from parts ---------------------===//

#include "Arguments.h"

namespace ingle::lowering {

//===----------------------------------------------------------------------===//
// Joining
//===----------------------------------------------------------------------===//

static Tensor join(Lowering &te, ArrayRef<Tensor> parts, int64_t axis,
                   DType dtype) {
  if (parts.size() == 1)
    return te.convert(parts.front(), dtype);
  // Each element looks at every part, so many parts are joined in stages.
  constexpr size_t kMaxParts = 8;
  if (parts.size() > kMaxParts) {
    size_t groupSize = llvm::divideCeil(parts.size(), kMaxParts);
    Tensors groups;
    for (size_t first = 0; first < parts.size(); first += groupSize)
      groups.push_back(
          join(te, parts.drop_front(first).take_front(groupSize), axis, dtype));
    return join(te, groups, axis, dtype);
  }

  Sizes shape = parts.front().extents();
  Scalars starts;
  for (Tensor part : parts.drop_front()) {
    starts.push_back(te.size(shape[axis]));
    shape[axis] = te.extent(starts.back() + te.size(part.extent(axis)));
  }
  return te.compute(shape, [&](const Indices &i) {
    Scalar position = te.position(i[axis]);
    Scalar element = parts.front().loadOr(i, 0).to(dtype);
    for (auto [part, start] : llvm::zip_equal(parts.drop_front(), starts)) {
      Scalar own =
          part.loadOr(i.with(axis, i[axis] - te.subscript(start)), 0).to(dtype);
      optional<Number> fixed = start.getConstant();
      element =
          select(fixed ? position < *fixed : position < start, element, own);
    }
    return element;
  });
}

static FailureOr<Tensor> cat(Lowering &te, const Tensors &tensors,
                             int64_t dim) {
  if (tensors.empty())
    return te.refuse() << "it needs at least one tensor";
  DType dtype = DType::Bool;
  Tensors parts;
  for (Tensor tensor : tensors) {
    dtype = promote(dtype, tensor.dtype);
    // PyTorch skips a tensor of shape [0], whatever the others' rank.
    if (tensor.shape() != Shape{0})
      parts.push_back(tensor);
  }
  if (parts.empty())
    return te.fill({0}, 0, dtype);

  FailureOr<int64_t> axis = te.wrapAxis(dim, parts[0].rank());
  if (failed(axis))
    return failure();
  Axes joined = Axes::only(*axis);
  Sizes others = joined.drop(parts[0].extents());
  auto agree = [&](Extent a, Extent b) { return te.unify(a, b).has_value(); };
  for (Tensor part : llvm::drop_begin(parts))
    if (part.rank() != parts[0].rank() ||
        !llvm::equal(others, joined.drop(part.extents()), agree))
      return te.refuse() << "shapes " << show(parts[0].shape()) << " and "
                         << show(part.shape())
                         << " cannot be joined along dimension " << *axis;
  return join(te, parts, *axis, dtype);
}

static FailureOr<Tensor> stack(Lowering &te, Tensors tensors, int64_t dim) {
  for (Tensor &tensor : tensors) {
    FailureOr<int64_t> axis = te.wrapAxis(dim, tensor.rank() + 1);
    if (failed(axis))
      return failure();
    tensor = te.unsqueeze(tensor, *axis);
  }
  return cat(te, tensors, dim);
}

static FailureOr<Tensor> diff(Lowering &te, Tensor self, int64_t order,
                              Axis dim, optional<Tensor> prepend,
                              optional<Tensor> append) {
  constexpr int64_t kMaxOrder = 1024;
  if (order < 0 || order > kMaxOrder)
    return te.refuse() << "n must be from 0 to " << kMaxOrder;
  if (order == 0)
    return self;
  Tensors parts;
  for (optional<Tensor> part : {prepend, optional(self), append})
    if (part)
      parts.push_back(*part);
  FailureOr<Tensor> joined = cat(te, parts, dim);
  if (failed(joined))
    return failure();
  Tensor x = *joined;
  for (; order > 0 && x.size(dim) > 0; --order) {
    Shape shape = x.shape();
    --shape[dim];
    x = te.compute(shape, [&](const Indices &i) {
      return x[i.with(dim, i[dim] + 1)] - x[i];
    });
  }
  return x;
}

//===----------------------------------------------------------------------===//
// Padding
//===----------------------------------------------------------------------===//

/// Where a position outside [0, size) reads, if it is at most `size` away.
static Index foldIntoRange(Lowering &te, Index index, int64_t size,
                           StringRef mode) {
  if (mode == "circular")
    return (index + size) % size;
  Scalar position = te.position(index);
  if (mode == "replicate")
    return te.subscript(minimum(maximum(position, 0), size - 1));
  return te.subscript(size - 1 - abs(size - 1 - abs(position)));
}

/// The most that a mode can add to one end of an axis.
static int64_t getMaxPadding(int64_t size, StringRef mode) {
  if (mode == "reflect")
    return size - 1;
  return mode == "circular" || size == 0 ? size : kMaxElements;
}

static FailureOr<Tensor> pad(Lowering &te, Tensor self, const Shape &amounts,
                             StringRef mode, optional<Number> value) {
  bool isConstant = mode == "constant";
  if (!isConstant &&
      !llvm::is_contained({"reflect", "replicate", "circular"}, mode))
    return te.refuse() << "unknown mode '" << mode << "'";
  if (amounts.size() % 2 != 0 || std::ssize(amounts) > 2 * self.rank())
    return te.refuse() << show(amounts)
                       << " is not a pair of amounts for each of the last axes";
  Number filler = value.value_or(0);
  if (!isConstant && !filler.is(0))
    return te.refuse() << "only the constant mode takes a value";
  if (failed(te.requireFit(filler, self.dtype)))
    return failure();

  Shape shape = self.shape(), before(self.rank(), 0);
  for (auto [number, amount] : llvm::enumerate(amounts)) {
    int64_t axis = self.rank() - 1 - number / 2, size = self.size(axis);
    if (amount < (isConstant ? -size : 0) ||
        amount > (isConstant ? kMaxElements : getMaxPadding(size, mode)))
      return te.refuse(amount < 0 ? "crop with a slice instead" : "")
             << "size " << size << " cannot be padded by " << amount
             << " in mode '" << mode << "'";
    shape[axis] += amount;
    if (number % 2 == 0)
      before[axis] = amount;
  }
  return te.compute(shape, [&](const Indices &i) {
    Indices from = i;
    for (int64_t axis = 0; axis < self.rank(); ++axis) {
      from[axis] = i[axis] - before[axis];
      if (!isConstant && shape[axis] != self.size(axis))
        from[axis] = foldIntoRange(te, from[axis], self.size(axis), mode);
    }
    return isConstant ? self.loadOr(from, filler) : self[from];
  });
}

//===----------------------------------------------------------------------===//
// Triangles
//===----------------------------------------------------------------------===//

/// Keeps the elements whose diagonal compares so with the given one.
static auto triangle(Scalar (*keeps)(Term, Term)) {
  return [=](Lowering &te, Tensor self, int64_t diagonal) -> FailureOr<Tensor> {
    if (self.rank() < 2)
      return te.refuse() << "it needs at least 2 dimensions";
    return te.compute(self.shape(), [&](const Indices &i) {
      Scalar own = te.position(i.back() - i[i.size() - 2]);
      return select(keeps(own, diagonal), self[i], 0);
    });
  };
}

void addAssembly(Lowerings &table) {
  table.setShapes(Shapes::Any);
  table.add("aten.cat", cat);
  table.add("aten.stack", stack);

  table.setShapes(Shapes::Static);
  table.add("aten.diff", diff);
  table.add("aten.pad", pad);
  table.add("aten.constant_pad_nd",
            [](Lowering &te, Tensor self, const Shape &amounts, Number value) {
              return pad(te, self, amounts, "constant", value);
            });
  table.add("aten.tril", triangle(operator<=));
  table.add("aten.triu", triangle(operator>=));
}

} // namespace ingle::lowering

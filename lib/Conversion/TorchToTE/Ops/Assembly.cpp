//===- Assembly.cpp - Tensors put together from parts ---------------------===//

#include "Assembly.h"

#include "Families.h"

namespace ingle::lowering {

//===----------------------------------------------------------------------===//
// Joining
//===----------------------------------------------------------------------===//

Tensor join(Lowering &te, ArrayRef<Tensor> parts, int64_t axis, DType dtype) {
  if (parts.size() == 1)
    return te.convert(parts.front(), dtype);
  // The body has a load for every part, so many parts are joined in stages.
  constexpr size_t kMaxParts = 32;
  if (parts.size() > kMaxParts) {
    size_t groupSize = std::max<size_t>(
        llvm::divideCeil(parts.size(), kMaxParts), kMaxParts / 4);
    Tensors groups;
    for (size_t first = 0; first < parts.size(); first += groupSize)
      groups.push_back(
          join(te, parts.drop_front(first).take_front(groupSize), axis, dtype));
    return join(te, groups, axis, dtype);
  }

  Sizes shape = parts.front().extents();
  Sizes starts;
  for (Tensor part : parts.drop_front()) {
    starts.push_back(shape[axis]);
    shape[axis] = shape[axis] + part.extent(axis);
  }
  return te.compute(shape, [&](const Indices &i) {
    Scalar position = te.position(i[axis]);
    Scalar element = parts.front().loadOr(i, 0).to(dtype);
    for (auto [part, start] : llvm::zip_equal(parts.drop_front(), starts)) {
      Scalar own = part.loadOr(i.with(axis, i[axis] - start), 0).to(dtype);
      element = select(position < te.size(start), element, own);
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
  for (Tensor part : llvm::drop_begin(parts))
    if (part.rank() != parts[0].rank() ||
        !te.agree(others, joined.drop(part.extents())))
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
  for (; order > 0 && x.size(dim) != 0; --order) {
    Sizes shape = x.extents();
    shape[dim] = te.extent(maximum(te.size(shape[dim] - 1), 0), shape[dim]);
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
static Index foldIntoRange(Lowering &te, const Index &index, const Size &size,
                           StringRef mode) {
  if (mode == "circular")
    return (index + size) % size;
  Scalar position = te.position(index), last = te.size(size - 1);
  if (mode == "replicate")
    return te.subscript(minimum(maximum(position, 0), last), size);
  return te.subscript(last - abs(last - abs(position)));
}

/// Whether a mode can add `amount` to one end of an axis.
static bool canPad(Lowering &te, const Size &size, const Size &amount,
                   StringRef mode) {
  if (Size(kMaxElements + 1).isAtMost(amount) ||
      !te.isAtMost(mode == "constant" ? size * -1 : -kMaxElements, amount))
    return false;
  if (mode == "constant" || amount == 0)
    return true;
  if (mode == "replicate")
    return te.isAtMost(1, size);
  return te.isAtMost(amount, mode == "reflect" ? size - 1 : size);
}

/// An amount may be negative, which a symbol cannot be.
static Size toAmount(Lowering &te, Scalar amount) {
  if (optional<Size> known = amount.getSize())
    return *known;
  auto toPart = [&](Scalar part) {
    return te.toSize(maximum(part, 0), "a padding of {} is too large");
  };
  return toPart(amount) - toPart(-maximum(amount, -INT64_MAX));
}

static FailureOr<Tensor> pad(Lowering &te, Tensor self,
                             const SmallVector<Integer> &given, StringRef mode,
                             optional<Number> value) {
  Sizes amounts;
  for (Scalar amount : given)
    amounts.push_back(toAmount(te, amount));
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

  // Only this mode does not see what the other end crops.
  if (mode == "circular" && llvm::any_of(amounts, [](const Size &amount) {
        return !Size(0).isAtMost(amount);
      })) {
    SmallVector<Integer> crops;
    for (Size &amount : amounts) {
      crops.push_back({minimum(te.size(amount), 0)});
      amount = te.extent(maximum(te.size(amount), 0));
    }
    FailureOr<Tensor> cropped = pad(te, self, crops, "constant", 0);
    if (failed(cropped))
      return failure();
    self = *cropped;
  }

  Sizes shape = self.extents(), before(self.rank(), 0);
  for (auto [number, amount] : llvm::enumerate(amounts)) {
    int64_t axis = self.rank() - 1 - number / 2;
    Size size = self.extent(axis);
    if (!canPad(te, size, amount, mode) ||
        (!size.isStatic() && !te.isAtMost(0, shape[axis] + amount)))
      return te.refuse() << "size " << show(size) << " cannot be padded by "
                         << show(amount) << " in mode '" << mode << "'";
    shape[axis] = shape[axis] + amount;
    if (number % 2 == 0)
      before[axis] = amount;
  }
  return te.compute(shape, [&](const Indices &i) {
    Indices from = i;
    for (int64_t axis = 0; axis < self.rank(); ++axis) {
      from[axis] = i[axis] - before[axis];
      if (!isConstant &&
          (shape[axis] != self.extent(axis) || before[axis] != 0))
        from[axis] = foldIntoRange(te, from[axis], self.extent(axis), mode);
    }
    return isConstant ? self.loadOr(from, filler) : self[from];
  });
}

//===----------------------------------------------------------------------===//
// Triangles
//===----------------------------------------------------------------------===//

/// Keeps the elements whose diagonal compares so with the given one.
static auto triangle(Scalar (*keeps)(Term, Term)) {
  return [=](Lowering &te, Tensor self, Integer diagonal) -> FailureOr<Tensor> {
    if (self.rank() < 2)
      return te.refuse() << "it needs at least 2 dimensions";
    return te.compute(self.extents(), [&](const Indices &i) {
      Scalar own = te.position(i.back() - i[i.size() - 2]);
      return select(keeps(own, Scalar(diagonal)), self[i], 0);
    });
  };
}

void addAssembly(Lowerings &table) {
  table.add("aten.cat", cat);
  table.add("aten.stack", stack);
  table.add("aten.diff", diff);
  table.add("aten.pad", pad);
  table.add(
      "aten.constant_pad_nd",
      [](Lowering &te, Tensor self, const SmallVector<Integer> &amounts,
         Number value) { return pad(te, self, amounts, "constant", value); });
  table.add("aten.tril", triangle(operator<=));
  table.add("aten.triu", triangle(operator>=));
}

} // namespace ingle::lowering

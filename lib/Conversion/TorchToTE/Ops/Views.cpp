//===- Views.cpp - Ops that only move the elements of one tensor ----------===//

#include "Views.h"

#include "Arithmetic.h"

#include <numeric>

namespace ingle::lowering {

//===----------------------------------------------------------------------===//
// The same elements in the same order
//===----------------------------------------------------------------------===//

/// What is left of `total` elements for an axis, if the others take `known`.
static Size getOpenSize(Lowering &te, const Size &total, const Size &known) {
  if (known.isStatic())
    return known.isAtMost(0) ? -1 : te.floorDiv(total, known.getStatic());
  if (optional<Size> exact = total.divideExactly(known))
    return *exact;
  return te.extent(te.size(total) / te.size(known), total);
}

/// The number of elements. If it is static, it does not wrap.
static Size countAll(const Sizes &shape) {
  Shape fixed = te::getStaticShape(shape);
  return mlir::ShapedType::isStaticShape(fixed) ? countElements(fixed)
                                                : getProduct(shape);
}

static FailureOr<Tensor> view(Lowering &te, Tensor self, const Sizes &sizes) {
  Sizes shape = sizes;
  Size total = countAll(self.extents());
  if (auto *open = llvm::find(shape, -1); open != shape.end()) {
    *open = 1;
    *open = getOpenSize(te, total, countAll(shape));
  }
  if (llvm::any_of(shape, [](const Size &size) { return size.isAtMost(-1); }) ||
      !te.unify(countAll(shape), total))
    return te.refuse() << "shape " << show(self.shape())
                       << " cannot be viewed as " << show(sizes);
  return te.reshape(self, shape);
}

static FailureOr<Tensor> unsqueeze(Lowering &te, Tensor self, int64_t dim) {
  FailureOr<int64_t> axis = te.wrapAxis(dim, self.rank() + 1);
  if (failed(axis))
    return failure();
  return te.unsqueeze(self, *axis);
}

static FailureOr<Tensor> flatten(Lowering &te, Tensor self, int64_t start,
                                 int64_t end) {
  Sizes shape = self.rank() == 0 ? Sizes{1} : self.extents();
  FailureOr<int64_t> first = te.wrapAxis(start, std::ssize(shape));
  FailureOr<int64_t> last =
      failed(first) ? first : te.wrapAxis(end, std::ssize(shape));
  if (failed(last))
    return failure();
  if (*first > *last)
    return te.refuse() << "dimension " << start << " comes after " << end;
  shape[*first] = getProduct(ArrayRef(shape).slice(*first, *last - *first + 1));
  shape.erase(shape.begin() + *first + 1, shape.begin() + *last + 1);
  return te.reshape(self, shape);
}

static FailureOr<Tensor> unflatten(Lowering &te, Tensor self, Axis dim,
                                   const Sizes &sizes) {
  Sizes shape = self.extents();
  shape.insert(shape.erase(shape.begin() + dim), sizes.begin(), sizes.end());
  return view(te, self, shape);
}

static Tensor squeeze(Lowering &te, Tensor self, Axes dims) {
  Sizes shape;
  for (int64_t axis = 0; axis < self.rank(); ++axis) {
    Size size = self.extent(axis);
    if (dims.contains(axis) && size == 1)
      continue;
    if (dims.contains(axis))
      te.check(te.size(size) != 1,
               "a size that varies cannot be squeezed away");
    shape.push_back(size);
  }
  return te.reshape(self, shape);
}

//===----------------------------------------------------------------------===//
// Another order
//===----------------------------------------------------------------------===//

static FailureOr<Tensor> permute(Lowering &te, Tensor self, const Shape &dims) {
  Sizes shape;
  Shape sources;
  for (int64_t dim : dims) {
    FailureOr<int64_t> axis = te.wrapAxis(dim, self.rank());
    if (failed(axis))
      return failure();
    if (llvm::is_contained(sources, *axis))
      break;
    sources.push_back(*axis);
    shape.push_back(self.extent(*axis));
  }
  if (sources.size() != dims.size() || std::ssize(dims) != self.rank())
    return te.refuse() << show(dims) << " is not an order of " << self.rank()
                       << " dimensions";
  return te.compute(shape, [&](const Indices &i) {
    Indices from = i;
    for (auto [source, index] : llvm::zip_equal(sources, i))
      from[source] = index;
    return self[from];
  });
}

static FailureOr<Tensor> transpose(Lowering &te, Tensor self, Axes first,
                                   Axes second) {
  Shape dims(self.rank());
  std::iota(dims.begin(), dims.end(), 0);
  Shape a = first.take(dims), b = second.take(dims);
  if (a.size() != 1 || b.size() != 1)
    return self;
  std::swap(dims[a[0]], dims[b[0]]);
  return permute(te, self, dims);
}

static FailureOr<Tensor> transposeMatrix(Lowering &te, Tensor self) {
  return self.rank() < 2 ? self : permute(te, self, {1, 0});
}

static Tensor flip(Lowering &te, Tensor self, Axes dims) {
  return te.compute(self.extents(), [&](const Indices &i) {
    Indices from = i;
    for (int64_t axis = 0; axis < self.rank(); ++axis)
      if (dims.contains(axis))
        from[axis] = Index(self.extent(axis) - 1) - i[axis];
    return self[from];
  });
}

/// A shift that has the same effect on an axis of `size`, and is no longer.
static Size reduceShift(Lowering &te, Scalar shift, const Size &size) {
  optional<Size> known = shift.getSize();
  if (known && !size.isStatic() && known->isAtMost(size) &&
      (size * -1).isAtMost(*known))
    return *known;
  return te.extent(remainder(shift, maximum(te.size(size), 1)), size);
}

static FailureOr<Tensor> roll(Lowering &te, Tensor self,
                              const SmallVector<Integer> &shifts,
                              const SmallVector<Axis> &dims) {
  if (shifts.size() != std::max<size_t>(dims.size(), 1))
    return te.refuse() << "it needs one shift for each dimension";
  if (dims.empty()) {
    Tensor flat = te.reshape(self, {getProduct(self.extents())});
    return te.reshape(*roll(te, flat, shifts, {Axis{0}}), self.extents());
  }
  Sizes reduced;
  for (auto [shift, axis] : llvm::zip_equal(shifts, dims))
    reduced.push_back(reduceShift(te, shift, self.extent(axis)));
  return te.compute(self.extents(), [&](const Indices &i) {
    Indices from = i;
    for (auto [shift, axis] : llvm::zip_equal(reduced, dims))
      from[axis] = (from[axis] + self.extent(axis) - shift) % self.extent(axis);
    return self[from];
  });
}

static FailureOr<Tensor> pixelShuffle(Lowering &te, Tensor self,
                                      int64_t factor) {
  int64_t area = countElements({factor, factor});
  if (self.rank() >= 3 && failed(te.requireStatic(self, -3)))
    return failure();
  if (self.rank() < 3 || factor < 1 || self.size(-3) % area != 0)
    return te.refuse() << "shape " << show(self.shape())
                       << " cannot be upscaled by " << factor;
  size_t batchRank = self.rank() - 3;
  Sizes shape = self.extents();
  shape[batchRank] = self.size(-3) / area;
  for (Size &size : llvm::drop_begin(shape, batchRank + 1))
    size = countAll({size, factor});
  return te.compute(shape, [&](const Indices &i) {
    const Index &c = i[batchRank], &y = i[batchRank + 1], &x = i[batchRank + 2];
    Index channel = c * area + y % factor * factor + x % factor;
    return self[i.first(batchRank).then({channel, y / factor, x / factor})];
  });
}

//===----------------------------------------------------------------------===//
// Parts
//===----------------------------------------------------------------------===//

FailureOr<Slice> Slice::get(Lowering &te, int64_t size, optional<int64_t> start,
                            optional<int64_t> end, int64_t step) {
  if (step < 1)
    return te.refuse() << "the step must be positive, not " << step;
  auto resolve = [&](int64_t bound) {
    return std::clamp<int64_t>(bound < 0 ? bound + size : bound, 0, size);
  };
  int64_t first = resolve(start.value_or(0));
  int64_t span = std::max<int64_t>(resolve(end.value_or(size)) - first, 0);
  int64_t length = llvm::divideCeilSigned(span, step);
  return Slice{first, length, length > 1 ? step : 1};
}

FailureOr<Slice> Slice::get(Lowering &te, int64_t size, int64_t index) {
  if (index < -size || index >= size)
    return te.refuse() << "index " << index << " is out of range for size "
                       << size;
  return Slice{index < 0 ? index + size : index, 1};
}

static Part toPart(Lowering &te, Slice slice) {
  return {te.size(slice.start), slice.length, slice.step};
}

/// `length` positions from `start` on, which must all be there.
static Part getRun(Lowering &te, const Size &size, Scalar start,
                   const Size &length) {
  return {maximum(minimum(start, te.size(size - length)), 0), length};
}

FailureOr<Part> Part::get(Lowering &te, const Size &size,
                          optional<Integer> start, optional<Integer> end,
                          int64_t step, bool mayBeCut) {
  Scalar total = te.size(size);
  Scalar from = start ? *start : te.constant(0, DType::Int64),
         to = end ? *end : total;
  optional<Number> knownFrom = from.getConstant(), knownTo = to.getConstant();
  if (step < 1 || (knownFrom && knownTo && size.isStatic())) {
    FailureOr<Slice> slice = Slice::get(te, size.getConstant().value_or(0),
                                        knownFrom.value_or(0).toInt(),
                                        knownTo.value_or(0).toInt(), step);
    if (failed(slice))
      return failure();
    return toPart(te, *slice);
  }
  if (te.surroundings.canUnroll && !(from.getSize() && to.getSize()))
    return te.refuse() << "its length may differ between iterations";

  auto resolve = [&](Scalar bound) {
    Scalar counted = select(bound < 0, bound + total, bound);
    return minimum(maximum(counted, 0), total);
  };
  Scalar first = resolve(from), span = maximum(resolve(to) - first, 0);
  int64_t fixed = te.distance(from, to).getConstant().value_or(0).toInt();
  if (!mayBeCut && !knownFrom && !from.getSize() && size.isStatic() &&
      fixed > 0 && Size(fixed).isAtMost(size)) {
    te.check(span == fixed, "the slice {}:{} must lie wholly within size {}",
             {from, to, total});
    int64_t length = llvm::divideCeilSigned(fixed, step);
    return Part{getRun(te, size, first, fixed).start, length,
                length > 1 ? step : 1};
  }
  step = std::min(step, kMaxElements);
  return Part{first,
              te.extent(step == 1 ? span : (span + (step - 1)) / step, size),
              step, /*isClamped=*/true};
}

FailureOr<Part> Part::get(Lowering &te, const Size &size, Integer index) {
  Scalar at = index, total = te.size(size);
  optional<Number> known = at.getConstant();
  if (size == 0 || (known && size.isStatic())) {
    FailureOr<Slice> slice =
        Slice::get(te, size.getStatic(), known.value_or(0).toInt());
    if (failed(slice))
      return failure();
    return toPart(te, *slice);
  }
  te.check((at >= -total) & (at < total),
           "index {} is out of range for size {}", {at, total});
  return getRun(te, size, select(at < 0, at + total, at), 1);
}

static Tensor take(Lowering &te, Tensor self, int64_t axis, const Part &part) {
  Sizes shape = self.extents();
  if (part.length == shape[axis])
    return self;
  shape[axis] = part.length;
  return te.compute(shape, [&](const Indices &i) {
    Indices from = i.with(axis, part.locate(i[axis]));
    return part.isClamped ? self.loadInBounds(from) : self[from];
  });
}

static Tensor takeOne(Lowering &te, Tensor self, int64_t axis,
                      const Part &part) {
  return te.compute(Axes::only(axis).drop(self.extents()),
                    [&](const Indices &i) {
                      return self[i.inserting(axis, part.locate(0))];
                    });
}

/// x[::step], for a step that only run time knows.
static Tensor takeEvery(Lowering &te, Tensor self, Axis dim, Scalar step) {
  te.check(step > 0, "the step must be positive, not {}", step);
  Sizes shape = self.extents();
  Scalar size = te.size(shape[dim]);
  step = maximum(minimum(step, size), 1);
  Size stride = te.extent(step, shape[dim] + 1);
  shape[dim] = te.extent((size + step - 1) / step, shape[dim]);
  return te.compute(shape, [&](const Indices &i) {
    return self[i.with(dim, i[dim] * stride)];
  });
}

static FailureOr<Tensor> slice(Lowering &te, Tensor self, Axis dim,
                               optional<Integer> start, optional<Integer> end,
                               Integer by) {
  optional<Number> known = by.getConstant();
  if (!known) {
    FailureOr<Tensor> run =
        slice(te, self, dim, start, end, {te.constant(1, DType::Int64)});
    return failed(run) ? run : takeEvery(te, *run, dim, by);
  }
  int64_t step = known->toInt();
  // TorchScript slices every axis that a subscript passes over.
  auto is = [](optional<Integer> bound, int64_t open) {
    return !bound || bound->getConstant().value_or(-1).toInt() == open;
  };
  if (step == 1 && is(start, 0) && is(end, INT64_MAX))
    return self;
  FailureOr<Part> part = Part::get(te, self.extent(dim), start, end, step,
                                   te.givesVaryingSize(dim));
  if (failed(part))
    return failure();
  return take(te, self, dim, *part);
}

static FailureOr<Tensor> selectIndex(Lowering &te, Tensor self, Axis dim,
                                     Integer index) {
  FailureOr<Part> part = Part::get(te, self.extent(dim), index);
  if (failed(part))
    return failure();
  return takeOne(te, self, dim, *part);
}

static FailureOr<Tensor> narrow(Lowering &te, Tensor self, Axis dim,
                                Integer start, const Size &length) {
  Size size = self.extent(dim);
  Scalar at = start, first = select(at < 0, at + te.size(size), at);
  Scalar fits = (first >= 0) & (first <= te.size(size - length));
  if (length.isAtMost(-1) || (size + 1).isAtMost(length) ||
      fits.getConstant().value_or(true).is(0))
    return te.refuse() << "its " << show(length)
                       << " elements do not lie within size " << show(size);
  te.check(fits, "{} elements from {} on do not lie within size {}",
           {te.size(length), at, te.size(size)});
  return take(te, self, dim, getRun(te, size, first, length));
}

static LogicalResult requireFewParts(Lowering &te, int64_t count) {
  constexpr int64_t kMaxParts = 1 << 16;
  if (count > kMaxParts)
    return te.refuse("work on the whole tensor instead")
           << "it makes " << count << " tensors, and the limit is "
           << kMaxParts;
  return success();
}

static FailureOr<Tensors> splitWithSizes(Lowering &te, Tensor self,
                                         const Sizes &sizes, Axis dim) {
  Size total = self.extent(dim), sum = 0;
  bool fits = true;
  for (const Size &size : sizes) {
    fits &= !size.isAtMost(-1) && !Size(kMaxElements + 1).isAtMost(size);
    sum = sum + size;
  }
  if (!fits || !te.unify(sum, total))
    return te.refuse() << "sizes " << show(sizes) << " do not add up to "
                       << show(total);
  Tensors parts;
  Size start = 0;
  for (const Size &size : sizes) {
    parts.push_back(take(te, self, dim, {te.size(start), size}));
    start = start + size;
  }
  return parts;
}

/// `count` parts of `size`, but the last may be shorter. The call fails unless
/// that is how eager cuts the axis, which makes `ofEmpty` parts of no elements.
static FailureOr<Tensors> cutInto(Lowering &te, Tensor self, Axis dim,
                                  const Size &size, int64_t count,
                                  int64_t ofEmpty) {
  if (failed(requireFewParts(te, count)))
    return failure();
  Sizes sizes(count, size);
  sizes.back() = self.extent(dim) - size * (count - 1);
  Scalar total = te.size(self.extent(dim)), last = te.size(sizes.back());
  te.check(select(total == 0, te.constant(count == ofEmpty, DType::Bool),
                  (last > 0) & (last <= te.size(size))),
           "size {} does not give {} parts of size {}",
           {total, te.size(count), te.size(size)});
  return splitWithSizes(te, self, sizes, dim);
}

static FailureOr<Tensors> split(Lowering &te, Tensor self, const Size &size,
                                Axis dim) {
  Size total = self.extent(dim);
  if (size.isAtMost(0) && size != total)
    return te.refuse() << "the size of a part must be positive, not "
                       << show(size);
  optional<int64_t> count = 1;
  if (total.isStatic() && size.isStatic() && total != 0)
    count = llvm::divideCeilSigned(total.getStatic(), size.getStatic());
  else if (!total.isAtMost(size))
    count = total.divideExactly(size).value_or(total).getConstant();
  if (!count || (count != 1 && !size.isStatic() && total.isStatic()))
    count = te.countUnpacked();
  if (!count)
    return te.refuse("give the size of each part, or unpack the result, as in "
                     "a, b = x.split(n)")
           << "the number of parts is known only at run time";
  return cutInto(te, self, dim, size, *count, /*ofEmpty=*/1);
}

static FailureOr<Tensors> chunk(Lowering &te, Tensor self, int64_t count,
                                Axis dim) {
  if (count < 1)
    return te.refuse() << "the number of chunks must be positive, not "
                       << count;
  Size total = self.extent(dim);
  if (total.isStatic() && total != 0)
    return split(te, self, llvm::divideCeilSigned(total.getStatic(), count),
                 dim);
  if (failed(requireFewParts(te, count)))
    return failure();
  // A short axis has fewer chunks than were asked for.
  int64_t made = std::min(count, te.countUnpacked().value_or(count));
  return cutInto(te, self, dim, te.floorDiv(total + (count - 1), count), made,
                 /*ofEmpty=*/count);
}

static FailureOr<Tensors> unbind(Lowering &te, Tensor self, Axis dim) {
  optional<int64_t> unpacked = te.countUnpacked();
  FailureOr<int64_t> count = unpacked && !self.extent(dim).isStatic()
                                 ? *unpacked
                                 : te.requireStatic(self, dim);
  if (failed(count) || failed(requireFewParts(te, *count)))
    return failure();
  te.check(te.size(self.extent(dim)) == *count,
           "size {} does not give {} parts",
           {te.size(self.extent(dim)), te.size(*count)});
  Tensors parts;
  for (int64_t index = 0; index < *count; ++index)
    parts.push_back(takeOne(te, self, dim, toPart(te, {index, 1})));
  return parts;
}

//===----------------------------------------------------------------------===//
// Repeats
//===----------------------------------------------------------------------===//

static FailureOr<Tensor> expand(Lowering &te, Tensor self, Sizes shape,
                                NoEffect /*implicit*/) {
  Sizes own = self.extents();
  for (auto [size, kept] : llvm::zip(llvm::reverse(shape), llvm::reverse(own)))
    if (size == -1)
      size = kept;
  self = te.stretchTo(self, shape);
  if (failed(te.requireBroadcast(self.extents(), shape)))
    return failure();
  if (shape == self.extents())
    return self;
  return te.compute(shape, [&](const Indices &i) { return self.broadcast(i); });
}

static FailureOr<Tensor> repeat(Lowering &te, Tensor self,
                                const Sizes &repeats) {
  if (std::ssize(repeats) < self.rank() ||
      llvm::any_of(repeats, [](const Size &n) { return n.isAtMost(-1); }))
    return te.refuse() << "shape " << show(self.shape())
                       << " cannot be repeated " << show(repeats) << " times";
  Sizes own = self.extents(), shape = repeats;
  for (auto [size, unit] : llvm::zip(llvm::reverse(shape), llvm::reverse(own)))
    size = countAll({size, unit});
  return te.compute(shape, [&](const Indices &i) {
    Indices from = i.last(own.size());
    for (auto [index, unit, count] :
         llvm::zip_equal(from, own, ArrayRef(repeats).take_back(own.size())))
      if (count != 1)
        index = index % unit;
    return self[from];
  });
}

static FailureOr<Tensor> tile(Lowering &te, Tensor self, Sizes repeats) {
  if (std::ssize(repeats) < self.rank())
    repeats.insert(repeats.begin(), self.rank() - repeats.size(), 1);
  return repeat(te, self, repeats);
}

static FailureOr<Tensor> repeatInterleave(Lowering &te, Tensor self,
                                          const Size &repeats,
                                          optional<Axis> dim,
                                          const optional<Size> &outputSize) {
  Tensor x = dim ? self : te.reshape(self, {getProduct(self.extents())});
  int64_t axis = dim.value_or(Axis());
  Sizes shape = x.extents();
  shape[axis] = countAll({shape[axis], repeats});
  if (repeats.isAtMost(-1) ||
      !te.unify(outputSize.value_or(shape[axis]), shape[axis]))
    return te.refuse() << "repeats is negative, or output_size is wrong";
  return te.compute(shape, [&](const Indices &i) {
    return x[i.with(axis, i[axis] / repeats)];
  });
}

void addViews(Lowerings &table) {
  table.add({"aten.alias", "aten.detach"},
            [](Lowering &, Tensor self) { return self; });
  table.add(
      {"aten.clone", "aten.contiguous"},
      [](Lowering &, Tensor self, NoEffect /*memoryFormat*/) { return self; });
  table.add("aten.unsqueeze", unsqueeze);
  table.add("aten.permute", permute);
  table.add("aten.transpose.int", transpose);
  table.add("aten.t", transposeMatrix);
  table.add("aten.slice.Tensor", slice);
  table.add("aten.select.int", selectIndex);

  table.add({"aten.view", "aten._unsafe_view", "aten.reshape"}, view);
  table.add({"aten.view_as", "aten.reshape_as"},
            [](Lowering &te, Tensor self, Tensor other) {
              return view(te, self, other.extents());
            });
  table.add("aten.flatten.using_ints", flatten);
  table.add("aten.unflatten.int", unflatten);
  table.add({"aten.squeeze.dim", "aten.squeeze.dims", "prims.squeeze"},
            squeeze);
  table.add("aten.squeeze", [](Lowering &te, Tensor self) {
    return squeeze(te, self, Axes::all());
  });

  table.add("aten.flip", flip);
  table.add("aten.roll", roll);
  table.add("aten.pixel_shuffle", pixelShuffle);

  table.add("aten.narrow", narrow);
  table.add({"aten.chunk", "aten.unsafe_chunk"}, chunk);
  table.add("aten.split.Tensor", split);
  table.add({"aten.split_with_sizes", "aten.split.sizes"}, splitWithSizes);
  table.add("aten.unbind.int", unbind);

  table.add("aten.expand", expand);
  table.add("aten.expand_as", [](Lowering &te, Tensor self, Tensor other) {
    return expand(te, self, other.extents(), {});
  });
  table.add("aten.broadcast_to",
            [](Lowering &te, Tensor self, const Sizes &shape) {
              return expand(te, self, shape, {});
            });
  table.add("aten.repeat", repeat);
  table.add("aten.tile", tile);
  table.add("aten.repeat_interleave.self_int", repeatInterleave);
}

} // namespace ingle::lowering

//===- Slices.cpp - Reading and replacing parts of tensors ----------------===//

#include "ComputeBuilder.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

namespace {
/// A part of a tensor, whose bounds have been checked.
class CheckedSlice {
public:
  CheckedSlice(ComputeBuilder &te, Value old) : te(te), whole(te.lookup(old)) {}
  /// If `part` is given, it is an old tensor that must have the slice's shape.
  template <typename SliceOp>
  CheckedSlice(ComputeBuilder &te, Value old, SliceOp op, Value part);

  void addAxis(dsl::Scalar offset, const Size &count, const Size &stride);

  /// Drops the entries of the axes that the slice's type lacks.
  template <typename List>
  List reduceRank(const List &list) const {
    List kept;
    for (auto [axis, entry] : llvm::enumerate(list))
      if (!dropped[axis])
        kept.push_back(entry);
    return kept;
  }
  Value extract() const;
  Value insert(ComputeBuilder::Body getElement) const;

private:
  IndexExprs locate(const IndexExprs &at) const;

  ComputeBuilder &te;
  Value whole;
  IndexExprs offsets;
  Sizes counts, strides;
  llvm::SmallBitVector dropped;
  /// Nothing if the subscripts are in bounds whether the checks pass or not.
  std::optional<dsl::Scalar> isInBounds;
};
} // namespace

/// Whether the stride is a constant that no count overflows with, and not 0.
static bool isPlainStride(const Size &stride) {
  constexpr int64_t kMaxStride = 1 << 20;
  return stride.isStatic() && stride != 0 && stride.isAtMost(kMaxStride) &&
         Size(-kMaxStride).isAtMost(stride);
}

template <typename SliceOp>
CheckedSlice::CheckedSlice(ComputeBuilder &te, Value old, SliceOp op,
                           Value part)
    : te(te), whole(te.lookup(old)), dropped(op.getDroppedDims()) {
  unsigned next = 0;
  for (auto [axis, offset, size, step] : llvm::enumerate(
           op.getMixedOffsets(), op.getMixedSizes(), op.getMixedStrides())) {
    dsl::Scalar given = te.getInteger(step);
    Size stride =
        given.getConstant() ? *given.getSize() : te.sizes.toExtent(given);
    int64_t most = getSizes(whole)[axis].getBounds().max;
    Size count = te.sizes.toExtent(
        te.getInteger(size), isa<Value>(size) && isPlainStride(stride)
                                 ? std::clamp<int64_t>(most, 0, kMaxElements)
                                 : kMaxElements);
    if (part && !dropped[axis])
      count = te.sizes.unify(te.getShape(part)[next++], count);
    addAxis(te.getInteger(offset), count, stride);
  }
}

void CheckedSlice::addAxis(dsl::Scalar offset, const Size &count,
                           const Size &stride) {
  size_t axis = counts.size();
  counts.push_back(count);
  strides.push_back(stride);
  dsl::Builder &scalars = te.sizes.scalars;
  auto getWhole = [&] { return getSizes(whole)[axis]; };
  auto describe = [&](const Twine &subject) {
    return te.sizes.describe(subject + " out of bounds for axis " +
                             Twine(axis) + ", whose size is {}");
  };
  std::optional<Size> start = offset.getSize();
  bool isPlain = isPlainStride(stride);
  bool goesBack = stride.isStatic() && stride.isAtMost(-1);
  Size step = goesBack ? stride * -1 : stride;

  // Where the slice ends, if it starts as early as it is known to.
  bool hasStart = start && !goesBack && Size(0).isAtMost(*start) &&
                  start->isAtMost(INT64_MAX / 4);
  Size end = (hasStart ? *start : 0) + (count - 1) * step + 1;
  if (isPlain)
    te.sizes.require(end, SizeChecks::Relation::AtMost, getWhole(),
                     describe("a slice that reaches to {} is"),
                     {end, getWhole()});
  bool hasRoom = isPlain && end.isAtMost(getWhole());
  if (hasRoom && hasStart)
    return offsets.push_back(*start);

  // The room is divided, since the product of count and step may overflow.
  dsl::Scalar extent = scalars.size(getWhole()), number = scalars.size(count);
  dsl::Scalar distance = scalars.size(step);
  dsl::Scalar room = goesBack ? offset : extent - 1 - offset;
  dsl::Scalar fits =
      (number == 0) | ((offset >= 0) & (offset < extent) &
                       ((distance == 0) | (number - 1 <= room / distance)));
  scalars.check(fits, describe("a slice of {} elements from {} on is"),
                {number, offset, extent});
  if (hasRoom)
    offset =
        select(fits, offset, goesBack ? extent - 1 : scalars.size(Size(0)));
  else
    isInBounds = isInBounds ? *isInBounds & fits : fits;
  offsets.push_back(scalars.subscript(offset));
}

IndexExprs CheckedSlice::locate(const IndexExprs &at) const {
  IndexExprs place;
  for (auto [index, offset, stride] : llvm::zip_equal(at, offsets, strides))
    place.push_back(index * stride + offset);
  return place;
}

Value CheckedSlice::extract() const {
  // A plainer shape would rest on checks, which no load may.
  Type element = getElementTypeOrSelf(whole);
  return te.compute(reduceRank(counts), element, [&](IndexExprs at) {
    for (unsigned axis : dropped.set_bits())
      at.insert(at.begin() + axis, 0);
    return isInBounds ? te.load(whole, locate(at))
                      : te.loadInBounds(whole, locate(at));
  });
}

Value CheckedSlice::insert(ComputeBuilder::Body getElement) const {
  return te.scatter(whole, counts, isInBounds, [&](const IndexExprs &at) {
    return ComputeBuilder::Put{locate(at), getElement(at)};
  });
}

Value te::convertSlice(ComputeBuilder &te, tensor::ExtractSliceOp op) {
  return CheckedSlice(te, op.getSource(), op, nullptr).extract();
}

Value te::convertSlice(ComputeBuilder &te, tensor::InsertSliceOp op) {
  CheckedSlice slice(te, op.getDest(), op, op.getSource());
  return slice.insert([&](const IndexExprs &at) {
    return te.read(te.lookup(op.getSource()), slice.reduceRank(at));
  });
}

Value te::convertSlice(ComputeBuilder &te, tensor::InsertOp op) {
  CheckedSlice slice(te, op.getDest());
  for (Value index : op.getIndices())
    slice.addAxis(te.getInteger(index), 1, 1);
  return slice.insert(
      [&](const IndexExprs &) { return te.lookup(op.getScalar()); });
}

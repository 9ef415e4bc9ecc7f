//===- Windows.cpp - What convolutions and pools share --------------------===//

#include "Windows.h"

namespace ingle::lowering {

LogicalResult resolveList(Lowering &te, StringRef name, Shape &values,
                          size_t rank, int64_t lowest) {
  if (values.size() == 1)
    values.resize(rank, int64_t(values.front()));
  if (values.size() != rank || llvm::any_of(values, [&](int64_t value) {
        return value < lowest || value > INT32_MAX;
      }))
    return te.refuse() << name << " must be " << rank << " numbers from "
                       << lowest << " to 2^31 - 1, not " << show(values);
  return success();
}

LogicalResult requireImage(Lowering &te, Tensor input, int64_t rank) {
  if (input.rank() != rank + 1 && input.rank() != rank + 2)
    return te.refuse() << "the input must have " << rank + 1 << " or "
                       << rank + 2 << " dimensions, not " << input.rank();
  if (!te.areAtMost(Sizes(rank, 1),
                    Axes::from(input.rank() - rank).take(input.extents())))
    return te.refuse() << "shape " << show(input.shape()) << " has no pixels";
  return success();
}

LogicalResult Window::resolve(Lowering &te, Tensor input, size_t rank) {
  if (failed(requireImage(te, input, rank)) ||
      failed(resolveList(te, "the kernel size", size, rank, 1)) ||
      failed(resolveList(te, "the stride", stride, rank, 1)) ||
      failed(resolveList(te, "the padding", padding, rank, 0)) ||
      failed(resolveList(te, "the dilation", dilation, rank, 1)))
    return failure();
  endPadding = padding;
  return success();
}

FailureOr<Sizes> Window::getResultShape(Lowering &te, Tensor input,
                                        bool ceilMode) const {
  Sizes shape = input.extents();
  for (auto [axis, extent] :
       llvm::enumerate(llvm::MutableArrayRef(shape).take_back(size.size()))) {
    int64_t spare = padding[axis] + endPadding[axis] - getSpan(axis);
    // A partial last window is kept only if it starts before the input ends.
    if (ceilMode)
      spare = std::min(spare + stride[axis] - 1, padding[axis] - 1);
    if (!te.isAtMost(-spare, extent))
      return te.refuse() << "a kernel of size " << show(size)
                         << " does not fit in shape " << show(input.shape());
    extent = te.floorDiv(extent + spare, stride[axis]) + 1;
  }
  return shape;
}

Indices Window::locate(const Indices &i, const Indices &k) const {
  Indices at = i.first(i.size() - size.size());
  for (auto [axis, index] : llvm::enumerate(i.last(size.size())))
    at.push_back(index * stride[axis] + k[axis] * dilation[axis] -
                 padding[axis]);
  return at;
}

} // namespace ingle::lowering

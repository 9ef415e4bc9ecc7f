//===- Indices.cpp - Shapes, axes and subscripts --------------------------===//

#include "ingle/Dialect/TE/Builder/Indices.h"

#include "llvm/Support/MathExtras.h"

namespace ingle::te::dsl {

int64_t countElements(ArrayRef<int64_t> shape) {
  int64_t count = 1;
  for (int64_t extent : shape)
    if (llvm::MulOverflow(count, extent, count))
      count = INT64_MAX;
  return count;
}

Extents::Extents(const Sizes &sizes) : Sizes(sizes) {
  // In a type, the lowest integer would pass for a size that varies.
  llvm::replace(*this, te::Size(mlir::ShapedType::kDynamic),
                te::Size(-INT64_MAX));
}

Axes Axes::from(int64_t first) {
  Axes axes;
  axes.members.set();
  axes.members <<= first;
  return axes;
}

Indices Indices::with(int64_t axis, const Index &index) const {
  Indices result = *this;
  result[axis] = index;
  return result;
}

Indices Indices::inserting(int64_t axis, const Index &index) const {
  Indices result = *this;
  result.insert(result.begin() + axis, index);
  return result;
}

Indices Indices::slice(size_t start, size_t count) const {
  return Indices(begin() + start, begin() + start + count);
}

Indices Indices::then(const Indices &more) const {
  Indices result = *this;
  result.append(more);
  return result;
}

Indices Indices::broadcastFrom(const Extents &shape) const {
  Indices result = last(shape.size());
  for (auto [index, extent] : llvm::zip_equal(result, shape))
    if (extent == 1)
      index = 0;
  return result;
}

Indices Indices::reshape(const Extents &from, const Extents &to) const {
  Indices result(to.size(), 0);
  if (from.isEmpty() || to.isEmpty())
    return result;

  // Each shortest run of axes that holds as many elements on both sides is
  // mapped by itself, which spares most views every division.
  for (size_t source = 0, target = 0; target < to.size();) {
    ArrayRef<te::Size> before = ArrayRef<te::Size>(from).drop_front(source);
    ArrayRef<te::Size> after = ArrayRef<te::Size>(to).drop_front(target);
    auto shorten = [&] {
      for (size_t made = 1; made < after.size(); ++made)
        for (size_t taken = 0; taken <= before.size(); ++taken)
          if (getProduct(before.take_front(taken)) ==
              getProduct(after.take_front(made))) {
            before = before.take_front(taken);
            after = after.take_front(made);
            return;
          }
    };
    shorten();
    llvm::copy(
        delinearize(linearize(slice(source, before.size()), before), after),
        result.begin() + target);
    source += before.size();
    target += after.size();
  }
  return result;
}

} // namespace ingle::te::dsl

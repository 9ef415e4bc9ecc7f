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

Axes Axes::from(int64_t first) {
  Axes axes;
  axes.members.set();
  axes.members <<= first;
  return axes;
}

Index Index::operator+(Index other) const {
  Index sum = offset + other.offset;
  if (variable && other.variable)
    sum.variable = variable + other.variable;
  else
    sum.variable = variable ? variable : other.variable;
  return sum;
}

Index Index::operator*(int64_t factor) const {
  Index product = offset * factor;
  if (variable)
    product.variable = variable * factor;
  return product;
}

Index Index::operator/(int64_t divisor) const {
  if (divisor <= 1)
    return *this;
  if (!variable)
    return llvm::divideFloorSigned(offset, divisor);
  return Index((variable + offset).floorDiv(divisor));
}

Index Index::operator%(int64_t divisor) const {
  if (divisor <= 1)
    return 0;
  if (!variable)
    return llvm::mod(offset, divisor);
  return Index((variable + offset) % divisor);
}

mlir::AffineExpr Index::getExpr(mlir::MLIRContext *context) const {
  return variable ? variable + offset
                  : mlir::getAffineConstantExpr(offset, context);
}

Indices Indices::with(int64_t axis, Index index) const {
  Indices result = *this;
  result[axis] = index;
  return result;
}

Indices Indices::inserting(int64_t axis, Index index) const {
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

Indices Indices::broadcastFrom(ArrayRef<int64_t> shape) const {
  Indices result = last(shape.size());
  for (auto [index, extent] : llvm::zip_equal(result, shape))
    if (extent == 1)
      index = 0;
  return result;
}

Indices Indices::reshape(ArrayRef<int64_t> from, ArrayRef<int64_t> to) const {
  Indices result(to.size(), 0);
  if (countElements(from) == 0)
    return result;

  // Each shortest run of axes that holds as many elements on both sides is
  // mapped by itself, which spares most views every division.
  for (size_t source = 0, target = 0; target < to.size();) {
    size_t firstTarget = target;
    int64_t sourceCount = 1, targetCount = to[target++];
    Index offset = 0;
    while (sourceCount != targetCount) {
      if (sourceCount > targetCount) {
        targetCount *= to[target++];
        continue;
      }
      if (from[source] != 1)
        offset = offset * from[source] + (*this)[source];
      sourceCount *= from[source++];
    }
    for (size_t axis = firstTarget; axis < target; ++axis) {
      targetCount /= to[axis];
      if (to[axis] != 1)
        result[axis] = axis == firstTarget ? offset / targetCount
                                           : offset / targetCount % to[axis];
    }
  }
  return result;
}

} // namespace ingle::te::dsl

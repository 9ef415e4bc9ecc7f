//===- Indices.h - Shapes, axes and subscripts ------------------*- C++ -*-===//

#ifndef INGLE_DIALECT_TE_BUILDER_INDICES_H
#define INGLE_DIALECT_TE_BUILDER_INDICES_H

#include "ingle/Dialect/TE/Analysis/IndexExpr.h"

#include <bitset>

namespace ingle::te {

inline IndexExpr operator/(const IndexExpr &index, const Size &divisor) {
  return index.floorDiv(divisor);
}
inline IndexExpr operator%(const IndexExpr &index, const Size &divisor) {
  return index.mod(divisor);
}

} // namespace ingle::te

namespace ingle::te::dsl {

using llvm::ArrayRef;
using llvm::function_ref;
using llvm::SmallVector;
using llvm::StringRef;

using te::getProduct;
using te::kMaxElements;
using te::Size;
using te::Sizes;

/// Sizes that are all static, or other constant ints.
using Shape = SmallVector<int64_t>;

/// Sizes, from a list of either kind.
struct Extents : Sizes {
  Extents(const Sizes &sizes);
  Extents(const Shape &shape) : Extents(Sizes(shape.begin(), shape.end())) {}
  Extents(std::initializer_list<te::Size> sizes) : Extents(Sizes(sizes)) {}

  bool isEmpty() const { return llvm::is_contained(*this, 0); }
};

/// The number of elements, or the largest int64_t if there are more.
int64_t countElements(ArrayRef<int64_t> shape);

/// A set of a tensor's axes.
class Axes {
public:
  static constexpr int64_t kCapacity = 64;

  Axes() = default;
  static Axes only(int64_t axis) { return Axes().insert(axis); }
  /// The axes from `first` on. Members beyond a tensor's rank have no effect.
  static Axes from(int64_t first);
  static Axes all() { return from(0); }

  Axes &insert(int64_t axis) {
    members.set(axis);
    return *this;
  }
  bool contains(int64_t axis) const { return members[axis]; }
  bool empty() const { return members.none(); }

  /// The entries of a shape or of subscripts that belong to these axes.
  template <typename List>
  List take(const List &list) const {
    return filter(list, true);
  }
  /// The entries that belong to the other axes.
  template <typename List>
  List drop(const List &list) const {
    return filter(list, false);
  }

private:
  template <typename List>
  List filter(const List &list, bool member) const {
    List kept;
    for (auto [axis, entry] : llvm::enumerate(list))
      if (contains(axis) == member)
        kept.push_back(entry);
    return kept;
  }

  std::bitset<kCapacity> members;
};

/// A subscript: affine in a builder's indices, so that it ends up in the map of
/// a load, where schedules can read it. Division rounds down.
using Index = IndexExpr;

/// A subscript for each axis.
class Indices : public SmallVector<Index, 4> {
public:
  using SmallVector::SmallVector;

  Indices drop(Axes axes) const { return axes.drop(*this); }
  Indices drop(int64_t axis) const { return drop(Axes::only(axis)); }
  /// With the subscript of `axis` replaced.
  Indices with(int64_t axis, const Index &index) const;
  /// With a subscript added, which becomes that of `axis`.
  Indices inserting(int64_t axis, const Index &index) const;
  Indices slice(size_t start, size_t count) const;
  Indices first(size_t count) const { return slice(0, count); }
  Indices last(size_t count) const { return slice(size() - count, count); }
  /// Followed by more subscripts.
  Indices then(const Indices &more) const;

  /// Where a tensor of `shape` is read when it is broadcast to these axes.
  Indices broadcastFrom(const Extents &shape) const;
  /// The same element of a row-major tensor, seen with another shape.
  Indices reshape(const Extents &from, const Extents &to) const;
};

} // namespace ingle::te::dsl

#endif // INGLE_DIALECT_TE_BUILDER_INDICES_H

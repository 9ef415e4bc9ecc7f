//===- Views.h - Slices, for other families of ops --------------*- C++ -*-===//

#ifndef INGLE_CONVERSION_TORCHTOTE_OPS_VIEWS_H
#define INGLE_CONVERSION_TORCHTOTE_OPS_VIEWS_H

#include "Families.h"

namespace ingle::lowering {

/// The positions start, start + step, ... along an axis, all in bounds.
struct Slice {
  /// Python's [start:end:step] on an axis of `size`.
  static FailureOr<Slice> get(Lowering &te, int64_t size,
                              optional<int64_t> start, optional<int64_t> end,
                              int64_t step);
  /// Python's [index], as a slice of one position.
  static FailureOr<Slice> get(Lowering &te, int64_t size, int64_t index);

  int64_t start, length, step = 1;
};

/// A slice of which run time may decide the start, the length or the axis's
/// size. If the axis is long enough for it, it is in bounds even if its checks
/// fail.
struct Part {
  /// Unless `mayBeCut`, x[i:i + 4] has 4 positions, and fails where it has not.
  static FailureOr<Part> get(Lowering &te, const Size &size,
                             optional<Integer> start, optional<Integer> end,
                             int64_t step, bool mayBeCut);
  static FailureOr<Part> get(Lowering &te, const Size &size, Integer index);

  /// Inside a body: where on the axis the part has its position `i`.
  Index locate(const Index &i) const {
    return i * step + start.builder->subscript(start);
  }

  Scalar start;
  Size length;
  int64_t step = 1;
  /// Whether its length is cut to what the axis has.
  bool isClamped = false;
};

} // namespace ingle::lowering

#endif // INGLE_CONVERSION_TORCHTOTE_OPS_VIEWS_H

//===- Windows.h - What convolutions and pools share ------------*- C++ -*-===//

#ifndef INGLE_CONVERSION_TORCHTOTE_OPS_WINDOWS_H
#define INGLE_CONVERSION_TORCHTOTE_OPS_WINDOWS_H

#include "ingle/Conversion/TorchToTE/Lowering.h"

namespace ingle::lowering {

/// A window that slides over the last axes of a tensor.
struct Window {
  /// Checks the arguments, and gives each one a value for each of `rank` axes.
  LogicalResult resolve(Lowering &te, Tensor input, size_t rank);

  int64_t getSpan(size_t axis) const {
    return (size[axis] - 1) * dilation[axis] + 1;
  }
  /// The input's shape, with the number of windows along each last axis.
  FailureOr<Sizes> getResultShape(Lowering &te, Tensor input,
                                  bool ceilMode = false) const;
  /// The input's element `k` in the window of the result's element `i`.
  Indices locate(const Indices &i, const Indices &k) const;

  Shape size, stride, padding, dilation;
  /// Padding at the end of each axis, if it differs from that at the start.
  Shape endPadding = {};
};

/// Repeats a single value for each axis, as PyTorch does.
LogicalResult resolveList(Lowering &te, StringRef name, Shape &values,
                          size_t rank, int64_t lowest);

/// Requires channels and `rank` axes that are not empty, after at most a batch.
LogicalResult requireImage(Lowering &te, Tensor input, int64_t rank);

} // namespace ingle::lowering

#endif // INGLE_CONVERSION_TORCHTOTE_OPS_WINDOWS_H

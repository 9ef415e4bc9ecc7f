//===- Resizing.h - The weights of interpolation ----------------*- C++ -*-===//

#ifndef INGLE_CONVERSION_TORCHTOTE_OPS_RESIZING_H
#define INGLE_CONVERSION_TORCHTOTE_OPS_RESIZING_H

#include "ingle/Conversion/TorchToTE/Lowering.h"

namespace ingle::lowering {

/// The narrowest dtype, of those that vectors gather with, that holds each
/// number up to `size`.
inline DType getPositionDType(const Size &size) {
  return size.isAtMost(INT32_MAX) ? DType::Int32 : DType::Int64;
}

/// The weight of pixel `step`, from -1 to 2, at a place `fraction` past pixel
/// 0.
Scalar weighCubicNeighbour(Scalar fraction, int step);

} // namespace ingle::lowering

#endif // INGLE_CONVERSION_TORCHTOTE_OPS_RESIZING_H

//===- ConvolutionCosts.h - Comparing the ways to convolve ------*- C++ -*-===//
//
// Direct sums, Winograd's method and integers are all rated in the time of one
// multiply-add of float32 vectors.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_OPTIMIZE_CONVOLUTIONCOSTS_H
#define INGLE_LIB_OPTIMIZE_CONVOLUTIONCOSTS_H

#include <cmath>

namespace ingle::te {

/// A layer that takes some microseconds is quick in any way.
inline constexpr double kNegligibleLayerCost = 1 << 19;

/// What a rewrite may cost, as a share of what it replaces. Smaller gains are
/// within the error of the estimates.
inline constexpr double kWorthwhileShare = 0.9;

/// Weights come from memory while the products run, a few bytes in a cycle.
inline double overlapWithFetching(double products, double weightBytes) {
  constexpr double kWeightByteCost = 0.35;
  return std::hypot(products, weightBytes * kWeightByteCost);
}

} // namespace ingle::te

#endif // INGLE_LIB_OPTIMIZE_CONVOLUTIONCOSTS_H

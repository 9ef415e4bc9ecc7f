//===- Sampling.h - Interpolation at places that a tensor gives -*- C++ -*-===//

#ifndef INGLE_CONVERSION_TORCHTOTE_OPS_SAMPLING_H
#define INGLE_CONVERSION_TORCHTOTE_OPS_SAMPLING_H

#include "ingle/Conversion/TorchToTE/Lowering.h"

namespace ingle::lowering {

/// A pixel along one axis, and its share of a result.
struct Tap {
  Scalar pixel, weight;
};
using Taps = SmallVector<Tap, 4>;

/// The two pixels around a place.
Taps getLinearTaps(Scalar place);

/// The pixels and the weights of each of some points, which all channels share.
/// Zeros surround the image.
class PixelTable {
public:
  /// `getTaps` gives a point's `perAxis` taps for each axis of `plane`.
  PixelTable(Lowering &te, const Sizes &points, const Sizes &plane,
             size_t perAxis,
             function_ref<SmallVector<Taps>(const Indices &)> getTaps);

  /// Inside a body: the value at a point. `read` loads a pixel of the plane.
  Scalar blend(const Indices &point, Body read) const;

private:
  Lowering &te;
  Sizes plane;
  size_t perAxis, pixels;
  /// The offsets of the pixels, and then the weights along each axis.
  Tensors columns;
};

} // namespace ingle::lowering

#endif // INGLE_CONVERSION_TORCHTOTE_OPS_SAMPLING_H

//===- FourierStages.h - The fast Fourier transform of one axis -*- C++ -*-===//

#ifndef INGLE_CONVERSION_TORCHTOTE_OPS_FOURIERSTAGES_H
#define INGLE_CONVERSION_TORCHTOTE_OPS_FOURIERSTAGES_H

#include "ingle/Conversion/TorchToTE/Lowering.h"

namespace ingle::lowering {

/// Its tables are worked out by the compiler, and stored with the weights.
inline constexpr int64_t kMaxTransformLength = int64_t{1} << 24;

/// A tensor of float32 or float64, whose imaginary part may be left out.
struct Signal {
  Tensor real;
  optional<Tensor> imag = std::nullopt;
};

/// result[k] = scale * sum over t of x[t] * exp(-2 pi i k t / length), where x
/// is cut or padded with zeros to `length`. The inverse has no minus sign.
struct Transform {
  int64_t length;
  /// How many of the first results to give.
  int64_t count;
  bool isInverse;
  /// Whether to give only their real parts.
  bool givesReal = false;
  double scale = 1;
};

Signal applyTransform(Lowering &te, const Signal &x, int64_t axis,
                      const Transform &transform);

} // namespace ingle::lowering

#endif // INGLE_CONVERSION_TORCHTOTE_OPS_FOURIERSTAGES_H

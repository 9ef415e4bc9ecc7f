//===- Reductions.h - Statistics, for other families of ops -----*- C++ -*-===//

#ifndef INGLE_LIB_CONVERSION_TORCHTOTE_OPS_REDUCTIONS_H
#define INGLE_LIB_CONVERSION_TORCHTOTE_OPS_REDUCTIONS_H

#include "ingle/Conversion/TorchToTE/Lowering.h"

namespace ingle::lowering {

/// The mean in float64. That of equal numbers is exact, so that their distances
/// from it are 0.
Tensor findPreciseMean(Lowering &te, const Reduction &rows, Tensor x);

} // namespace ingle::lowering

#endif // INGLE_LIB_CONVERSION_TORCHTOTE_OPS_REDUCTIONS_H

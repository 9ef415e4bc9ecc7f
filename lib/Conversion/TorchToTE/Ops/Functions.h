//===- Functions.h - Activations, for other families of ops -----*- C++ -*-===//

#ifndef INGLE_CONVERSION_TORCHTOTE_OPS_FUNCTIONS_H
#define INGLE_CONVERSION_TORCHTOTE_OPS_FUNCTIONS_H

#include "ingle/Conversion/TorchToTE/Lowering.h"

namespace ingle::lowering {

Scalar relu(Scalar x);
Scalar sigmoid(Scalar x);
Scalar logSigmoid(Scalar x);

/// x * log(y), which is 0 where x is, unless y is NaN.
inline Scalar timesLog(Scalar x, Scalar y) {
  return select((x == 0) & ~isNaN(y), 0, x * log(y));
}

} // namespace ingle::lowering

#endif // INGLE_CONVERSION_TORCHTOTE_OPS_FUNCTIONS_H

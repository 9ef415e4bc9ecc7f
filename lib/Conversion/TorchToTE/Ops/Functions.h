//===- Functions.h - Activations, for other families of ops -----*- C++ -*-===//

#ifndef INGLE_CONVERSION_TORCHTOTE_OPS_FUNCTIONS_H
#define INGLE_CONVERSION_TORCHTOTE_OPS_FUNCTIONS_H

#include "ingle/Conversion/TorchToTE/Lowering.h"

namespace ingle::lowering {

Scalar relu(Scalar x);
Scalar sigmoid(Scalar x);

} // namespace ingle::lowering

#endif // INGLE_CONVERSION_TORCHTOTE_OPS_FUNCTIONS_H

//===- Normalization.h - Softmax, for other families of ops -----*- C++ -*-===//

#ifndef INGLE_CONVERSION_TORCHTOTE_OPS_NORMALIZATION_H
#define INGLE_CONVERSION_TORCHTOTE_OPS_NORMALIZATION_H

#include "Lowering.h"

namespace ingle::lowering {

/// What a row gives when all of it is -inf.
enum class MaskedRow { NaN, Zeros };

Tensor softmax(Lowering &te, Tensor x, Axes dims, MaskedRow maskedRow);

} // namespace ingle::lowering

#endif // INGLE_CONVERSION_TORCHTOTE_OPS_NORMALIZATION_H

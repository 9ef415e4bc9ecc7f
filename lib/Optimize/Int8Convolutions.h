//===- Int8Convolutions.h - Convolutions that multiply bytes ----*- C++ -*-===//

#ifndef INGLE_LIB_OPTIMIZE_INT8CONVOLUTIONS_H
#define INGLE_LIB_OPTIMIZE_INT8CONVOLUTIONS_H

#include "WeightReaders.h"
#include "ingle/Dialect/TE/Analysis/Samples.h"

namespace ingle::te {

/// What the convolution by `weight` would cost in integers, if it can have them
/// on the target (see ConvolutionCosts.h).
std::optional<Samples> estimateInt8Convolution(LoadOp weight,
                                               const Target &target);

/// Returns whether the weight is that of convolutions, on a target with integer
/// products. They get those if that is faster, and else stay as they are.
bool useInt8InConvolutions(dsl::Builder &te,
                           llvm::MutableArrayRef<WeightReaders> methods,
                           const Target &target);

} // namespace ingle::te

#endif // INGLE_LIB_OPTIMIZE_INT8CONVOLUTIONS_H

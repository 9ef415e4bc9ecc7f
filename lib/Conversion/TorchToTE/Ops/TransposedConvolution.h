//===- TransposedConvolution.h - Without multiplying zeros ------*- C++ -*-===//

#ifndef INGLE_CONVERSION_TORCHTOTE_OPS_TRANSPOSEDCONVOLUTION_H
#define INGLE_CONVERSION_TORCHTOTE_OPS_TRANSPOSEDCONVOLUTION_H

#include "Windows.h"

namespace ingle::lowering {

/// The transposed convolution that has this shape, before its bias. The
/// arguments have been checked.
Tensor convolveTransposed(Lowering &te, Tensor input, Tensor weight,
                          const Window &window, int64_t groups,
                          const Sizes &shape);

} // namespace ingle::lowering

#endif // INGLE_CONVERSION_TORCHTOTE_OPS_TRANSPOSEDCONVOLUTION_H

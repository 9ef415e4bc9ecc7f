//===- Assembly.h - Joining, for other families of ops ----------*- C++ -*-===//

#ifndef INGLE_LIB_CONVERSION_TORCHTOTE_OPS_ASSEMBLY_H
#define INGLE_LIB_CONVERSION_TORCHTOTE_OPS_ASSEMBLY_H

#include "ingle/Conversion/TorchToTE/Lowering.h"

namespace ingle::lowering {

/// As `torch.cat`, for parts whose other axes agree.
Tensor join(Lowering &te, ArrayRef<Tensor> parts, int64_t axis, DType dtype);

} // namespace ingle::lowering

#endif // INGLE_LIB_CONVERSION_TORCHTOTE_OPS_ASSEMBLY_H

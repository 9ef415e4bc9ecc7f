//===- Levels.h - torch-mlir's quantized tensors ----------------*- C++ -*-===//

#ifndef INGLE_CONVERSION_TORCHTOTE_OPS_LEVELS_H
#define INGLE_CONVERSION_TORCHTOTE_OPS_LEVELS_H

#include "ingle/Conversion/TorchToTE/Lowering.h"

namespace ingle::lowering {

/// Whether this is the type of a tensor of qint8 or the like.
bool isQuantized(mlir::Type type);

/// Whether the op is a product or a convolution of quantized tensors, or one of
/// bytes that is declared to give int32. Only torch-mlir has those.
bool isProductOfLevels(mlir::Operation *op, ArrayRef<TorchValue> operands);

/// Lowers such an op. It multiplies in int32, without the scales.
FailureOr<TorchValue> multiplyLevels(Lowering &te, StringRef name,
                                     ArrayRef<TorchValue> operands);

} // namespace ingle::lowering

#endif // INGLE_CONVERSION_TORCHTOTE_OPS_LEVELS_H

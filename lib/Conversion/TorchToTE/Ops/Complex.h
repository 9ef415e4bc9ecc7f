//===- Complex.h - Complex numbers, as pairs of real ones -------*- C++ -*-===//
//
// A complex tensor is two real ones, so no pass after this one knows complex
// numbers. An op has one lowering for real operands, and may have a second for
// complex ones: a formula in ComplexArithmetic.cpp, or a row in the tables of
// ComplexParts.cpp. Without one, its parameters refuse a complex operand.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_CONVERSION_TORCHTOTE_OPS_COMPLEX_H
#define INGLE_CONVERSION_TORCHTOTE_OPS_COMPLEX_H

#include "Call.h"

namespace ingle::lowering {

/// PyTorch's number for a complex dtype, less that for the dtype of its parts.
inline constexpr int64_t kComplexCodeOffset = 3;

/// Gives the ops of all families their lowerings for complex operands.
void overloadForComplex(Lowerings &table);
void overloadByFormulas(Lowerings &table);
void overloadByParts(Lowerings &table);

/// Reports that the op cannot take the complex operand at this position.
LogicalResult refuseComplex(Lowering &te, size_t position);
/// Refuses parts that are neither float32 nor float64.
LogicalResult requirePartDType(Lowering &te, DType dtype);

/// A real tensor, or the real part of a complex one. Nothing for other values.
optional<Tensor> getRealTensor(const TorchValue &value);

/// Between a complex tensor and a real one whose last axis holds its parts.
ComplexTensor splitPairs(Lowering &te, Tensor pairs);
Tensor joinPairs(Lowering &te, ComplexTensor z);

ComplexTensor conjugate(Lowering &te, ComplexTensor z);

/// Like `call`, for an op that may give a complex tensor.
FailureOr<TorchValue> callForValue(Lowering &te, StringRef name,
                                   std::initializer_list<Given> arguments);

} // namespace ingle::lowering

#endif // INGLE_CONVERSION_TORCHTOTE_OPS_COMPLEX_H

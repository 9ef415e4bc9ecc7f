//===- FloatConversion.h - Conversion between float types -------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_WEIGHTS_FLOATCONVERSION_H
#define INGLE_LIB_RUNTIME_WEIGHTS_FLOATCONVERSION_H

#include "ingle/Runtime/Formats/Tensor.h"

namespace ingle::runtime {

/// Whether `dtype` names one of the types that `convertFloats` takes.
bool isFloat(std::string_view dtype);

/// Converts aligned elements, and rounds as PyTorch does.
void convertFloats(const DType &fromType, const std::byte *from,
                   const DType &toType, std::byte *to, size_t count);

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_WEIGHTS_FLOATCONVERSION_H

//===- Arithmetic.h - Division of elements and of numbers -------*- C++ -*-===//

#ifndef INGLE_CONVERSION_TORCHTOTE_OPS_ARITHMETIC_H
#define INGLE_CONVERSION_TORCHTOTE_OPS_ARITHMETIC_H

#include "ingle/Conversion/TorchToTE/Types.h"

namespace ingle::lowering {

/// The quotient that is rounded down, and what it leaves. Neither checks for a
/// divisor of zero.
Scalar floorDivide(Scalar a, Scalar b);
Scalar remainder(Scalar a, Scalar b);

/// A power, by multiplying if the exponent is small. An integer's exponent must
/// be whole, and not negative.
Scalar raiseTo(Scalar x, Number exponent);

} // namespace ingle::lowering

#endif // INGLE_CONVERSION_TORCHTOTE_OPS_ARITHMETIC_H

//===- Functions.h - The math functions, as inline code ---------*- C++ -*-===//
//
// Each takes float32 or float64, and is within 4 ulp (erfc within 5) over its
// whole range, denormal numbers included. NaN, the infinities and the zeros
// give what libm gives. A lane's result never depends on the other lanes.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_BACKEND_COMMON_MATH_FUNCTIONS_H
#define INGLE_LIB_BACKEND_COMMON_MATH_FUNCTIONS_H

#include "Lanes.h"

#include <limits>

namespace ingle::vmath {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

/// A constant in two parts. The first is so short that its product with any
/// exponent is exact.
struct SplitConstant {
  double high, low;
};
SplitConstant getLn2(Lanes like);

// Exponentials.cpp
Lanes exp(Lanes x);
/// `x.low` must be small. It is ignored where the result is 0 or infinite.
Lanes expOfPair(Pair x);
Lanes exp2(Lanes x);
Lanes expm1(Lanes x);
/// 1 + e^x, which takes less than its parts.
Lanes onePlusExp(Lanes x);
Lanes sinh(Lanes x);
Lanes cosh(Lanes x);
Lanes tanh(Lanes x);
Lanes erf(Lanes x);
Lanes erfc(Lanes x);

// Logarithms.cpp
Lanes log(Lanes x);
Lanes log2(Lanes x);
Lanes log10(Lanes x);
Lanes log1p(Lanes x);
/// log(1 + e^x), which takes less than its parts. It overflows where e^x does.
Lanes log1pOfExp(Lanes x);
Lanes asinh(Lanes x);
Lanes acosh(Lanes x);
Lanes atanh(Lanes x);
/// A result that a float can hold, such as 10^2, is exact.
Lanes pow(Lanes x, Lanes y);
Lanes cbrt(Lanes x);

// Trigonometry.cpp
struct SinCos {
  Lanes sin, cos;
};
SinCos sinCos(Lanes x);
Lanes sin(Lanes x);
Lanes cos(Lanes x);
Lanes tan(Lanes x);
Lanes asin(Lanes x);
Lanes acos(Lanes x);
Lanes atan(Lanes x);
Lanes atan2(Lanes y, Lanes x);

// Rounding.cpp. These are exact.
/// Whether the target has instructions for the next five.
bool roundsNatively(const Target &target);
Lanes roundEven(Lanes x);
Lanes round(Lanes x);
Lanes trunc(Lanes x);
Lanes floor(Lanes x);
Lanes ceil(Lanes x);
Lanes fmod(Lanes x, Lanes y);
/// Of integers of up to 64 bits. It rounds toward zero.
Lanes divideIntegers(Lanes a, Lanes b, bool isSigned);

// Halves.cpp
/// Whether LLVM would cast `x` with a call for each lane.
bool needsInlineCast(Lanes x, mlir::Type element);
Lanes castFloats(Lanes x, mlir::Type element);

} // namespace ingle::vmath

#endif // INGLE_LIB_BACKEND_COMMON_MATH_FUNCTIONS_H

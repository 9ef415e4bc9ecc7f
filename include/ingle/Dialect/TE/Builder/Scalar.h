//===- Scalar.h - Arithmetic on the elements of tensors ---------*- C++ -*-===//
//
// Operators that emit `arith` and `math` ops, so that a body reads like its
// formula. Nothing is promoted: both sides have one dtype, or one is a number.
// No operation traps or gives poison, whatever the values.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_DIALECT_TE_BUILDER_SCALAR_H
#define INGLE_DIALECT_TE_BUILDER_SCALAR_H

#include "ingle/Dialect/TE/Analysis/Size.h"

#include <concepts>
#include <optional>
#include <variant>

namespace ingle::te::dsl {

class Builder;

/// An element type. Unlike those of the IR, it knows its sign.
enum class DType {
  Bool,
  UInt8,
  Int8,
  Int16,
  Int32,
  Int64,
  Float16,
  BFloat16,
  Float32,
  Float64
};

inline bool isFloat(DType dtype) { return dtype >= DType::Float16; }
inline bool isUnsigned(DType dtype) { return dtype <= DType::UInt8; }
/// As in PyTorch's kernels, such a scalar is a float32 until it is rounded.
inline bool isHalf(DType dtype) {
  return dtype == DType::Float16 || dtype == DType::BFloat16;
}
inline DType getWorkingDType(DType dtype) {
  return isHalf(dtype) ? DType::Float32 : dtype;
}
unsigned getBitWidth(DType dtype);
mlir::Type getElementType(DType dtype, mlir::MLIRContext *context);

/// A constant with no dtype yet.
class Number {
public:
  Number() = default;
  template <std::integral T>
  Number(T value) : value(static_cast<int64_t>(value)) {}
  Number(bool value) : value(value) {}
  Number(double value) : value(value) {}

  /// Infinity for floats.
  static Number highest(DType dtype);
  static Number lowest(DType dtype);
  static Number largestFinite(DType dtype);

  bool isBool() const { return std::holds_alternative<bool>(value); }
  bool isFloat() const { return std::holds_alternative<double>(value); }
  bool is(double other) const { return toDouble() == other; }
  double toDouble() const;
  /// Rounds toward zero. What does not fit gives the lowest int64_t.
  int64_t toInt() const;

private:
  std::variant<bool, int64_t, double> value;
};

/// One element, as an SSA value.
struct Scalar {
  /// Integers wrap, floats round toward zero, and all but zero is true.
  Scalar to(DType target) const;
  /// The nearest value that a tensor of its dtype can hold.
  Scalar rounded() const;
  /// Operations on constants give constants.
  std::optional<Number> getConstant() const;
  /// Sums, products and comparisons of sizes are worked out as far as their
  /// ranges allow, and so this is known for most ints that come from a shape.
  std::optional<Size> getSize() const;

  Builder *builder;
  mlir::Value value;
  DType dtype;
};

/// An operand: a scalar, or a number that takes the other operand's dtype.
struct Term : std::variant<Scalar, Number> {
  Term(Scalar scalar) : variant(scalar) {}
  Term(Number number) : variant(number) {}
  template <typename T>
    requires std::is_arithmetic_v<T>
  Term(T number) : variant(Number(number)) {}
};

/// On bools, + is "or" and * is "and".
Scalar operator+(Term a, Term b);
Scalar operator-(Term a, Term b);
Scalar operator*(Term a, Term b);
/// As in C. An integer divisor of 0 counts as 1, and overflow wraps.
Scalar operator/(Term a, Term b);
Scalar operator%(Term a, Term b);
Scalar operator-(Scalar x);
/// Python's `//` on sizes, if the result is a size too.
std::optional<Scalar> divideSizes(Scalar a, Scalar b);

Scalar operator&(Term a, Term b);
Scalar operator|(Term a, Term b);
Scalar operator^(Term a, Term b);
Scalar operator~(Scalar x);
/// A count that is negative or too large shifts every bit out.
Scalar operator<<(Term x, Term count);
Scalar operator>>(Term x, Term count);
/// The same bits, as a dtype of the same width.
Scalar reinterpret(Scalar x, DType target);

/// Only != holds for NaN.
Scalar operator==(Term a, Term b);
Scalar operator!=(Term a, Term b);
Scalar operator<(Term a, Term b);
Scalar operator<=(Term a, Term b);
Scalar operator>(Term a, Term b);
Scalar operator>=(Term a, Term b);
Scalar isNaN(Scalar x);
Scalar isFinite(Scalar x);
Scalar select(Scalar condition, Term ifTrue, Term ifFalse);

/// NaN if either is.
Scalar maximum(Term a, Term b);
Scalar minimum(Term a, Term b);
Scalar abs(Scalar x);

// The rest take floats.
Scalar atan2(Term y, Term x);
Scalar copySign(Term magnitude, Term sign);
Scalar pow(Term base, Term exponent);
Scalar ceil(Scalar x);
Scalar floor(Scalar x);
Scalar roundEven(Scalar x);
Scalar trunc(Scalar x);
Scalar sqrt(Scalar x);
Scalar rsqrt(Scalar x);
Scalar exp(Scalar x);
Scalar expm1(Scalar x);
Scalar log(Scalar x);
Scalar log1p(Scalar x);
Scalar log2(Scalar x);
Scalar log10(Scalar x);
Scalar sin(Scalar x);
Scalar cos(Scalar x);
Scalar tan(Scalar x);
Scalar tanh(Scalar x);
Scalar erf(Scalar x);
Scalar exp2(Scalar x);
Scalar erfc(Scalar x);
Scalar asin(Scalar x);
Scalar acos(Scalar x);
Scalar atan(Scalar x);
Scalar sinh(Scalar x);
Scalar cosh(Scalar x);
Scalar asinh(Scalar x);
Scalar acosh(Scalar x);
Scalar atanh(Scalar x);

} // namespace ingle::te::dsl

#endif // INGLE_DIALECT_TE_BUILDER_SCALAR_H

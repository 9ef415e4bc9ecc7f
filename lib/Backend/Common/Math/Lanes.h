//===- Lanes.h - Arithmetic that reads like a formula -----------*- C++ -*-===//
//
// Operators that emit `arith` and `math` ops on a scalar or on all the lanes of
// a vector. One formula thus serves float32 and float64, vectors of any width,
// and any target. Each op rounds once: nothing is reordered or fused unless the
// formula says so.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_BACKEND_COMMON_MATH_LANES_H
#define INGLE_LIB_BACKEND_COMMON_MATH_LANES_H

#include "ingle/Backend/Target.h"

#include "mlir/IR/Builders.h"

#include <concepts>
#include <variant>

namespace ingle::vmath {

/// Emits code in front of an op.
struct MathBuilder : mlir::ImplicitLocOpBuilder {
  MathBuilder(mlir::Operation *op, const Target &target)
      : ImplicitLocOpBuilder(op->getLoc(), op), target(target) {}
  const Target &target;
};

/// Floats, signed integers or bools: one, or a vector of them.
struct Lanes {
  template <typename Op, typename... Args>
  Lanes emit(Args... args) const {
    return {builder, Op::create(*builder, args...)->getResult(0)};
  }
  /// As many lanes of another type, by a cast such as arith::ExtFOp.
  template <typename Op>
  Lanes cast(mlir::Type element) const {
    return emit<Op>(getTypeWith(element), value);
  }
  mlir::Type getTypeWith(mlir::Type element) const;
  mlir::Type getElement() const;
  bool has(Feature feature) const { return builder->target.has(feature); }

  /// The format of a float of the lanes' width.
  int64_t getWidth() const { return getElement().getIntOrFloatBitWidth(); }
  bool isDouble() const { return getWidth() == 64; }
  template <typename T>
  T pick(T forFloat32, T forFloat64) const {
    return isDouble() ? forFloat64 : forFloat32;
  }
  int64_t getFractionBits() const { return pick(23, 52); }
  int64_t getBias() const { return pick(127, 1023); }
  /// 2^getFractionBits(), from which all floats are integers.
  double getWholeLimit() const { return pick(0x1p23, 0x1p52); }
  /// Adding this rounds a float to an integer, which is then in the low bits of
  /// the sum.
  double getRounder() const { return 1.5 * getWholeLimit(); }
  /// The bits of the nearest float.
  int64_t getBitsOf(double number) const;

  /// As many lanes of the same type.
  Lanes constant(double number) const;
  Lanes integer(int64_t number) const;

  MathBuilder *builder;
  mlir::Value value;
};

/// An operand: lanes, or a number that takes the other operand's type.
struct Term : std::variant<Lanes, double, int64_t> {
  Term(Lanes lanes) : variant(lanes) {}
  Term(double number) : variant(number) {}
  template <std::integral T>
  Term(T number) : variant(static_cast<int64_t>(number)) {}
};

Lanes operator+(Term a, Term b);
Lanes operator-(Term a, Term b);
Lanes operator*(Term a, Term b);
Lanes operator/(Term a, Term b);
Lanes operator-(Lanes x);
Lanes operator&(Term a, Term b);
Lanes operator|(Term a, Term b);
Lanes operator^(Term a, Term b);
Lanes operator<<(Term x, Term count);
/// It copies the sign bit, while `shiftDown` brings in zeros.
Lanes operator>>(Term x, Term count);
Lanes shiftDown(Term x, Term count);

/// Only != holds for NaN.
Lanes operator==(Term a, Term b);
Lanes operator!=(Term a, Term b);
Lanes operator<(Term a, Term b);
Lanes operator>(Term a, Term b);
Lanes operator>=(Term a, Term b);
Lanes isBelowUnsigned(Term a, Term b);
Lanes select(Lanes condition, Term ifTrue, Term ifFalse);

Lanes abs(Lanes x);
Lanes sqrt(Lanes x);
Lanes copySign(Term size, Lanes sign);
/// These keep a NaN in `x`.
Lanes atMost(Lanes x, double limit);
Lanes atLeast(Lanes x, double limit);
/// a * b + c. It rounds twice on a target that has no FMA.
Lanes fma(Lanes a, Term b, Term c);

Lanes toBits(Lanes x);
Lanes fromBits(Lanes bits);
/// For integers below half of getWholeLimit() in size. AVX2 has no instruction
/// that converts 64 bits.
Lanes toFloat(Lanes integer);
/// 2^(n - bias), for the n in the low bits.
Lanes fromExponent(Lanes bits);

/// The coefficients for each type, from the constant term up.
struct Polynomial {
  std::initializer_list<double> float32, float64;
};
Lanes evaluate(const Polynomial &polynomial, Lanes x);

/// A number with up to twice a float's digits, as a sum that is not worked out.
struct Pair {
  Lanes high, low;
};
/// `a` must be the larger, or a multiple of the last bit of `b`.
Pair addExactly(Term a, Lanes b);
Pair multiplyExactly(Lanes a, Term b);
/// c - a * b, where the product is near enough to `c` for that to be exact.
Lanes subtractProduct(Lanes c, Lanes a, Term b);

/// Whether a condition holds in any lane, as one bool.
mlir::Value holdsAnywhere(Lanes condition);

using LanesList = llvm::SmallVector<Lanes, 3>;
/// Runs `rare` if `isRare` holds in any lane, and otherwise `usual`.
LanesList branch(Lanes isRare, llvm::function_ref<LanesList()> rare,
                 llvm::function_ref<LanesList()> usual);

} // namespace ingle::vmath

#endif // INGLE_LIB_BACKEND_COMMON_MATH_LANES_H

//===- Lanes.cpp - Arithmetic that reads like a formula -------------------===//

#include "Lanes.h"

#include "ingle/Support/Types.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace ingle::vmath {

Type Lanes::getTypeWith(Type element) const {
  return withElement(value.getType(), element);
}

Type Lanes::getElement() const { return getElementTypeOrSelf(value); }

int64_t Lanes::getBitsOf(double number) const {
  return pick<int64_t>(llvm::bit_cast<int32_t>(float(number)),
                       llvm::bit_cast<int64_t>(number));
}

static Lanes splat(Lanes like, TypedAttr number) {
  if (auto vector = dyn_cast<VectorType>(like.value.getType()))
    number = DenseElementsAttr::get(vector, Attribute(number));
  return like.emit<arith::ConstantOp>(number);
}

Lanes Lanes::constant(double number) const {
  return splat(*this, builder->getFloatAttr(getElement(), number));
}

Lanes Lanes::integer(int64_t number) const {
  APInt bits = APInt(64, number).trunc(getWidth());
  return splat(*this, builder->getIntegerAttr(getElement(), bits));
}

static bool holdsFloats(Lanes x) { return isa<FloatType>(x.getElement()); }

static Lanes resolve(Term term, Lanes like) {
  if (auto *number = std::get_if<double>(&term))
    return like.constant(*number);
  if (auto *number = std::get_if<int64_t>(&term))
    return holdsFloats(like) ? like.constant(*number) : like.integer(*number);
  return std::get<Lanes>(term);
}

static std::pair<Lanes, Lanes> resolveBoth(Term a, Term b) {
  Lanes like = std::get<Lanes>(std::holds_alternative<Lanes>(a) ? a : b);
  return {resolve(a, like), resolve(b, like)};
}

template <typename FloatOp, typename IntegerOp = FloatOp>
static Lanes binary(Term left, Term right) {
  auto [a, b] = resolveBoth(left, right);
  return holdsFloats(a) ? a.emit<FloatOp>(a.value, b.value)
                        : a.emit<IntegerOp>(a.value, b.value);
}

Lanes operator+(Term a, Term b) {
  return binary<arith::AddFOp, arith::AddIOp>(a, b);
}
Lanes operator-(Term a, Term b) {
  return binary<arith::SubFOp, arith::SubIOp>(a, b);
}
Lanes operator*(Term a, Term b) {
  return binary<arith::MulFOp, arith::MulIOp>(a, b);
}
Lanes operator/(Term a, Term b) { return binary<arith::DivFOp>(a, b); }
Lanes operator-(Lanes x) { return x.emit<arith::NegFOp>(x.value); }
Lanes operator&(Term a, Term b) { return binary<arith::AndIOp>(a, b); }
Lanes operator|(Term a, Term b) { return binary<arith::OrIOp>(a, b); }
Lanes operator^(Term a, Term b) { return binary<arith::XOrIOp>(a, b); }
Lanes operator<<(Term x, Term count) { return binary<arith::ShLIOp>(x, count); }
Lanes operator>>(Term x, Term count) {
  return binary<arith::ShRSIOp>(x, count);
}
Lanes shiftDown(Term x, Term count) { return binary<arith::ShRUIOp>(x, count); }

using FloatTest = arith::CmpFPredicate;
using IntegerTest = arith::CmpIPredicate;

static Lanes compare(Term left, Term right, FloatTest onFloats,
                     IntegerTest onIntegers) {
  auto [a, b] = resolveBoth(left, right);
  return holdsFloats(a) ? a.emit<arith::CmpFOp>(onFloats, a.value, b.value)
                        : a.emit<arith::CmpIOp>(onIntegers, a.value, b.value);
}

Lanes operator==(Term a, Term b) {
  return compare(a, b, FloatTest::OEQ, IntegerTest::eq);
}
Lanes operator!=(Term a, Term b) {
  return compare(a, b, FloatTest::UNE, IntegerTest::ne);
}
Lanes operator<(Term a, Term b) {
  return compare(a, b, FloatTest::OLT, IntegerTest::slt);
}
Lanes operator>(Term a, Term b) { return b < a; }
Lanes operator>=(Term a, Term b) {
  return compare(a, b, FloatTest::OGE, IntegerTest::sge);
}
Lanes isBelowUnsigned(Term a, Term b) {
  return compare(a, b, FloatTest::OLT, IntegerTest::ult);
}

Lanes select(Lanes condition, Term ifTrue, Term ifFalse) {
  auto [a, b] = resolveBoth(ifTrue, ifFalse);
  return a.emit<arith::SelectOp>(condition.value, a.value, b.value);
}

Lanes abs(Lanes x) { return x.emit<math::AbsFOp>(x.value); }
Lanes sqrt(Lanes x) { return x.emit<math::SqrtOp>(x.value); }
Lanes copySign(Term size, Lanes sign) {
  return binary<math::CopySignOp>(size, sign);
}

// Each form is one instruction on its own kind of CPU.
Lanes atMost(Lanes x, double limit) {
  return x.has(Feature::NEON) ? binary<arith::MinimumFOp>(x, limit)
                              : select(x > limit, limit, x);
}
Lanes atLeast(Lanes x, double limit) {
  return x.has(Feature::NEON) ? binary<arith::MaximumFOp>(x, limit)
                              : select(x < limit, limit, x);
}

Lanes fma(Lanes a, Term b, Term c) {
  if (!a.has(Feature::FMA))
    return a * b + c;
  Lanes factor = resolve(b, a), addend = resolve(c, a);
  return a.emit<math::FmaOp>(a.value, factor.value, addend.value);
}

Lanes toBits(Lanes x) {
  return x.cast<arith::BitcastOp>(x.builder->getIntegerType(x.getWidth()));
}

Lanes fromBits(Lanes bits) {
  return bits.cast<arith::BitcastOp>(
      bits.pick<Type>(bits.builder->getF32Type(), bits.builder->getF64Type()));
}

Lanes toFloat(Lanes integer) {
  if (!integer.isDouble())
    return integer.cast<arith::SIToFPOp>(integer.builder->getF32Type());
  double rounder = integer.getRounder();
  return fromBits(integer + integer.getBitsOf(rounder)) - rounder;
}

Lanes fromExponent(Lanes bits) {
  return fromBits(bits << bits.getFractionBits());
}

/// Horner's rule, on every `step`th coefficient from the first.
static Lanes applyHorner(ArrayRef<double> coefficients, size_t step, Lanes x) {
  if (coefficients.size() <= step)
    return x.constant(coefficients.front());
  return fma(applyHorner(coefficients.drop_front(step), step, x), x,
             coefficients.front());
}

Lanes evaluate(const Polynomial &polynomial, Lanes x) {
  ArrayRef<double> all = x.isDouble() ? polynomial.float64 : polynomial.float32;
  if (all.size() <= 8)
    return applyHorner(all, 1, x);
  // Each step waits for the last, so a long chain is cut in two. The leading
  // terms decide the rounding, and stay in order.
  Lanes square = x * x;
  Lanes even = applyHorner(all.drop_front(2), 2, square);
  Lanes odd = applyHorner(all.drop_front(3), 2, square);
  return fma(fma(fma(odd, x, even), x, all[1]), x, all[0]);
}

Pair addExactly(Term a, Lanes b) {
  Lanes sum = a + b;
  return {sum, (a - sum) + b};
}

/// Halves whose products with each other are exact.
static Pair splitInHalves(Lanes x) {
  int64_t unit = int64_t{1} << x.pick(12, 27);
  Lanes high = fromBits((toBits(x) + unit / 2) & -unit);
  return {high, x - high};
}

Pair multiplyExactly(Lanes a, Term b) {
  Lanes product = a * b;
  if (a.has(Feature::FMA))
    return {product, fma(a, b, -product)};
  // Dekker's product.
  Pair x = splitInHalves(a), y = splitInHalves(resolve(b, a));
  Lanes error = fma(x.high, y.low, fma(x.high, y.high, -product));
  return {product, fma(x.low, y.low, fma(x.low, y.high, error))};
}

Lanes subtractProduct(Lanes c, Lanes a, Term b) {
  if (a.has(Feature::FMA))
    return fma(-a, b, c);
  Pair product = multiplyExactly(a, b);
  return (c - product.high) - product.low;
}

Value holdsAnywhere(Lanes condition) {
  auto vector = dyn_cast<VectorType>(condition.value.getType());
  if (!vector)
    return condition.value;
  MathBuilder &builder = *condition.builder;
  if (vector.getRank() == 0)
    return vector::ExtractOp::create(builder, condition.value);
  if (vector.getRank() == 1)
    return vector::ReductionOp::create(builder, vector::CombiningKind::OR,
                                       condition.value);
  Lanes rows = condition.emit<vector::ExtractOp>(condition.value, 0);
  for (int64_t row = 1; row < vector.getDimSize(0); ++row)
    rows = rows | condition.emit<vector::ExtractOp>(condition.value, row);
  return holdsAnywhere(rows);
}

LanesList branch(Lanes isRare, function_ref<LanesList()> rare,
                 function_ref<LanesList()> usual) {
  MathBuilder &builder = *isRare.builder;
  Value condition = holdsAnywhere(isRare);
  // LLVM would otherwise give the registers to the rare way.
  if (!builder.target.needsHost())
    condition = LLVM::ExpectOp::create(
        builder, condition,
        arith::ConstantOp::create(builder, builder.getBoolAttr(false)));
  auto fill = [&](function_ref<LanesList()> way) {
    return [&builder, way](OpBuilder &, Location) {
      scf::YieldOp::create(
          builder, llvm::map_to_vector(way(), [](Lanes x) { return x.value; }));
    };
  };
  auto op = scf::IfOp::create(builder, condition, fill(rare), fill(usual));
  return llvm::map_to_vector<3>(
      op.getResults(), [&](Value result) { return Lanes{&builder, result}; });
}

} // namespace ingle::vmath

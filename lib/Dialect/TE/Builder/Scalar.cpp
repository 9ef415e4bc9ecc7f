//===- Scalar.cpp - Arithmetic on the elements of tensors -----------------===//

#include "ingle/Dialect/TE/Builder/Scalar.h"

#include "ingle/Dialect/TE/Builder/Builder.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

#include <cfloat>
#include <cmath>

namespace arith = mlir::arith;
namespace math = mlir::math;

namespace ingle::te::dsl {

unsigned getBitWidth(DType dtype) {
  switch (dtype) {
  case DType::Bool:
    return 1;
  case DType::UInt8:
  case DType::Int8:
    return 8;
  case DType::Int16:
  case DType::Float16:
  case DType::BFloat16:
    return 16;
  case DType::Int32:
  case DType::Float32:
    return 32;
  case DType::Int64:
  case DType::Float64:
    return 64;
  }
  llvm_unreachable("unknown dtype");
}

mlir::Type getElementType(DType dtype, mlir::MLIRContext *context) {
  if (dtype == DType::Float16)
    return mlir::Float16Type::get(context);
  if (dtype == DType::BFloat16)
    return mlir::BFloat16Type::get(context);
  if (dtype == DType::Float32)
    return mlir::Float32Type::get(context);
  if (dtype == DType::Float64)
    return mlir::Float64Type::get(context);
  return mlir::IntegerType::get(context, getBitWidth(dtype));
}

Number Number::highest(DType dtype) {
  if (dsl::isFloat(dtype))
    return HUGE_VAL;
  if (isUnsigned(dtype))
    return llvm::maxUIntN(getBitWidth(dtype));
  return llvm::maxIntN(getBitWidth(dtype));
}

Number Number::lowest(DType dtype) {
  if (dsl::isFloat(dtype))
    return -HUGE_VAL;
  return isUnsigned(dtype) ? 0 : llvm::minIntN(getBitWidth(dtype));
}

Number Number::largestFinite(DType dtype) {
  switch (dtype) {
  case DType::Float16:
    return 0x1.ffcp15;
  case DType::BFloat16:
    return 0x1.fep127;
  case DType::Float32:
    return double(FLT_MAX);
  case DType::Float64:
    return DBL_MAX;
  default:
    return highest(dtype);
  }
}

double Number::toDouble() const {
  return std::visit([](auto v) { return static_cast<double>(v); }, value);
}

int64_t Number::toInt() const {
  if (isFloat() && !(std::fabs(toDouble()) < 0x1p63))
    return INT64_MIN;
  return std::visit([](auto v) { return static_cast<int64_t>(v); }, value);
}

template <typename Op>
static Scalar convert(Scalar x, DType target) {
  mlir::Type type = getElementType(target, x.value.getContext());
  return x.builder->emit<Op>(target, type, x.value);
}

static Scalar convertFloatToInteger(Scalar x, DType target) {
  // arith.fptosi gives poison out of range, which could pass an index's clamp.
  // These widths and the lowest integer are what PyTorch gets on x86-64.
  bool isWide = target == DType::Int64 || target == DType::UInt8;
  DType via = isWide ? DType::Int64 : DType::Int32;
  Number lowest = Number::lowest(via);
  Scalar fits = abs(x) < -lowest.toDouble();
  return select(fits, convert<arith::FPToSIOp>(x, via), lowest).to(target);
}

Scalar Scalar::to(DType target) const {
  if (target == dtype)
    return *this;
  if (target == DType::Bool)
    return *this != 0;
  if (isHalf(dtype) || isHalf(target)) {
    Scalar wide = Scalar{builder, value, getWorkingDType(dtype)};
    return {builder, wide.to(getWorkingDType(target)).value, target};
  }
  bool widens = getBitWidth(target) > getBitWidth(dtype);
  if (isFloat(dtype) && isFloat(target))
    return widens ? convert<arith::ExtFOp>(*this, target)
                  : convert<arith::TruncFOp>(*this, target);
  if (isFloat(dtype))
    return convertFloatToInteger(*this, target);
  if (isFloat(target))
    return isUnsigned(dtype) ? convert<arith::UIToFPOp>(*this, target)
                             : convert<arith::SIToFPOp>(*this, target);
  if (widens)
    return isUnsigned(dtype) ? convert<arith::ExtUIOp>(*this, target)
                             : convert<arith::ExtSIOp>(*this, target);
  if (getBitWidth(target) < getBitWidth(dtype))
    return convert<arith::TruncIOp>(*this, target);
  return {builder, value, target};
}

Scalar Scalar::rounded() const {
  if (!isHalf(dtype))
    return *this;
  mlir::Type narrow = getElementType(dtype, value.getContext());
  if (std::optional<Number> known = getConstant())
    return builder->constant(
        mlir::FloatAttr::get(narrow, known->toDouble()).getValueAsDouble(),
        dtype);
  Scalar stored = builder->emit<arith::TruncFOp>(dtype, narrow, value);
  return builder->emit<arith::ExtFOp>(dtype, value.getType(), stored.value);
}

std::optional<Size> Scalar::getSize() const {
  if (dtype != DType::Int64)
    return std::nullopt;
  if (std::optional<Number> known = getConstant())
    return known->toInt();
  auto cast = value.getDefiningOp<arith::IndexCastOp>();
  if (!cast || !llvm::isa_and_present<BoundedOp, SizeOp, mlir::tensor::DimOp>(
                   cast.getIn().getDefiningOp()))
    return std::nullopt;
  return Size::of(cast.getIn());
}

std::optional<Number> Scalar::getConstant() const {
  mlir::Attribute constant;
  if (!mlir::matchPattern(value, mlir::m_Constant(&constant)))
    return std::nullopt;
  if (auto real = llvm::dyn_cast<mlir::FloatAttr>(constant))
    return real.getValueAsDouble();
  auto integer = llvm::dyn_cast<mlir::IntegerAttr>(constant);
  if (!integer)
    return std::nullopt;
  llvm::APInt bits = integer.getValue();
  if (dtype == DType::Bool)
    return Number(!bits.isZero());
  return isUnsigned(dtype) ? Number(bits.getZExtValue())
                           : Number(bits.getSExtValue());
}

/// Gives a number the dtype of the other term.
static std::pair<Scalar, Scalar> resolve(Term a, Term b) {
  Scalar known = std::get<Scalar>(std::holds_alternative<Scalar>(a) ? a : b);
  auto toScalar = [&](Term term) {
    if (auto *number = std::get_if<Number>(&term))
      return known.builder->constant(*number, known.dtype);
    assert(std::get<Scalar>(term).dtype == known.dtype && "mixed dtypes");
    return std::get<Scalar>(term);
  };
  return {toScalar(a), toScalar(b)};
}

namespace {
/// Two operands that are both sizes, and not both constants.
struct SizePair {
  static std::optional<SizePair> of(Term left, Term right) {
    auto [a, b] = resolve(left, right);
    std::optional<Size> first = a.getSize(), second = b.getSize();
    if (!first || !second || (first->isStatic() && second->isStatic()))
      return std::nullopt;
    return SizePair{*a.builder, *first, *second};
  }

  /// Whether their sum and product are far from overflow for likely sizes.
  bool isModest() const {
    return std::abs(double(a.estimate())) * std::abs(double(b.estimate())) <
           0x1p56;
  }

  Builder &builder;
  Size a, b;
};
} // namespace

template <typename FloatOp, typename SignedOp = FloatOp,
          typename UnsignedOp = SignedOp, typename BoolOp = UnsignedOp>
static Scalar binary(Term left, Term right) {
  auto [a, b] = resolve(left, right);
  if (isFloat(a.dtype))
    return a.builder->emit<FloatOp>(a.dtype, a.value, b.value);
  if (a.dtype == DType::Bool)
    return a.builder->emit<BoolOp>(a.dtype, a.value, b.value);
  if (isUnsigned(a.dtype))
    return a.builder->emit<UnsignedOp>(a.dtype, a.value, b.value);
  return a.builder->emit<SignedOp>(a.dtype, a.value, b.value);
}

template <typename Op>
static Scalar unary(Scalar x) {
  return x.builder->emit<Op>(x.dtype, x.value);
}

Scalar operator+(Term a, Term b) {
  if (auto sizes = SizePair::of(a, b); sizes && sizes->isModest())
    return sizes->builder.size(sizes->a + sizes->b);
  return binary<arith::AddFOp, arith::AddIOp, arith::AddIOp, arith::OrIOp>(a,
                                                                           b);
}

Scalar operator-(Term a, Term b) {
  if (auto sizes = SizePair::of(a, b); sizes && sizes->isModest())
    return sizes->builder.size(sizes->a - sizes->b);
  return binary<arith::SubFOp, arith::SubIOp>(a, b);
}

Scalar operator*(Term a, Term b) {
  if (auto sizes = SizePair::of(a, b); sizes && sizes->isModest())
    return sizes->builder.size(sizes->a * sizes->b);
  return binary<arith::MulFOp, arith::MulIOp>(a, b);
}

/// Replaces the integer divisors that can trap, 0 and -1, with 1.
static Scalar makeSafeDivisor(Scalar b) {
  if (isFloat(b.dtype))
    return b;
  return select(isUnsigned(b.dtype) ? b == 0 : (b == 0) | (b == -1), 1, b);
}

std::optional<Scalar> divideSizes(Scalar a, Scalar b) {
  auto sizes = SizePair::of(a, b);
  if (!sizes || !Size(1).isAtMost(sizes->b))
    return std::nullopt;
  if (std::optional<int64_t> known = sizes->b.getConstant()) {
    // As a size, -n / d is (d - 1) * n / d - n, whose product must not wrap.
    if (*known > INT64_MAX / kMaxElements &&
        sizes->a.divide(*known).first.getBounds().min < INT64_MIN / *known)
      return std::nullopt;
    return a.builder->size(a.builder->floorDiv(sizes->a, *known));
  }
  std::optional<Size> quotient = sizes->a.divideExactly(sizes->b);
  return quotient ? std::optional(a.builder->size(*quotient)) : std::nullopt;
}

Scalar operator/(Term left, Term right) {
  auto [a, b] = resolve(left, right);
  if (std::optional<Size> size = a.getSize(); size && Size(0).isAtMost(*size))
    if (std::optional<Scalar> quotient = divideSizes(a, b))
      return *quotient;
  Scalar quotient = binary<arith::DivFOp, arith::DivSIOp, arith::DivUIOp>(
      a, makeSafeDivisor(b));
  if (isFloat(a.dtype) || isUnsigned(a.dtype))
    return quotient;
  return select(b == -1, -a, quotient);
}

Scalar operator%(Term left, Term right) {
  auto [a, b] = resolve(left, right);
  return binary<arith::RemFOp, arith::RemSIOp, arith::RemUIOp>(
      a, makeSafeDivisor(b));
}

Scalar operator-(Scalar x) {
  return isFloat(x.dtype) ? unary<arith::NegFOp>(x) : 0 - x;
}

Scalar operator&(Term a, Term b) { return binary<arith::AndIOp>(a, b); }
Scalar operator|(Term a, Term b) { return binary<arith::OrIOp>(a, b); }
Scalar operator^(Term a, Term b) { return binary<arith::XOrIOp>(a, b); }
Scalar operator~(Scalar x) { return x ^ -1; }

static Scalar isShiftCount(Scalar count) {
  return (count >= 0) & (count < getBitWidth(count.dtype));
}

Scalar operator<<(Term left, Term right) {
  auto [x, count] = resolve(left, right);
  return select(isShiftCount(count), binary<arith::ShLIOp>(x, count), 0);
}

Scalar operator>>(Term left, Term right) {
  auto [x, count] = resolve(left, right);
  Scalar fits = isShiftCount(count);
  if (isUnsigned(x.dtype))
    return select(fits, binary<arith::ShRUIOp>(x, count), 0);
  return binary<arith::ShRSIOp>(x,
                                select(fits, count, getBitWidth(x.dtype) - 1));
}

Scalar reinterpret(Scalar x, DType target) {
  auto typeOf = [&](DType dtype) {
    return getElementType(dtype, x.value.getContext());
  };
  if (isHalf(x.dtype))
    x = x.builder->emit<arith::TruncFOp>(x.dtype, typeOf(x.dtype), x.value);
  x = x.builder->emit<arith::BitcastOp>(target, typeOf(target), x.value);
  if (!isHalf(target))
    return x;
  return x.builder->emit<arith::ExtFOp>(target, typeOf(DType::Float32),
                                        x.value);
}

using FloatTest = arith::CmpFPredicate;
using IntTest = arith::CmpIPredicate;

static Scalar compare(Term left, Term right, FloatTest onFloats,
                      IntTest onSigned, IntTest onUnsigned) {
  auto [a, b] = resolve(left, right);
  if (auto sizes = SizePair::of(a, b)) {
    // The answer is known if it is the same for each order that they may have.
    Size x = sizes->a, y = sizes->b;
    bool mayBeLess = !y.isAtMost(x), mayBeMore = !x.isAtMost(y);
    bool mayBeEqual = x.isStatic()
                          ? !(x.isAtMost(y - 1) || (y + 1).isAtMost(x))
                          : !((x + 1).isAtMost(y) || y.isAtMost(x - 1));
    std::array<bool, 2> answers = {false, false};
    for (auto [order, isPossible] :
         llvm::enumerate(std::array{mayBeLess, mayBeEqual, mayBeMore}))
      answers[arith::applyCmpPredicate(onSigned, llvm::APInt(64, order),
                                       llvm::APInt(64, 1))] |= isPossible;
    if (answers[0] != answers[1])
      return a.builder->constant(answers[1], DType::Bool);
  }
  if (isFloat(a.dtype))
    return a.builder->emit<arith::CmpFOp>(DType::Bool, onFloats, a.value,
                                          b.value);
  return a.builder->emit<arith::CmpIOp>(
      DType::Bool, isUnsigned(a.dtype) ? onUnsigned : onSigned, a.value,
      b.value);
}

Scalar operator==(Term a, Term b) {
  return compare(a, b, FloatTest::OEQ, IntTest::eq, IntTest::eq);
}

Scalar operator!=(Term a, Term b) {
  return compare(a, b, FloatTest::UNE, IntTest::ne, IntTest::ne);
}

Scalar operator<(Term a, Term b) {
  return compare(a, b, FloatTest::OLT, IntTest::slt, IntTest::ult);
}

Scalar operator<=(Term a, Term b) {
  return compare(a, b, FloatTest::OLE, IntTest::sle, IntTest::ule);
}

Scalar operator>(Term a, Term b) {
  return compare(a, b, FloatTest::OGT, IntTest::sgt, IntTest::ugt);
}

Scalar operator>=(Term a, Term b) {
  return compare(a, b, FloatTest::OGE, IntTest::sge, IntTest::uge);
}

Scalar isNaN(Scalar x) { return x != x; }
Scalar isFinite(Scalar x) { return abs(x) < HUGE_VAL; }

Scalar select(Scalar condition, Term ifTrue, Term ifFalse) {
  auto [a, b] = resolve(ifTrue, ifFalse);
  return a.builder->emit<arith::SelectOp>(a.dtype, condition.value, a.value,
                                          b.value);
}

Scalar maximum(Term a, Term b) {
  if (auto sizes = SizePair::of(a, b)) {
    if (sizes->a.isAtMost(sizes->b))
      return sizes->builder.size(sizes->b);
    if (sizes->b.isAtMost(sizes->a))
      return sizes->builder.size(sizes->a);
  }
  return binary<arith::MaximumFOp, arith::MaxSIOp, arith::MaxUIOp>(a, b);
}

Scalar minimum(Term a, Term b) {
  if (auto sizes = SizePair::of(a, b)) {
    if (sizes->a.isAtMost(sizes->b))
      return sizes->builder.size(sizes->a);
    if (sizes->b.isAtMost(sizes->a))
      return sizes->builder.size(sizes->b);
  }
  return binary<arith::MinimumFOp, arith::MinSIOp, arith::MinUIOp>(a, b);
}

Scalar abs(Scalar x) {
  if (isUnsigned(x.dtype))
    return x;
  return isFloat(x.dtype) ? unary<math::AbsFOp>(x) : maximum(x, -x);
}

Scalar atan2(Term y, Term x) { return binary<math::Atan2Op>(y, x); }
Scalar copySign(Term magnitude, Term sign) {
  return binary<math::CopySignOp>(magnitude, sign);
}
Scalar pow(Term base, Term exponent) {
  return binary<math::PowFOp>(base, exponent);
}
Scalar ceil(Scalar x) { return unary<math::CeilOp>(x); }
Scalar floor(Scalar x) { return unary<math::FloorOp>(x); }
Scalar roundEven(Scalar x) { return unary<math::RoundEvenOp>(x); }
Scalar trunc(Scalar x) { return unary<math::TruncOp>(x); }
Scalar sqrt(Scalar x) { return unary<math::SqrtOp>(x); }
Scalar rsqrt(Scalar x) { return unary<math::RsqrtOp>(x); }
Scalar exp(Scalar x) { return unary<math::ExpOp>(x); }
Scalar expm1(Scalar x) { return unary<math::ExpM1Op>(x); }
Scalar log(Scalar x) { return unary<math::LogOp>(x); }
Scalar log1p(Scalar x) { return unary<math::Log1pOp>(x); }
Scalar log2(Scalar x) { return unary<math::Log2Op>(x); }
Scalar log10(Scalar x) { return unary<math::Log10Op>(x); }
Scalar sin(Scalar x) { return unary<math::SinOp>(x); }
Scalar cos(Scalar x) { return unary<math::CosOp>(x); }
Scalar tan(Scalar x) { return unary<math::TanOp>(x); }
Scalar tanh(Scalar x) { return unary<math::TanhOp>(x); }
Scalar erf(Scalar x) { return unary<math::ErfOp>(x); }
Scalar exp2(Scalar x) { return unary<math::Exp2Op>(x); }
Scalar erfc(Scalar x) { return unary<math::ErfcOp>(x); }
Scalar asin(Scalar x) { return unary<math::AsinOp>(x); }
Scalar acos(Scalar x) { return unary<math::AcosOp>(x); }
Scalar atan(Scalar x) { return unary<math::AtanOp>(x); }
Scalar sinh(Scalar x) { return unary<math::SinhOp>(x); }
Scalar cosh(Scalar x) { return unary<math::CoshOp>(x); }
Scalar asinh(Scalar x) { return unary<math::AsinhOp>(x); }
Scalar acosh(Scalar x) { return unary<math::AcoshOp>(x); }
Scalar atanh(Scalar x) { return unary<math::AtanhOp>(x); }

} // namespace ingle::te::dsl

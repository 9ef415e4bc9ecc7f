//===- ExpandMath.cpp - Hot math functions as inline arithmetic -----------===//
//
// Upstream's approximations flush denormal results, and its tanh and erf are
// slower or stop short of 1, which GELU turns into a large error. The
// polynomials here are minimax fits of the relative error, with coefficients
// from the constant term up.
//
//===----------------------------------------------------------------------===//

#include "ingle/Backend/Common/ExpandMath.h"

#include "ingle/Backend/Backend.h"
#include "ingle/Backend/Passes.h"
#include "ingle/Backend/Target.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Phase.h"
#include "ingle/Support/Types.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

#include <limits>
#include <numbers>

namespace ingle {
#define GEN_PASS_DEF_EXPANDMATH
#include "ingle/Backend/Passes.h.inc"
} // namespace ingle

using namespace mlir;
using namespace ingle;
using Predicate = arith::CmpFPredicate;

static constexpr int kMantissaBits = 23;
static constexpr int kExponentBias = 127;
static constexpr float kInfinity = std::numeric_limits<float>::infinity();
/// Adding this rounds a small float to an integer, which is then in the low
/// bits of the sum.
static constexpr float kRounder = 0x1.8p23F;
/// Their sum is ln 2. The first is short, so its multiples are exact.
static constexpr float kLn2High = 0.693359375F;
static constexpr float kLn2Low = -2.12194440e-4F;

namespace {
/// Builds functions of one type: f32, or a vector of it.
class FloatMath {
public:
  FloatMath(Operation *op, const Target &target)
      : builder(op->getLoc(), op), target(target),
        floatType(op->getResult(0).getType()),
        intType(withElement(floatType, builder.getI32Type())) {}

  /// 2^n * e^r, where n is the integer nearest to x / ln 2.
  Value exp(Value x) {
    // Masked scores are common, and underflow is slow on some CPUs.
    Value vanishes = compare(Predicate::OLT, x, constant(-104));
    x = atMost(select(vanishes, constant(0), x), 89);
    Value rounded =
        fma(x, constant(std::numbers::log2e_v<float>), constant(kRounder));
    Value n = sub(rounded, constant(kRounder));
    Value r = fma(n, constant(-kLn2Low), fma(n, constant(-kLn2High), x));
    Value power = polynomial(r, {1, 1, 0.49999994F, 0.166665211F, 0.0416682772F,
                                 0.00836868677F, 0.00138198235F});
    return select(vanishes, constant(0), scale(power, toInteger(rounded)));
  }

  /// n ln 2 + log(1 + f), where 1 + f is from sqrt(1/2) to sqrt(2).
  Value log(Value x) {
    Value isDenormal =
        compare(Predicate::OLT, x, constant(std::numeric_limits<float>::min()));
    Value bits = toBits(select(isDenormal, mul(x, constant(0x1p23F)), x));
    Value exponent = make<arith::ShRSIOp>(
        make<arith::SubIOp>(bits, bitsOf(std::numbers::sqrt2_v<float> / 2)),
        integer(kMantissaBits));
    Value f = sub(fromBits(make<arith::SubIOp>(bits, toExponentBits(exponent))),
                  constant(1));
    Value n = make<arith::SIToFPOp>(floatType, exponent);
    n = select(isDenormal, sub(n, constant(23)), n);

    Value tail = polynomial(f, {-0.499999911F, 0.333339512F, -0.250017941F,
                                0.199620545F, -0.165696934F, 0.149174452F,
                                -0.143128365F, 0.0874257162F});
    Value y = fma(n, constant(kLn2High),
                  fma(n, constant(kLn2Low), fma(mul(f, f), tail, f)));
    y = select(compare(Predicate::OLT, x, constant(kInfinity)), y, x);
    y = select(compare(Predicate::OEQ, x, constant(0)), constant(-kInfinity),
               y);
    return select(compare(Predicate::OLT, x, constant(0)),
                  constant(std::numeric_limits<float>::quiet_NaN()), y);
  }

  /// m / (m + 2), where m = e^2|x| - 1. From 10 on that rounds to 1.
  Value tanh(Value x) {
    Value size = atMost(make<math::AbsFOp>(x), 10);
    Value m = exp2m1(mul(size, constant(2 * std::numbers::log2e_v<float>)));
    return make<math::CopySignOp>(make<arith::DivFOp>(m, add(m, constant(2))),
                                  x);
  }

  /// 1 - 2^(|x| p(|x|)), with p fitted to make it so. From 4 on that rounds to
  /// 1. One formula serves small and large x, with no division.
  Value erf(Value x) {
    Value size = atMost(make<math::AbsFOp>(x), 4);
    Value p =
        polynomial(size, {-1.62790704F, -0.918444693F, -0.148321569F,
                          0.0278522093F, -0.000265111186F, -0.00182816724F,
                          0.000557353836F, -5.97538456e-05F});
    return make<math::CopySignOp>(exp2m1(mul(size, p)), x);
  }

  Value expm1(Value x) {
    Value isSmall =
        compare(Predicate::OLT, make<math::AbsFOp>(x), constant(0.5));
    Value small = exp2m1(mul(x, constant(std::numbers::log2e_v<float>)));
    return make<math::CopySignOp>(
        select(isSmall, small, sub(exp(x), constant(1))), x);
  }

  /// The logarithm of the rounded sum, scaled by what the rounding lost.
  Value log1p(Value x) {
    Value sum = add(x, constant(1)), kept = sub(sum, constant(1));
    Value scale = select(compare(Predicate::OEQ, kept, x), constant(1),
                         make<arith::DivFOp>(x, kept));
    return select(compare(Predicate::OEQ, kept, constant(0)), x,
                  mul(log(sum), scale));
  }

  Value sin(Value x) {
    return select(compare(Predicate::OEQ, x, constant(0)), x, shiftedSin(x, 0));
  }
  Value cos(Value x) { return shiftedSin(x, 0.5); }

private:
  /// sin(x + halfTurns * pi), in float64. Each part of 1 / pi has 28 bits, so
  /// its product with any x is exact, and so is dropping whole turns from that.
  Value shiftedSin(Value x, double halfTurns) {
    constexpr int64_t kPartsOfInversePi[] = {0x517cc1b, 0x727220a, 0x94fe13a,
                                             0xbe8fa9a, 0x6ee06db, 0x14acc9e,
                                             0x21c820f};
    Type wide = withElement(floatType, builder.getF64Type());
    auto number = [&](double value) {
      return splat(wide, builder.getF64FloatAttr(value));
    };
    auto dropTurns = [&](Value angle) {
      Value turns = make<math::RoundEvenOp>(mul(angle, number(0.5)));
      return fma(turns, number(-2), angle);
    };
    x = make<arith::ExtFOp>(wide, x);
    Value angle = number(halfTurns), sign = number(1);
    for (auto [place, part] : llvm::enumerate(kPartsOfInversePi)) {
      double factor = std::ldexp(part, -28 * (int(place) + 1));
      angle = dropTurns(add(angle, dropTurns(mul(x, number(factor)))));
      // Staying near 0 leaves room for the bits of the next part.
      Value half = make<math::RoundEvenOp>(angle);
      angle = sub(angle, half);
      sign = mul(sign, fma(make<math::AbsFOp>(half), number(-2), number(1)));
    }
    // Taylor's series, in Horner's form.
    Value r = mul(angle, number(std::numbers::pi)), square = mul(r, r);
    Value sum = number(1);
    for (int power = 15; power > 1; power -= 2)
      sum = fma(mul(square, number(-1.0 / (power * (power - 1)))), sum,
                number(1));
    return make<arith::TruncFOp>(floatType, mul(mul(r, sign), sum));
  }

  /// 2^y - 1 for y from -126 to 127, without cancellation near 0.
  Value exp2m1(Value y) {
    // With the bias in the rounder, a shift of the sum gives 2^n.
    Value rounder = constant(kRounder + kExponentBias);
    Value rounded = add(y, rounder);
    Value r = sub(y, sub(rounded, rounder));
    Value power = fromBits(toExponentBits(toBits(rounded)));
    Value p = polynomial(r, {0.693147182F, 0.240226492F, 0.0555036739F,
                             0.00961830746F, 0.00133873895F, 0.000153836547F});
    return fma(mul(power, r), p, sub(power, constant(1)));
  }

  /// x * 2^n, rounded once, where 2^n itself may be out of range.
  Value scale(Value x, Value n) {
    // AVX-512 has an instruction for it. Elsewhere it would be a call.
    auto vector = dyn_cast<VectorType>(floatType);
    if (vector && vector.getShape() == ArrayRef<int64_t>{16} &&
        target.vectorBytes == 64)
      return LLVM::CallIntrinsicOp::create(builder, floatType,
                                           builder.getStringAttr("llvm.ldexp"),
                                           ValueRange{x, n})
          .getResult(0);
    Value half = make<arith::ShRSIOp>(n, integer(1));
    return mul(mul(x, powerOfTwo(half)),
               powerOfTwo(make<arith::SubIOp>(n, half)));
  }

  Value powerOfTwo(Value n) {
    return fromBits(
        toExponentBits(make<arith::AddIOp>(n, integer(kExponentBias))));
  }

  Value polynomial(Value x, ArrayRef<float> coefficients) {
    Value sum = constant(coefficients.back());
    for (float coefficient : llvm::reverse(coefficients.drop_back()))
      sum = fma(sum, x, constant(coefficient));
    return sum;
  }

  Value fma(Value a, Value b, Value c) {
    return target.has(Feature::FMA) ? make<math::FmaOp>(a, b, c)
                                    : add(mul(a, b), c);
  }

  /// Keeps NaN.
  Value atMost(Value x, float limit) {
    Value bound = constant(limit);
    return select(compare(Predicate::OLT, bound, x), bound, x);
  }

  template <typename OpT, typename... Args>
  Value make(Args... args) {
    return OpT::create(builder, args...);
  }
  Value add(Value a, Value b) { return make<arith::AddFOp>(a, b); }
  Value sub(Value a, Value b) { return make<arith::SubFOp>(a, b); }
  Value mul(Value a, Value b) { return make<arith::MulFOp>(a, b); }
  Value compare(Predicate predicate, Value a, Value b) {
    return make<arith::CmpFOp>(predicate, a, b);
  }
  Value select(Value condition, Value a, Value b) {
    return make<arith::SelectOp>(condition, a, b);
  }
  Value toBits(Value x) { return make<arith::BitcastOp>(intType, x); }
  Value fromBits(Value x) { return make<arith::BitcastOp>(floatType, x); }
  Value toExponentBits(Value n) {
    return make<arith::ShLIOp>(n, integer(kMantissaBits));
  }
  Value toInteger(Value rounded) {
    return make<arith::SubIOp>(toBits(rounded), bitsOf(kRounder));
  }

  Value splat(Type type, TypedAttr value) {
    if (auto vector = dyn_cast<VectorType>(type))
      value = DenseElementsAttr::get(vector, Attribute(value));
    return make<arith::ConstantOp>(value);
  }
  Value constant(float value) {
    return splat(floatType, builder.getF32FloatAttr(value));
  }
  Value integer(int32_t value) {
    return splat(intType, builder.getI32IntegerAttr(value));
  }
  Value bitsOf(float value) { return integer(llvm::bit_cast<int32_t>(value)); }

  ImplicitLocOpBuilder builder;
  const Target &target;
  Type floatType;
  Type intType;
};
} // namespace

static bool isConstantNumber(Value value) {
  if (auto broadcast = value.getDefiningOp<vector::BroadcastOp>())
    value = broadcast.getSource();
  APFloat number(0.0);
  return matchPattern(value, m_ConstantFloat(&number)) && !number.isNaN();
}

/// The maximum, if `wins` is "greater", or the minimum. Ordering the two zeros
/// as well would take twice the instructions.
static Value buildExtremum(ImplicitLocOpBuilder &builder, Predicate wins,
                           Value a, Value b) {
  if (isConstantNumber(b))
    std::swap(a, b);
  Value winner = arith::SelectOp::create(
      builder, arith::CmpFOp::create(builder, wins, a, b), a, b);
  if (isConstantNumber(a))
    return winner;
  Value isNaN = arith::CmpFOp::create(builder, Predicate::UNO, a, a);
  return arith::SelectOp::create(builder, isNaN, a, winner);
}

static Value expandReduction(ImplicitLocOpBuilder &builder,
                             vector::ReductionOp op) {
  bool isMaximum = op.getKind() == vector::CombiningKind::MAXIMUMF;
  VectorType type = op.getSourceVectorType();
  if ((!isMaximum && op.getKind() != vector::CombiningKind::MINIMUMF) ||
      type.getRank() != 1 || type.isScalable() || op.isMasked())
    return {};
  Predicate wins = isMaximum ? Predicate::OGT : Predicate::OLT;
  Value lanes = op.getVector();
  for (int64_t count = type.getNumElements(); count > 1;) {
    // The halves of an odd count share a lane, which does no harm.
    int64_t half = (count + 1) / 2;
    auto slice = [&](int64_t first) -> Value {
      return vector::ShuffleOp::create(
          builder, lanes, lanes,
          llvm::to_vector(llvm::seq(first, first + half)));
    };
    Value low = slice(0);
    lanes = buildExtremum(builder, wins, low, slice(count - half));
    count = half;
  }
  Value result = vector::ExtractOp::create(builder, lanes, 0);
  return op.getAcc() ? buildExtremum(builder, wins, op.getAcc(), result)
                     : result;
}

using Formula = Value (FloatMath::*)(Value);

/// The inline code for a function of float32, or null.
static Formula findFormula(Operation *op, const Backend &backend) {
  auto withoutLibm = [&](Formula formula) {
    return backend.hasLibm() ? nullptr : formula;
  };
  Formula formula =
      TypeSwitch<Operation *, Formula>(op)
          .Case([](math::ExpOp) { return &FloatMath::exp; })
          .Case([](math::LogOp) { return &FloatMath::log; })
          .Case([](math::TanhOp) { return &FloatMath::tanh; })
          .Case([](math::ErfOp) { return &FloatMath::erf; })
          .Case([&](math::ExpM1Op) { return withoutLibm(&FloatMath::expm1); })
          .Case([&](math::Log1pOp) { return withoutLibm(&FloatMath::log1p); })
          .Case([&](math::SinOp) { return withoutLibm(&FloatMath::sin); })
          .Case([&](math::CosOp) { return withoutLibm(&FloatMath::cos); })
          .Default(Formula());
  return formula && getElementTypeOrSelf(op->getOperand(0)).isF32() ? formula
                                                                    : nullptr;
}

bool ingle::callsLibm(Operation *op, const Backend &backend) {
  return isa<arith::RemFOp, math::AcoshOp, math::AcosOp, math::AsinhOp,
             math::AsinOp, math::Atan2Op, math::AtanhOp, math::AtanOp,
             math::CbrtOp, math::CoshOp, math::CosOp, math::ErfcOp, math::ErfOp,
             math::Exp2Op, math::ExpM1Op, math::ExpOp, math::Log10Op,
             math::Log1pOp, math::Log2Op, math::LogOp, math::PowFOp,
             math::SinhOp, math::SinOp, math::TanhOp, math::TanOp>(op) &&
         !findFormula(op, backend);
}

/// Returns what replaces `op`, or null to keep it.
static Value expand(Operation *op, const Target &target) {
  if (Formula formula = findFormula(op, *target.backend))
    return (FloatMath(op, target).*formula)(op->getOperand(0));
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  auto classify = [&](llvm::FPClassTest classes) -> Value {
    return LLVM::IsFPClass::create(builder, op->getResult(0).getType(),
                                   op->getOperand(0),
                                   static_cast<uint32_t>(classes));
  };
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](math::IsInfOp) { return classify(llvm::fcInf); })
      .Case([&](math::IsNormalOp) { return classify(llvm::fcNormal); })
      .Case([&](math::ClampFOp clamp) {
        Value capped = buildExtremum(builder, Predicate::OLT, clamp.getValue(),
                                     clamp.getMax());
        return buildExtremum(builder, Predicate::OGT, capped, clamp.getMin());
      })
      .Case([&](arith::MaximumFOp max) {
        return buildExtremum(builder, Predicate::OGT, max.getLhs(),
                             max.getRhs());
      })
      .Case([&](arith::MinimumFOp min) {
        return buildExtremum(builder, Predicate::OLT, min.getLhs(),
                             min.getRhs());
      })
      .Case([&](vector::ReductionOp reduction) {
        return expandReduction(builder, reduction);
      })
      .Default(Value());
}

namespace {
struct ExpandMathPass : ingle::impl::ExpandMathBase<ExpandMathPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!function->hasAttr(kTargetAttr) || getPhase(function) != Phase::Loops)
      return;
    FailureOr<Target> target = getTarget(function);
    if (failed(target))
      return signalPassFailure();
    function.walk([&](Operation *op) {
      if (Value replacement = expand(op, *target)) {
        op->getResult(0).replaceAllUsesWith(replacement);
        op->erase();
      }
    });
  }
};
} // namespace

//===- ExpandMath.cpp - Math functions as inline arithmetic ---------------===//
//
// LLVM turns a math function of a vector into a call of libm for each lane, and
// a GPU has no libm. This pass chooses the formula from Math/ that stands for
// each such op. docs/math-functions.md says why no library gives them.
//
//===----------------------------------------------------------------------===//

#include "ingle/Backend/Common/ExpandMath.h"

#include "Math/Functions.h"
#include "Math/Interleave.h"
#include "ingle/Backend/Passes.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Phase.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

namespace ingle {
#define GEN_PASS_DEF_EXPANDMATH
#include "ingle/Backend/Passes.h.inc"
} // namespace ingle

using namespace mlir;
using namespace ingle;
using Predicate = arith::CmpFPredicate;
using vmath::Lanes;
using vmath::MathBuilder;

/// The constant that a value is, or that it broadcasts.
static Attribute findConstant(Value value) {
  if (auto broadcast = value.getDefiningOp<vector::BroadcastOp>())
    value = broadcast.getSource();
  Attribute constant;
  return matchPattern(value, m_Constant(&constant)) ? constant : nullptr;
}

//===----------------------------------------------------------------------===//
// Maxima and minima
//===----------------------------------------------------------------------===//

static bool isConstantNumber(Value value) {
  Attribute constant = findConstant(value);
  APFloat number(0.0);
  return constant && matchPattern(constant, m_ConstantFloat(&number)) &&
         !number.isNaN();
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

//===----------------------------------------------------------------------===//
// Functions of floats
//===----------------------------------------------------------------------===//

using UnaryFormula = Lanes (*)(Lanes);
using BinaryFormula = Lanes (*)(Lanes, Lanes);

static UnaryFormula findUnaryFormula(Operation *op) {
  using namespace math;
  return TypeSwitch<Operation *, UnaryFormula>(op)
      .Case([](AcoshOp) { return vmath::acosh; })
      .Case([](AcosOp) { return vmath::acos; })
      .Case([](AsinhOp) { return vmath::asinh; })
      .Case([](AsinOp) { return vmath::asin; })
      .Case([](AtanhOp) { return vmath::atanh; })
      .Case([](AtanOp) { return vmath::atan; })
      .Case([](CbrtOp) { return vmath::cbrt; })
      .Case([](CoshOp) { return vmath::cosh; })
      .Case([](CosOp) { return vmath::cos; })
      .Case([](ErfcOp) { return vmath::erfc; })
      .Case([](ErfOp) { return vmath::erf; })
      .Case([](Exp2Op) { return vmath::exp2; })
      .Case([](ExpM1Op) { return vmath::expm1; })
      .Case([](ExpOp) { return vmath::exp; })
      .Case([](Log10Op) { return vmath::log10; })
      .Case([](Log1pOp) { return vmath::log1p; })
      .Case([](Log2Op) { return vmath::log2; })
      .Case([](LogOp) { return vmath::log; })
      .Case([](SinhOp) { return vmath::sinh; })
      .Case([](SinOp) { return vmath::sin; })
      .Case([](TanhOp) { return vmath::tanh; })
      .Case([](TanOp) { return vmath::tan; })
      .Default(UnaryFormula());
}

static BinaryFormula findBinaryFormula(Operation *op) {
  return TypeSwitch<Operation *, BinaryFormula>(op)
      .Case([](arith::RemFOp) { return vmath::fmod; })
      .Case([](math::Atan2Op) { return vmath::atan2; })
      .Case([](math::PowFOp) { return vmath::pow; })
      .Default(BinaryFormula());
}

static UnaryFormula findRoundingFormula(Operation *op) {
  return TypeSwitch<Operation *, UnaryFormula>(op)
      .Case([](math::CeilOp) { return vmath::ceil; })
      .Case([](math::FloorOp) { return vmath::floor; })
      .Case([](math::RoundEvenOp) { return vmath::roundEven; })
      .Case([](math::RoundOp) { return vmath::round; })
      .Case([](math::TruncOp) { return vmath::trunc; })
      .Default(UnaryFormula());
}

static bool hasFormulas(Type type) {
  return isa<BFloat16Type, Float16Type, Float32Type, Float64Type>(
      getElementTypeOrSelf(type));
}

bool ingle::isInlineFunction(Operation *op) {
  return (findUnaryFormula(op) || findBinaryFormula(op)) &&
         hasFormulas(op->getResult(0).getType());
}

/// A 16-bit float is worked on in float32.
static Lanes getWorkingLanes(MathBuilder &builder, Value value) {
  Lanes x{&builder, value};
  return x.getWidth() < 32 ? vmath::castFloats(x, builder.getF32Type()) : x;
}

static Value roundFor(Operation *op, Lanes y) {
  return vmath::castFloats(y, getElementTypeOrSelf(op->getResult(0))).value;
}

/// x, if `value` is e^x and nothing else needs it.
static Value findExponent(Value value) {
  auto exp = value.getDefiningOp<math::ExpOp>();
  return exp && exp->hasOneUse() &&
                 exp->getBlock() == value.user_begin()->getBlock() &&
                 isa<Float32Type, Float64Type>(getElementTypeOrSelf(value))
             ? exp.getOperand()
             : nullptr;
}

/// The pairs of ops at the heart of a sigmoid, a SiLU and a softplus.
static Value expandPair(MathBuilder &builder, Operation *op) {
  if (isa<math::Log1pOp>(op))
    if (Value x = findExponent(op->getOperand(0)))
      return vmath::log1pOfExp({&builder, x}).value;
  if (!isa<arith::AddFOp>(op))
    return nullptr;
  for (int side : {0, 1}) {
    Value x = findExponent(op->getOperand(side));
    Attribute other = findConstant(op->getOperand(1 - side));
    if (x && other && matchPattern(other, m_OneFloat()))
      return vmath::onePlusExp({&builder, x}).value;
  }
  return nullptr;
}

/// The sines and the cosines of one value in a block share nearly all the work.
/// The first does it for all.
static Value expandSinOrCos(MathBuilder &builder, Operation *op) {
  Value x = op->getOperand(0);
  auto others = llvm::filter_to_vector(x.getUsers(), [&](Operation *user) {
    return isa<math::SinOp, math::CosOp>(user) && user != op &&
           user->getBlock() == op->getBlock();
  });
  if (llvm::any_of(others,
                   [&](Operation *o) { return o->isBeforeInBlock(op); }))
    return nullptr;
  vmath::SinCos both = vmath::sinCos(getWorkingLanes(builder, x));
  auto take = [&](Operation *user) {
    return roundFor(user, isa<math::SinOp>(user) ? both.sin : both.cos);
  };
  for (Operation *other : others) {
    other->getResult(0).replaceAllUsesWith(take(other));
    other->erase();
  }
  return take(op);
}

static Value expandFunction(MathBuilder &builder, Operation *op) {
  if (op->getNumResults() != 1 || !hasFormulas(op->getResult(0).getType()))
    return nullptr;
  if (Value both = expandPair(builder, op))
    return both;
  if (isa<math::SinOp, math::CosOp>(op))
    return expandSinOrCos(builder, op);
  UnaryFormula unary = findUnaryFormula(op);
  if (!unary && !vmath::roundsNatively(builder.target))
    unary = findRoundingFormula(op);
  BinaryFormula binary = findBinaryFormula(op);
  if (!unary && !binary)
    return nullptr;
  Lanes x = getWorkingLanes(builder, op->getOperand(0));
  return roundFor(
      op, unary ? unary(x)
                : binary(x, getWorkingLanes(builder, op->getOperand(1))));
}

//===----------------------------------------------------------------------===//
// Ops for which a CPU has no vector instruction
//===----------------------------------------------------------------------===//

static Value expandDivision(MathBuilder &builder, Operation *op) {
  Lanes a{&builder, op->getOperand(0)}, b{&builder, op->getOperand(1)};
  // LLVM multiplies in place of dividing by a constant.
  if (!isa<VectorType>(a.value.getType()) || !a.getElement().isInteger() ||
      (a.getWidth() > 32 && !a.isDouble()) || findConstant(b.value) ||
      builder.target.needsHost())
    return nullptr;
  Lanes quotient =
      vmath::divideIntegers(a, b, isa<arith::DivSIOp, arith::RemSIOp>(op));
  return isa<arith::DivSIOp, arith::DivUIOp>(op) ? quotient.value
                                                 : (a - quotient * b).value;
}

static Value expandCast(MathBuilder &builder, Operation *op) {
  Lanes x{&builder, op->getOperand(0)};
  Type to = getElementTypeOrSelf(op->getResult(0));
  return vmath::needsInlineCast(x, to) && !op->hasAttr("roundingmode")
             ? vmath::castFloats(x, to).value
             : nullptr;
}

/// Before AVX-512, x86 converts vectors only of 32-bit integers. Most of those
/// that have 64 bits would fit.
static Value expandLongCast(MathBuilder &builder, Operation *op) {
  Lanes x{&builder, op->getOperand(0)};
  Type to = getElementTypeOrSelf(op->getResult(0)), i32 = builder.getI32Type();
  bool isFromFloat = isa<arith::FPToSIOp>(op);
  Type real = isFromFloat ? x.getElement() : to;
  if (!x.has(Feature::X86V1) || x.has(Feature::X86V4) ||
      !isa<VectorType>(x.value.getType()) ||
      !isa<Float32Type, Float64Type>(real) ||
      !(isFromFloat ? to : x.getElement()).isInteger(64))
    return nullptr;
  Lanes isLarge = isFromFloat ? vmath::abs(x) >= 0x1p31
                              : shiftDown(x + (int64_t{1} << 31), 32) != 0;
  auto convertLong = [&]() -> vmath::LanesList {
    return {{&builder, builder.clone(*op)->getResult(0)}};
  };
  auto convertShort = [&]() -> vmath::LanesList {
    return {isFromFloat
                ? x.cast<arith::FPToSIOp>(i32).cast<arith::ExtSIOp>(to)
                : x.cast<arith::TruncIOp>(i32).cast<arith::SIToFPOp>(to)};
  };
  return branch(isLarge, convertLong, convertShort)[0].value;
}

//===----------------------------------------------------------------------===//
// The pass
//===----------------------------------------------------------------------===//

/// Returns what replaces `op`, or null to keep it.
static Value expand(MathBuilder &builder, Operation *op) {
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
      .Case<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp>(
          [&](Operation *) { return expandDivision(builder, op); })
      .Case<arith::ExtFOp, arith::TruncFOp>(
          [&](Operation *) { return expandCast(builder, op); })
      .Case<arith::FPToSIOp, arith::SIToFPOp>(
          [&](Operation *) { return expandLongCast(builder, op); })
      .Default([&](Operation *) { return expandFunction(builder, op); });
}

/// An addition gets one if it is 1 + e^x.
static bool mayGetFormula(Operation *op) {
  return isInlineFunction(op) || isa<arith::AddFOp>(op);
}

/// A method's own float64 scalars are Python's numbers. A size or a branch may
/// hang on their last bit, so they get it from libm, as in Python.
static bool isOnPythonNumbers(Operation *op, func::FuncOp function) {
  return function.isPublic() && op->getResult(0).getType().isF64() &&
         mayGetFormula(op);
}

/// Adds the new ops to `chains` if a CPU would wait for them.
static void replaceWithExpansion(Operation *op, const Target &target,
                                 SmallVectorImpl<vmath::Expansion> &chains) {
  Operation *previous = op->getPrevNode();
  MathBuilder builder(op, target);
  Value replacement = expand(builder, op);
  if (!replacement)
    return;
  op->getResult(0).replaceAllUsesWith(replacement);
  // A GPU has other threads to run meanwhile.
  if (!target.needsHost() && mayGetFormula(op)) {
    vmath::Expansion &chain =
        chains.emplace_back(vmath::Expansion{op->getName(), {}});
    for (Operation *made = op->getPrevNode(); made != previous;
         made = made->getPrevNode())
      chain.ops.push_back(made);
    std::ranges::reverse(chain.ops);
  }
  op->erase();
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
    SmallVector<Operation *> ops;
    function.walk([&](Operation *op) {
      if (isa_and_present<arith::ArithDialect, math::MathDialect>(
              op->getDialect()) ||
          isa<vector::ReductionOp>(op))
        ops.push_back(op);
    });
    // From the last, so that an op can take over the work of its operand.
    SmallVector<vmath::Expansion, 0> chains;
    for (Operation *op : llvm::reverse(ops)) {
      bool isLaunched = op->getParentOfType<gpu::LaunchOp>() != nullptr;
      if (isa<math::ExpOp>(op) && op->use_empty())
        op->erase();
      else if (isLaunched || !isOnPythonNumbers(op, function))
        replaceWithExpansion(op, isLaunched ? *target : target->getHost(),
                             chains);
    }
    std::ranges::reverse(chains);
    vmath::interleave(chains);
  }
};
} // namespace

//===- BFloat16.cpp - Keeping bfloat16 from a CPU's back end --------------===//

#include "BFloat16.h"

#include "ingle/Support/Types.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace ingle;

static bool holdsBF16(Type type) {
  return isa<FloatType, VectorType>(type) &&
         getElementTypeOrSelf(type).isBF16();
}

static bool isBF16Cast(Operation *op) {
  if (!isa<arith::ExtFOp, arith::TruncFOp>(op) || op->hasAttr("roundingmode"))
    return false;
  Type from = getElementTypeOrSelf(op->getOperand(0));
  Type to = getElementTypeOrSelf(op->getResult(0));
  return (from.isBF16() && to.isF32()) || (from.isF32() && to.isBF16());
}

/// Whether `op` takes or gives bf16 as numbers, and not just as bits.
static bool computesWithBF16(Operation *op) {
  if (isa<arith::BitcastOp, arith::ConstantOp, arith::SelectOp>(op) ||
      op->hasAttr("roundingmode"))
    return false;
  return (isa_and_present<arith::ArithDialect, math::MathDialect>(
              op->getDialect()) ||
          isa<LLVM::IsFPClass, vector::FMAOp, vector::ReductionOp>(op)) &&
         (llvm::any_of(op->getOperandTypes(), holdsBF16) ||
          llvm::any_of(op->getResultTypes(), holdsBF16));
}

/// As in PyTorch, a double or an integer is thus rounded to a float first.
/// Upstream's emulation would let a fold drop the rounding between two ops.
static void widenToF32(Operation *op) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  auto widen = [&](Type type) {
    return withElement(type, builder.getF32Type());
  };
  for (OpOperand &operand : op->getOpOperands())
    if (Value narrow = operand.get(); holdsBF16(narrow.getType()))
      operand.set(
          arith::ExtFOp::create(builder, widen(narrow.getType()), narrow));
  builder.setInsertionPointAfter(op);
  for (Value result : op->getResults()) {
    Type narrow = result.getType();
    if (!holdsBF16(narrow))
      continue;
    result.setType(widen(narrow));
    auto rounded = arith::TruncFOp::create(builder, narrow, result);
    result.replaceAllUsesExcept(rounded, rounded);
  }
}

//===----------------------------------------------------------------------===//
// Casts
//===----------------------------------------------------------------------===//

namespace {
/// What it takes to make a bf16 of an f32, from the least to the most.
enum class Narrowing {
  /// It is made of the bits of other bf16, and need never be an f32.
  Move,
  /// Its low half is zero.
  Shift,
  /// Its low half is zero if it is NaN, so rounding cannot turn that to a
  /// number.
  Round,
  RoundUnlessNaN,
};

/// Builds integer ops on the bits of a scalar or a vector.
class BitsBuilder : public ImplicitLocOpBuilder {
public:
  explicit BitsBuilder(Operation *op)
      : ImplicitLocOpBuilder(op->getLoc(), op) {}

  Value widen(Value narrow);
  Value narrow(Value wide);

private:
  Value move(Value wide);

  template <typename Op = arith::BitcastOp>
  Value convert(Value x, Type element) {
    return Op::create(*this, withElement(x.getType(), element), x);
  }
  Value getLike(Value x, int64_t number) {
    return createScalarOrSplatConstant(*this, getLoc(), x.getType(), number);
  }
  template <typename Op>
  Value apply(Value x, int64_t number) {
    return Op::create(*this, x, getLike(x, number));
  }
  Value takeHighHalf(Value bits) {
    return convert<arith::TruncIOp>(apply<arith::ShRUIOp>(bits, 16),
                                    getI16Type());
  }
};
} // namespace

/// It looks through `depth` ops.
static Narrowing findNarrowing(Value wide, int depth = 8) {
  using enum Narrowing;
  Operation *op = wide.getDefiningOp();
  if (!op || depth == 0)
    return RoundUnlessNaN;
  if (APFloat number(0.0); matchPattern(op, m_ConstantFloat(&number))) {
    if (number.bitcastToAPInt().countr_zero() >= 16)
      return Move;
    return number.isNaN() ? RoundUnlessNaN : Round;
  }
  if (isa<arith::ExtFOp>(op) && isBF16Cast(op))
    return Move;
  if (isa<arith::SIToFPOp, arith::UIToFPOp>(op))
    return getElementTypeOrSelf(op->getOperand(0)).isInteger(1) ? Shift : Round;

  auto withOperands = [&](Narrowing own) {
    for (Value operand : op->getOperands())
      if (own != RoundUnlessNaN && getElementTypeOrSelf(operand).isF32())
        own = std::max(own, findNarrowing(operand, depth - 1));
    return own;
  };
  // The mask of a comparison of f32 has their width, and so suits them.
  if (auto select = dyn_cast<arith::SelectOp>(op))
    return withOperands(
        select.getCondition().getDefiningOp<arith::CmpFOp>() ? Shift : Move);
  if (isa<arith::NegFOp, math::AbsFOp, math::CopySignOp, vector::BroadcastOp>(
          op))
    return withOperands(Move);
  if (isa<math::CeilOp, math::FloorOp, math::RoundEvenOp, math::TruncOp>(op))
    return withOperands(Shift);
  // A NaN from these has the payload of an operand, or none.
  if (isa<arith::AddFOp, arith::DivFOp, arith::MulFOp, arith::SubFOp,
          math::FmaOp, math::RsqrtOp, math::SqrtOp>(op))
    return withOperands(Round);
  return RoundUnlessNaN;
}

/// The i16 of a value whose narrowing is a move.
Value BitsBuilder::move(Value wide) {
  constexpr int64_t kSign = 0x8000, kSize = 0x7FFF;
  Operation *op = wide.getDefiningOp();
  if (isa<arith::ExtFOp>(op))
    return convert(op->getOperand(0), getI16Type());
  if (op->hasTrait<OpTrait::ConstantLike>())
    return takeHighHalf(convert(wide, getI32Type()));
  if (auto select = dyn_cast<arith::SelectOp>(op)) {
    Value ifTrue = move(select.getTrueValue());
    return arith::SelectOp::create(*this, select.getCondition(), ifTrue,
                                   move(select.getFalseValue()));
  }
  Value x = move(op->getOperand(0));
  if (isa<vector::BroadcastOp>(op))
    return vector::BroadcastOp::create(
        *this, withElement(wide.getType(), getI16Type()), x);
  if (isa<arith::NegFOp>(op))
    return apply<arith::XOrIOp>(x, kSign);
  Value size = apply<arith::AndIOp>(x, kSize);
  if (isa<math::AbsFOp>(op))
    return size;
  return arith::OrIOp::create(
      *this, size, apply<arith::AndIOp>(move(op->getOperand(1)), kSign));
}

Value BitsBuilder::narrow(Value wide) {
  constexpr int64_t kUnderHalf = 0x7FFF, kQuietNaN = 0x7FC00000;
  Narrowing narrowing = findNarrowing(wide);
  if (narrowing == Narrowing::Move)
    return convert(move(wide), getBF16Type());
  Value bits = convert(wide, getI32Type());
  if (narrowing >= Narrowing::Round) {
    // A tie goes to the even neighbour.
    Value isOdd = apply<arith::AndIOp>(apply<arith::ShRUIOp>(bits, 16), 1);
    bits = arith::AddIOp::create(*this, apply<arith::AddIOp>(bits, kUnderHalf),
                                 isOdd);
  }
  if (narrowing == Narrowing::RoundUnlessNaN) {
    Value isNaN =
        arith::CmpFOp::create(*this, arith::CmpFPredicate::UNO, wide, wide);
    bits =
        arith::SelectOp::create(*this, isNaN, getLike(bits, kQuietNaN), bits);
  }
  return convert(takeHighHalf(bits), getBF16Type());
}

Value BitsBuilder::widen(Value narrow) {
  Value bits =
      convert<arith::ExtUIOp>(convert(narrow, getI16Type()), getI32Type());
  return convert(apply<arith::ShLIOp>(bits, 16), getF32Type());
}

/// Replaces the casts of one direction.
template <typename Cast>
static void expandCasts(Operation *function,
                        Value (BitsBuilder::*expand)(Value)) {
  function->walk([&](Cast op) {
    if (!isBF16Cast(op))
      return;
    BitsBuilder builder(op);
    op.replaceAllUsesWith((builder.*expand)(op.getIn()));
    op.erase();
  });
}

void ingle::expandBF16Arithmetic(ModuleOp module) {
  // A GPU's kernels are in modules of their own, and keep their bf16.
  for (auto function : module.getOps<FunctionOpInterface>()) {
    function.walk([](Operation *op) {
      // Any other mode is left to be reported, since LLVM would ignore it.
      if (auto narrow = dyn_cast<arith::TruncFOp>(op);
          narrow && holdsBF16(narrow.getType()) &&
          narrow.getRoundingmode() == arith::RoundingMode::to_nearest_even)
        narrow.removeRoundingmodeAttr();
      if (computesWithBF16(op) && !isBF16Cast(op))
        widenToF32(op);
    });
    // Narrowing looks for the casts that widen, so those go last.
    expandCasts<arith::TruncFOp>(function, &BitsBuilder::narrow);
    expandCasts<arith::ExtFOp>(function, &BitsBuilder::widen);
  }
}

void ingle::keepBF16AsBits(LLVMTypeConverter &converter) {
  converter.addConversion([&converter](Type type) -> std::optional<Type> {
    if (!holdsBF16(type))
      return std::nullopt;
    return converter.convertType(
        withElement(type, IntegerType::get(type.getContext(), 16)));
  });
  // For the intrinsics that take bfloat, such as the dot product.
  auto reinterpret = [](OpBuilder &builder, Type type, ValueRange inputs,
                        Location loc) -> Value {
    if (inputs.size() != 1 || !LLVM::isCompatibleType(type) ||
        !LLVM::isCompatibleType(inputs.front().getType()) ||
        holdsBF16(type) == holdsBF16(inputs.front().getType()))
      return nullptr;
    return LLVM::BitcastOp::create(builder, loc, type, inputs.front());
  };
  converter.addSourceMaterialization(reinterpret);
  converter.addTargetMaterialization(reinterpret);
}

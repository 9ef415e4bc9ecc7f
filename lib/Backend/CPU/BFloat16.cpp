//===- BFloat16.cpp - Keeping bfloat16 from a CPU's back end --------------===//

#include "BFloat16.h"

#include "ingle/Support/Types.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/DialectConversion.h"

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

LogicalResult ingle::expandBF16Arithmetic(ModuleOp module) {
  SmallVector<Operation *> casts;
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
    function.walk([&](Operation *op) {
      if (isBF16Cast(op))
        casts.push_back(op);
    });
  }
  if (casts.empty())
    return success();
  RewritePatternSet patterns(module.getContext());
  arith::populateExpandBFloat16Patterns(patterns);
  ConversionTarget target(*module.getContext());
  target.addLegalDialect<arith::ArithDialect>();
  target.addDynamicallyLegalOp<arith::ExtFOp, arith::TruncFOp>(
      [](Operation *op) { return !isBF16Cast(op); });
  return applyPartialConversion(casts, target, std::move(patterns));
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

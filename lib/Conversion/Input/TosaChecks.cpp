//===- TosaChecks.cpp - TOSA that would be misread ------------------------===//
//
// Upstream's verifier passes forms that TOSA does not define, such as
// arithmetic on unsigned types or on bools, which its lowerings read as signed.
//
//===----------------------------------------------------------------------===//

#include "Tosa.h"

#include "ingle/Dialect/Ingle/IR/Diagnostics.h"

#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/Dialect/Tosa/Utils/ConversionUtils.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace ingle;

static bool onlyMovesElements(Operation *op) {
  using namespace tosa;
  return isa<ConcatOp, ConstOp, GatherOp, IdentityOp, IfOp, PadOp, ReshapeOp,
             ReverseOp, ScatterOp, SelectOp, SliceOp, TileOp, TransposeOp,
             VariableReadOp, VariableWriteOp, WhileOp, tosa::YieldOp>(op);
}

static bool canTakeUnsigned(Operation *op) {
  if (auto cast = dyn_cast<tosa::CastOp>(op))
    return isa<FloatType>(getElementTypeOrSelf(cast.getType()));
  return isa<tosa::MaxPool2dOp, tosa::RescaleOp>(op);
}

static bool canTakeBools(Operation *op) {
  using namespace tosa;
  return isa<BitwiseAndOp, BitwiseNotOp, BitwiseOrOp, BitwiseXorOp, CastOp,
             EqualOp, LogicalAndOp, LogicalNotOp, LogicalOrOp, LogicalXorOp,
             MulOp, ReduceAllOp, ReduceAnyOp>(op);
}

static InFlightDiagnostic refuseTosaOp(Operation *op, StringRef workaround) {
  InFlightDiagnostic diag = emitModelError(op->getLoc());
  diag.attachNote() << workaround;
  diag << "cannot compile " << op->getName().getStringRef();
  return diag;
}

static LogicalResult verifyTosaType(Operation *op, Type type, bool isOperand) {
  if (isa<UnrankedTensorType>(type))
    return refuseTosaOp(op, "give the function's arguments a rank")
           << " with " << type << ": its rank cannot be inferred";
  if (onlyMovesElements(op))
    return success();
  Type element = getElementTypeOrSelf(type);
  if (element.isUnsignedInteger() && !canTakeUnsigned(op))
    return refuseTosaOp(op, "convert to and from them with tosa.rescale")
           << " with " << type
           << ": TOSA does not define it for unsigned integers";
  if (isOperand && element.isInteger(1) && !canTakeBools(op))
    return refuseTosaOp(op, "convert them to integers with tosa.cast")
           << " with " << type << ": TOSA does not define it for bools";
  return success();
}

/// Upstream takes the sign of values from the attribute, and that of a zero
/// point that is no constant from its type.
static LogicalResult verifyRescaleSign(tosa::RescaleOp op, Value zeroPoint,
                                       StringRef attribute, bool isUnsigned) {
  bool hasUnsignedType = getElementTypeOrSelf(zeroPoint).isUnsignedInteger();
  if (hasUnsignedType && !isUnsigned)
    return refuseTosaOp(op, "set the attribute, or use a signless type")
           << ": " << attribute << " is false, but the type is "
           << getElementTypeOrSelf(zeroPoint);
  if (!hasUnsignedType && isUnsigned && !matchPattern(zeroPoint, m_Constant()))
    return refuseTosaOp(op, "make it a constant, or use an unsigned type")
           << ": with " << attribute << ", the zero point is a "
           << zeroPoint.getType() << " that may vary";
  return success();
}

static LogicalResult verifyTosaPadding(tosa::PadOp op) {
  SmallVector<int64_t> amounts;
  if (!tosa::getConstShapeValues(op.getPadding().getDefiningOp(), amounts) ||
      *llvm::min_element(amounts) >= 0)
    return success();
  return refuseTosaOp(op, "crop with tosa.slice")
         << " by " << *llvm::min_element(amounts)
         << ": TOSA does not define negative padding";
}

LogicalResult ingle::verifyTosaOp(Operation *op) {
  for (Type type : op->getOperandTypes())
    if (failed(verifyTosaType(op, type, /*isOperand=*/true)))
      return failure();
  for (Type type : op->getResultTypes())
    if (failed(verifyTosaType(op, type, /*isOperand=*/false)))
      return failure();
  if (auto pad = dyn_cast<tosa::PadOp>(op))
    return verifyTosaPadding(pad);
  if (auto tile = dyn_cast<tosa::TileOp>(op);
      tile && cast<ShapedType>(tile.getType()).getNumDynamicDims() > 1)
    return refuseTosaOp(op, "repeat the tensor with tosa.concat")
           << " to " << tile.getType() << ": at most one size may be dynamic";
  auto rescale = dyn_cast<tosa::RescaleOp>(op);
  return success(!rescale ||
                 (succeeded(verifyRescaleSign(rescale, rescale.getInputZp(),
                                              "input_unsigned",
                                              rescale.getInputUnsigned())) &&
                  succeeded(verifyRescaleSign(rescale, rescale.getOutputZp(),
                                              "output_unsigned",
                                              rescale.getOutputUnsigned()))));
}

LogicalResult ingle::refuseUnlowered(Operation *op) {
  if (isa<tosa::ConstShapeOp>(op))
    return success();
  return refuseTosaOp(op, "more forms have one if sizes are static, and shapes "
                          "and zero points are constants")
         << " of " << op->getOperandTypes()
         << ": MLIR has no lowering for this form";
}

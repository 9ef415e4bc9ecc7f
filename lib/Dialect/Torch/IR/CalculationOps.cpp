//===- CalculationOps.cpp - torch-mlir's type inference -------------------===//

#include "ingle/Dialect/Torch/IR/TorchOps.h"

using namespace mlir;

namespace ingle::torch {

/// Requires that a region ends with a `Yield` of one value for each result.
template <typename Yield>
static LogicalResult verifyCalculationRegion(Region &region) {
  Operation *op = region.getParentOp();
  Operation &last = region.front().back();
  if (!isa<Yield>(last) || last.getNumOperands() != op->getNumResults())
    return op->emitOpError() << "needs region " << region.getRegionNumber() + 1
                             << " to end with " << Yield::getOperationName()
                             << " of " << op->getNumResults() << " values";
  return success();
}

LogicalResult ShapeCalculateOp::verifyRegions() {
  if (failed(verifyCalculationRegion<ShapeCalculateYieldOp>(getBody())))
    return failure();
  return verifyCalculationRegion<ShapeCalculateYieldShapesOp>(getCalculation());
}

LogicalResult DtypeCalculateOp::verifyRegions() {
  if (failed(verifyCalculationRegion<DtypeCalculateYieldOp>(getBody())))
    return failure();
  return verifyCalculationRegion<DtypeCalculateYieldDtypesOp>(getCalculation());
}

} // namespace ingle::torch

//===- Costs.cpp - What a compute costs on a target -----------------------===//

#include "ingle/Backend/Common/Costs.h"

#include "ingle/Dialect/TE/Analysis/Contraction.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

ComputeKind te::classify(ComputeOp compute, const Target &target) {
  ReduceOp anchor = getAnchor(compute);
  if (!anchor)
    return ComputeKind::Map;
  int64_t lanes = getLanes(compute, target);
  Value column = getInnermost(compute.getIndices());
  Value term = getInnermost(anchor.getIndices());
  if (term && countTerms(compute) != 0 &&
      (!column || estimateCost(compute, term, lanes) <
                      estimateCost(compute, column, lanes)))
    return ComputeKind::RowReduction;
  return isContraction(anchor) ? ComputeKind::Contraction : ComputeKind::Window;
}

bool te::canBeTiled(ComputeOp compute) {
  return hasFixedExtents(compute) && countTerms(compute) != 0;
}

int64_t te::getFullLanes(ComputeOp compute, const Target &target) {
  ReduceOp anchor = getAnchor(compute);
  Type type = anchor ? anchor.getType(0) : compute.getType(0);
  // Narrow results mostly come from floats, which would take several registers.
  return target.vectorBytes / std::clamp<int64_t>(getElementBytes(type), 4, 8);
}

int64_t te::getLanes(ComputeOp compute, const Target &target) {
  int64_t full = getFullLanes(compute, target), lanes = full;
  std::optional<Contraction> product = Contraction::match(compute);
  if (product && product->getColumn())
    for (const ContractionOperand *operand : product->getOperandsAsWritten())
      lanes = countRegularLanes(operand->load, product->getColumn(), lanes);
  return lanes > 1 ? lanes : full;
}

bool te::isShuffled(const std::optional<Size> &stride) {
  constexpr int64_t kMaxStride = 4;
  return stride && stride->isStatic() && stride != 0 && stride != 1 &&
         std::abs(stride->getStatic()) <= kMaxStride;
}

/// The instructions of a vector load, if going lane by lane takes `scattered`.
static int64_t countLoadInstructions(LoadOp load, Value index, int64_t lanes,
                                     int64_t scattered) {
  std::optional<Size> stride = getLaneStride(load, index, lanes);
  if (stride == 0 || stride == 1)
    return 1;
  return isShuffled(stride)
             ? std::min(std::abs(stride->getStatic()) + 1, scattered)
             : scattered;
}

double te::estimateCost(ComputeOp compute, Value index, int64_t lanes) {
  ReduceOp anchor = getAnchor(compute);
  int64_t extent = getExtent(index).estimate(), perVector = 1;
  for (LoadOp load : getLoads(anchor))
    perVector +=
        countLoadInstructions(load, index, lanes, std::min(lanes, extent));
  double cost = countTerms(compute) / extent * llvm::divideCeil(extent, lanes) *
                perVector;
  // Each result folds its lanes into one, with a shuffle and an op per halving.
  if (index.getParentBlock() == anchor.getBody())
    cost += estimateProduct(getExtents(compute)) * 2 * llvm::Log2_64(lanes);
  return cost;
}

int64_t te::countInstructions(Block *body, Value laneIndex, int64_t lanes) {
  constexpr int64_t kTranscendental = 16;
  int64_t count = 0;
  for (Operation &op : *body) {
    auto load = dyn_cast<LoadOp>(op);
    if (load && laneIndex) {
      count += countLoadInstructions(load, laneIndex, lanes, 2 * lanes);
    } else if (isa<math::MathDialect>(op.getDialect())) {
      count += isa<math::AbsFOp, math::FmaOp>(op) ? 1 : kTranscendental;
    } else {
      count += !op.hasTrait<OpTrait::ConstantLike>();
    }
  }
  return count;
}

double te::estimateWork(ComputeOp compute, const Target &target) {
  int64_t lanes = getLanes(compute, target);
  Value column = getInnermost(compute.getIndices());
  double each = countInstructions(compute.getBody(), column, lanes);
  if (ChooseOp choice = getChoice(compute))
    each -= double(getOptionOps(choice).size()) *
            (1 - 1 / estimateProduct(toSizes(getBlockShape(compute))));
  double work = std::max(each, 1.0) * estimateProduct(getExtents(compute));
  if (std::optional<Contraction> product = Contraction::match(compute))
    work += product->estimateProducts();
  else if (ReduceOp anchor = getAnchor(compute))
    work += countTerms(compute) *
            countInstructions(anchor.getBody(), nullptr, lanes);
  return work / lanes;
}

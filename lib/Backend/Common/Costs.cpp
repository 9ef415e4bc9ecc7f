//===- Costs.cpp - What a compute costs on a target -----------------------===//

#include "ingle/Backend/Common/Costs.h"

#include "ingle/Dialect/TE/Analysis/Accesses.h"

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
  return getFactors(anchor) ? ComputeKind::Contraction : ComputeKind::Window;
}

int64_t te::getFullLanes(ComputeOp compute, const Target &target) {
  ReduceOp anchor = getAnchor(compute);
  Type type = anchor ? anchor.getType(0) : compute.getType(0);
  // Narrow results mostly come from floats, which would take several registers.
  return target.vectorBytes / std::clamp<int64_t>(getElementBytes(type), 4, 8);
}

int64_t te::getLanes(ComputeOp compute, const Target &target) {
  int64_t full = getFullLanes(compute, target), lanes = full;
  Value column = getInnermost(compute.getIndices());
  if (auto factors = getFactors(getAnchor(compute)); factors && column)
    for (LoadOp factor : *factors)
      lanes = countRegularLanes(factor, column, lanes);
  return lanes > 1 ? lanes : full;
}

double te::estimateCost(ComputeOp compute, Value index, int64_t lanes) {
  ReduceOp anchor = getAnchor(compute);
  int64_t extent = getExtent(index).estimate(), perVector = 1;
  for (LoadOp load : getLoads(anchor)) {
    std::optional<Size> stride = getLaneStride(load, index, lanes);
    perVector += stride == 0 || stride == 1 ? 1 : std::min(lanes, extent);
  }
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
      std::optional<Size> stride = getLaneStride(load, laneIndex, lanes);
      count += stride == 0 || stride == 1 ? 1 : 2 * lanes;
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
  if (ReduceOp anchor = getAnchor(compute))
    work += countTerms(compute) *
            (getFactors(anchor)
                 ? 1
                 : countInstructions(anchor.getBody(), nullptr, lanes));
  return work / lanes;
}

RegisterTile te::getRegisterTile(const Size &columns, int64_t lanes,
                                 const Target &target) {
  int64_t needed =
      std::max<int64_t>(llvm::divideCeil(columns.getBounds().max, lanes), 1);
  int64_t vectors = std::min(needed, target.vectorRegisters / 8);
  // Whole panels that are a little narrower or wider beat a ragged last one,
  // and a small odd number, which threads cannot share out evenly.
  auto rate = [&](int64_t width) {
    int64_t panels = needed / width;
    return needed % width != 0 ? 0 : panels % 2 != 0 && panels < 16 ? 1 : 2;
  };
  if (columns.isStatic() && vectors > 3 && needed > vectors)
    vectors = std::max({vectors, vectors - 1, vectors + 1},
                       [&](int64_t a, int64_t b) { return rate(a) < rate(b); });
  // A row of the panel and a broadcast stay in registers too, and each row of
  // the tile may take a general register for its address.
  constexpr int64_t kMaxRows = 8;
  int64_t rows = (target.vectorRegisters - vectors - 1) / vectors;
  return {std::min(rows, kMaxRows), vectors};
}

bool te::canRunByRows(ArrayRef<ComputeOp> stages, int64_t axes) {
  Sizes batch = getExtents(stages.front());
  double scratchBytes = 0;
  for (ComputeOp stage : stages) {
    Sizes shape = getExtents(stage);
    if (shape.size() < axes ||
        ArrayRef(shape).take_front(axes) != ArrayRef(batch).take_front(axes))
      return false;
    if (stage != stages.back())
      for (Value result : stage.getResults())
        if (!mayOutgrowStack(result, axes))
          scratchBytes += getSliceBytes(result, axes);

    IndexExprs leading = getIndexExprs(stage.getIndices().take_front(axes));
    for (LoadOp load : getLoads(stage))
      if (llvm::is_contained(stages,
                             load.getTensor().getDefiningOp<ComputeOp>()) &&
          !llvm::equal(ArrayRef(getSubscripts(load)).take_front(axes), leading))
        return false;
  }
  return scratchBytes <= kMaxScratchBytes;
}

double te::getSliceBytes(Value tensor, int64_t axes) {
  double bytes = getElementBytes(tensor.getType());
  Sizes shape = getSizes(tensor);
  for (const Size &size : llvm::drop_begin(shape, axes))
    bytes *= size.getBounds().max;
  return bytes;
}

bool te::mayOutgrowStack(Value tensor, int64_t axes) {
  ArrayRef<int64_t> shape = cast<ShapedType>(tensor.getType()).getShape();
  return ShapedType::isDynamicShape(shape.drop_front(axes)) &&
         4 * getSliceBytes(tensor, axes) > kMaxScratchBytes;
}

bool te::returnsWhatMayOutgrowStack(ComputeOp stage, int64_t axes) {
  return llvm::all_of(stage.getResults(), [&](Value result) {
    return !mayOutgrowStack(result, axes) ||
           llvm::any_of(result.getUsers(), [](Operation *user) {
             return user->hasTrait<OpTrait::ReturnLike>();
           });
  });
}

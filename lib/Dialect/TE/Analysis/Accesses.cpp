//===- Accesses.cpp - Which elements a load reads -------------------------===//

#include "ingle/Dialect/TE/Analysis/Accesses.h"

#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

bool te::isIndex(Value value) {
  return isa<BlockArgument>(value) && value.getType().isIndex() &&
         isa_and_present<ComputeOp, ReduceOp, ScanOp, ScatterOp>(
             value.getParentBlock()->getParentOp());
}

int64_t te::getExtent(Value value) {
  if (!isIndex(value))
    return ShapedType::kDynamic;
  unsigned axis = cast<BlockArgument>(value).getArgNumber();
  Operation *owner = value.getParentBlock()->getParentOp();
  if (auto reduce = dyn_cast<ReduceOp>(owner))
    return reduce.getStaticExtents()[axis];
  if (auto scatter = dyn_cast<ScatterOp>(owner))
    return scatter.getExtents()[axis];
  return cast<ShapedType>(owner->getResult(0).getType()).getDimSize(axis);
}

IndexExpr te::getIndexExpr(Value value) {
  return IndexExpr::variable(value, getExtent(value));
}

IndexExprs te::getIndexExprs(ValueRange values) {
  return llvm::map_to_vector<4>(values, getIndexExpr);
}

IndexExprs te::getSubscripts(LoadOp load) {
  IndexExprs dims = getIndexExprs(load.getIndices());
  return llvm::map_to_vector<4>(
      load.getMap().getResults(),
      [&](AffineExpr expr) { return IndexExpr::fromAffine(expr, dims); });
}

IndexExpr te::getOffset(LoadOp load) {
  return linearize(getSubscripts(load), load.getShape());
}

SmallVector<LoadOp> te::getLoads(Operation *op) {
  SmallVector<LoadOp> loads;
  op->walk([&](LoadOp load) { loads.push_back(load); });
  return loads;
}

Operation *te::getTensorOp(Operation *op) {
  while (isa_and_present<ComputeOp, ReduceOp, ScanOp, ScatterOp>(
      op->getParentOp()))
    op = op->getParentOp();
  return op;
}

SetVector<Value> te::getInputs(Operation *op) {
  SetVector<Value> inputs(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), inputs);
  return inputs;
}

bool te::isStatic(Operation *op) {
  auto isDynamic = [](Type type) {
    auto shaped = dyn_cast<ShapedType>(type);
    return shaped && !shaped.hasStaticShape();
  };
  auto check = [&](Operation *inner) {
    auto reduce = dyn_cast<ReduceOp>(inner);
    return WalkResult(
        failure((reduce && !reduce.getDynamicExtents().empty()) ||
                llvm::any_of(inner->getOperandTypes(), isDynamic) ||
                llvm::any_of(inner->getResultTypes(), isDynamic)));
  };
  return !op->walk(check).wasInterrupted();
}

int64_t te::getElementBytes(Type type) {
  type = getElementTypeOrSelf(type);
  return type.isIntOrFloat() ? llvm::divideCeil(type.getIntOrFloatBitWidth(), 8)
                             : sizeof(int64_t);
}

int64_t te::getBytes(Type staticTensor) {
  return cast<ShapedType>(staticTensor).getNumElements() *
         getElementBytes(staticTensor);
}

/// Whether an index of `load` is computed from `index`.
static bool dependsThroughData(LoadOp load, Value index) {
  Operation *scope = getTensorOp(load);
  SetVector<Value> sources;
  sources.insert_range(llvm::make_filter_range(
      load.getIndices(), [](Value operand) { return !isIndex(operand); }));
  for (size_t i = 0; i < sources.size(); ++i) {
    Operation *op = sources[i].getDefiningOp();
    if (op && scope->isProperAncestor(op))
      sources.insert_range(getInputs(op));
  }
  return sources.contains(index);
}

bool te::dependsOn(LoadOp load, Value index) {
  return dependsThroughData(load, index) ||
         llvm::any_of(getSubscripts(load), [&](const IndexExpr &subscript) {
           return subscript.uses(index);
         });
}

std::optional<int64_t> te::getLaneStride(LoadOp load, Value index,
                                         int64_t lanes) {
  if (dependsThroughData(load, index))
    return std::nullopt;
  Block placeholders;
  Value lane = placeholders.addArgument(index.getType(), index.getLoc());
  int64_t extent = getExtent(index);
  IndexExpr split =
      IndexExpr::variable(index, llvm::divideCeil(extent, lanes)) * lanes +
      IndexExpr::variable(lane, std::min(extent, lanes));
  return getOffset(load).substitute(index, split).getStride(lane);
}

bool te::readsEachElementOnce(LoadOp load) {
  IndexExpr offset = getOffset(load);
  SmallVector<std::pair<int64_t, int64_t>> stridesAndExtents;
  for (Operation *op = load; op != getTensorOp(op); op = op->getParentOp())
    for (Value index : op->getBlock()->getArguments()) {
      if (getExtent(index) <= 1)
        continue;
      std::optional<int64_t> stride = offset.getStride(index);
      if (!stride || dependsThroughData(load, index))
        return false;
      stridesAndExtents.push_back({std::abs(*stride), getExtent(index)});
    }

  // Each index must step past all that the finer ones can reach.
  llvm::sort(stridesAndExtents);
  int64_t reach = 0;
  for (auto [stride, extent] : stridesAndExtents) {
    if (stride <= reach)
      return false;
    reach += stride * (extent - 1);
  }
  return true;
}

bool te::isContiguousAcross(LoadOp load, Value outer, Value inner) {
  if (dependsThroughData(load, outer) || dependsThroughData(load, inner))
    return false;
  IndexExprs subscripts = getSubscripts(load);
  if (load.getPad())
    for (auto [subscript, extent] : llvm::zip(subscripts, load.getShape()))
      if (!subscript.isWithin(extent) &&
          (subscript.uses(outer) || subscript.uses(inner)))
        return false;
  IndexExpr offset = linearize(subscripts, load.getShape());
  std::optional<int64_t> innerStride = offset.getStride(inner);
  return innerStride &&
         offset.getStride(outer) == *innerStride * getExtent(inner);
}

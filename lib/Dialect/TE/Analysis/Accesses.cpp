//===- Accesses.cpp - Which elements a load reads -------------------------===//

#include "ingle/Dialect/TE/Analysis/Accesses.h"

#include "ingle/Support/Walks.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numeric>

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

bool te::isIndex(Value value) {
  return isa<BlockArgument>(value) && value.getType().isIndex() &&
         isa_and_present<AttentionOp, ComputeOp, ReduceOp, ScanOp, ScatterOp>(
             value.getParentBlock()->getParentOp());
}

Sizes te::getExtents(Operation *op) {
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return toSizes(reduce.getStaticExtents(), reduce.getDynamicExtents());
  if (auto scatter = dyn_cast<ScatterOp>(op))
    return toSizes(scatter.getStaticExtents(), scatter.getDynamicExtents());
  if (auto attention = dyn_cast<AttentionOp>(op))
    return toSizes(attention.getStaticExtents(), attention.getDynamicExtents());
  return getSizes(op->getResult(0));
}

Size te::getExtent(Value index) {
  assert(isIndex(index) && "only an index has an extent");
  Sizes extents = getExtents(index.getParentBlock()->getParentOp());
  return extents[cast<BlockArgument>(index).getArgNumber()];
}

Sizes te::getExtents(ValueRange indices) {
  return llvm::map_to_vector<4>(indices, getExtent);
}

IndexExpr te::getIndexExpr(Value value) {
  return isIndex(value) ? IndexExpr::variable(value, getExtent(value))
                        : IndexExpr::unknown(value);
}

IndexExprs te::getIndexExprs(ValueRange values) {
  return llvm::map_to_vector<4>(values, getIndexExpr);
}

IndexExprs te::getSubscripts(LoadOp load) {
  return fromAffineMap(load.getMap(), load.getIndices(), getIndexExpr);
}

IndexExpr te::getOffset(LoadOp load) {
  return linearize(getSubscripts(load), getSizes(load.getTensor()));
}

SmallVector<LoadOp> te::getLoads(Operation *op) {
  SmallVector<LoadOp> loads;
  op->walk([&](LoadOp load) { loads.push_back(load); });
  return loads;
}

Operation *te::getTensorOp(Operation *op) {
  while (isa_and_present<AttentionOp, ComputeOp, FallbackOp, ReduceOp, ScanOp,
                         ScatterOp>(op->getParentOp()))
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
  return !containsOp(op, [&](Operation *inner) {
    bool hasSizes = TypeSwitch<Operation *, bool>(inner)
                        .Case<AttentionOp, ReduceOp, ScatterOp>([](auto range) {
                          return !range.getDynamicExtents().empty();
                        })
                        .Case<LoadOp, PutOp>([](auto access) {
                          return access.getMap().getNumSymbols();
                        })
                        .Default(false);
    return hasSizes || llvm::any_of(inner->getOperandTypes(), isDynamic) ||
           llvm::any_of(inner->getResultTypes(), isDynamic);
  });
}

bool te::hasFixedExtents(Operation *op) {
  return !containsOp(op, [&](Operation *inner) {
    auto reduce = dyn_cast<ReduceOp>(inner);
    return reduce &&
           llvm::any_of(reduce.getDynamicExtents(), [&](Value extent) {
             return op->isAncestor(extent.getParentBlock()->getParentOp());
           });
  });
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

double te::estimateProduct(ArrayRef<Size> sizes) {
  double product = 1;
  for (const Size &size : sizes)
    product *= size.estimate();
  return product;
}

double te::estimateElements(Value tensor) {
  return estimateProduct(getSizes(tensor));
}

double te::estimateBytes(Value tensor) {
  return estimateElements(tensor) * getElementBytes(tensor.getType());
}

bool te::dependsThroughData(LoadOp load, Value index) {
  Operation *scope = getTensorOp(load);
  SetVector<Value> sources;
  sources.insert_range(llvm::make_filter_range(
      load.getDims(), [](Value operand) { return !isIndex(operand); }));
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

int64_t te::getGroupSize(LoadOp load, Value index) {
  if (dependsThroughData(load, index))
    return 1;
  Block placeholders;
  Value inner = placeholders.addArgument(index.getType(), index.getLoc());
  int64_t count = 0;
  for (const IndexExpr &subscript : getSubscripts(load)) {
    if (!subscript.uses(index))
      continue;
    int64_t period = subscript.getPeriod(index);
    if (period <= 1 ||
        subscript
            .substitute(index, getIndexExpr(index) * period +
                                   IndexExpr::variable(inner, period))
            .uses(inner))
      return 1;
    count = std::gcd(count, period);
  }
  return count;
}

std::optional<Size> te::getLaneStride(LoadOp load, Value index, int64_t lanes) {
  if (dependsThroughData(load, index))
    return std::nullopt;
  Block placeholders;
  Value lane = placeholders.addArgument(index.getType(), index.getLoc());
  int64_t extent = getExtent(index).getBounds().max;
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
      int64_t extent = isIndex(index) ? getExtent(index).estimate() : 1;
      if (extent <= 1)
        continue;
      std::optional<Size> stride = offset.getStride(index);
      if (!stride || dependsThroughData(load, index))
        return false;
      stridesAndExtents.push_back({std::abs(stride->estimate()), extent});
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
  Sizes shape = getSizes(load.getTensor());
  if (load.getPad())
    for (auto [subscript, extent] : llvm::zip(subscripts, shape))
      if (!subscript.isWithin(extent) &&
          (subscript.uses(outer) || subscript.uses(inner)))
        return false;
  IndexExpr offset = linearize(subscripts, shape);
  std::optional<Size> innerStride = offset.getStride(inner);
  return innerStride &&
         offset.getStride(outer) == *innerStride * getExtent(inner);
}

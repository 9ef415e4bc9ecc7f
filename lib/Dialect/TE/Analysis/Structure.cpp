//===- Structure.cpp - What kind of work a compute is ---------------------===//

#include "ingle/Dialect/TE/Analysis/Structure.h"

#include "ingle/Dialect/TE/Analysis/Contraction.h"

#include <numeric>

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

/// Counts those of the reductions in it too, and those in a word.
static double estimateTerms(ReduceOp reduce) {
  auto dot = reduce.getYielded().front().getDefiningOp<DotOp>();
  double each = dot ? dot.countTerms() : 1;
  for (ReduceOp inner : reduce.getBody()->getOps<ReduceOp>())
    each = std::max(each, estimateTerms(inner));
  return estimateProduct(getExtents(reduce)) * each;
}

ReduceOp te::getAnchor(ComputeOp compute) {
  // A product may come with a sum of its input, which corrects a zero point.
  auto rank = [](ReduceOp reduce) {
    return std::pair(estimateTerms(reduce), isContraction(reduce));
  };
  ReduceOp anchor;
  for (ReduceOp reduce : compute.getBody()->getOps<ReduceOp>())
    if (!anchor || rank(reduce) > rank(anchor))
      anchor = reduce;
  return anchor;
}

ChooseOp te::getChoice(ComputeOp compute) {
  auto choices = compute.getBody()->getOps<ChooseOp>();
  return choices.empty() ? nullptr : *choices.begin();
}

SetVector<Operation *> te::getOptionOps(ChooseOp choice) {
  SetVector<Operation *> ops;
  auto include = [&](auto &&values) {
    for (Value value : values)
      if (Operation *op = value.getDefiningOp();
          op && op->getBlock() == choice->getBlock())
        ops.insert(op);
  };
  include(choice.getOptions());
  for (size_t i = 0; i < ops.size(); ++i)
    include(getInputs(ops[i]));
  return ops;
}

/// How many neighbouring values of `index` give `op` the same operands, or 0
/// for any number.
static int64_t countSharing(Operation *op, Value index) {
  auto load = dyn_cast<LoadOp>(op);
  return load ? getGroupSize(load, index) : getInputs(op).contains(index);
}

SmallVector<int64_t> te::getBlockShape(ComputeOp compute) {
  SmallVector<int64_t> block(compute.getShape().size(), 1);
  ChooseOp choice = getChoice(compute);
  if (!choice || getAnchor(compute))
    return block;
  SetVector<Operation *> ops = getOptionOps(choice);
  for (auto [index, extent, count] :
       llvm::zip(compute.getIndices(), compute.getShape(), block)) {
    count = 0;
    for (Operation *op : ops)
      if (count != 1)
        count = std::gcd(count, countSharing(op, index));
    if (count == 0)
      count = std::max<int64_t>(extent, 1);
  }
  return block;
}

LoadOp te::getViewedLoad(ComputeOp compute) {
  auto load = compute.getYielded().front().getDefiningOp<LoadOp>();
  bool isView = compute.getNumResults() == 1 && load && !load.getPad() &&
                load->getParentOp() == compute &&
                llvm::all_of(load.getDims(), isIndex);
  return isView ? load : nullptr;
}

Value te::getInnermost(ValueRange indices) {
  for (Value index : llvm::reverse(indices))
    if (getExtent(index) != 1)
      return index;
  return nullptr;
}

int64_t te::countRowAxes(ComputeOp compute) {
  Value last = getInnermost(compute.getIndices());
  return last ? cast<BlockArgument>(last).getArgNumber() + 1 : 0;
}

double te::countTerms(ComputeOp compute) {
  ReduceOp anchor = getAnchor(compute);
  return estimateProduct(getExtents(compute)) *
         (anchor ? estimateProduct(getExtents(anchor)) : 1);
}

int64_t te::countRegularLanes(LoadOp load, Value index, int64_t lanes) {
  for (; lanes > 1; lanes /= 2)
    if (std::optional<Size> stride = getLaneStride(load, index, lanes))
      return stride == 0 || stride == 1 ? lanes : 1;
  return 1;
}

std::optional<SmallVector<int64_t>> te::cutIntoBlocks(ReduceOp reduce,
                                                      int64_t blocks) {
  if (blocks == 1)
    return SmallVector<int64_t>(reduce.getIndices().size(), 1);
  if (!reduce.getDynamicExtents().empty())
    return std::nullopt;
  SmallVector<int64_t> parts;
  for (int64_t extent : reduce.getStaticExtents()) {
    parts.push_back(std::clamp<int64_t>(extent, 1, blocks));
    if (extent % parts.back() != 0 || blocks % parts.back() != 0)
      return std::nullopt;
    blocks /= parts.back();
  }
  return blocks == 1 ? std::optional(parts) : std::nullopt;
}

SmallVector<ComputeOp> te::getStages(Region &task) {
  SmallVector<ComputeOp> stages;
  if (task.empty())
    return {};
  if (auto kernels = task.getOps<KernelOp>(); llvm::hasSingleElement(kernels))
    return getStages((*kernels.begin()).getRegion());
  for (Operation &op : task.front().without_terminator()) {
    if (auto compute = dyn_cast<ComputeOp>(op))
      stages.push_back(compute);
    else if (!op.hasTrait<OpTrait::ConstantLike>() &&
             !isa<BoundedOp, SizeOp, SizedOp>(op))
      return {};
  }
  return stages;
}

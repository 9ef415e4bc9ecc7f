//===- Structure.cpp - What kind of work a compute is ---------------------===//

#include "ingle/Dialect/TE/Analysis/Structure.h"

#include "ingle/Dialect/TE/Analysis/Accesses.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

#include <numeric>

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

ComputeKind te::classify(ComputeOp compute, const TargetDescription &target) {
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

ReduceOp te::getAnchor(ComputeOp compute) {
  ReduceOp anchor;
  for (ReduceOp reduce : compute.getBody()->getOps<ReduceOp>())
    if (!anchor || estimateProduct(getExtents(reduce)) >
                       estimateProduct(getExtents(anchor)))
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
  if (!load)
    return getInputs(op).contains(index);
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

static bool isAffine(LoadOp load) {
  return load && llvm::all_of(load.getDims(), isIndex) &&
         (!load.getPad() || matchPattern(load.getPad(), m_Constant()));
}

std::optional<std::array<LoadOp, 2>> te::getFactors(ReduceOp reduce) {
  if (!reduce || reduce.getKind() != ReduceKind::Add)
    return std::nullopt;
  Operation *product = reduce.getYielded().front().getDefiningOp();
  if (!isa_and_present<arith::MulFOp, arith::MulIOp, DotPairsOp>(product))
    return std::nullopt;
  auto getLoad = [&](unsigned side) {
    Value factor = product->getOperand(side);
    if (Operation *op = factor.getDefiningOp();
        isa_and_present<arith::ExtFOp, arith::SIToFPOp>(op))
      factor = op->getOperand(0);
    return factor.getDefiningOp<LoadOp>();
  };
  std::array factors = {getLoad(0), getLoad(1)};
  for (LoadOp factor : factors)
    if (!isAffine(factor) || factor->getParentOp() != reduce)
      return std::nullopt;
  // A sum of squares reuses nothing, and is an ordinary reduction.
  if (factors[0].getTensor() == factors[1].getTensor() &&
      getSubscripts(factors[0]) == getSubscripts(factors[1]))
    return std::nullopt;
  return factors;
}

LoadOp te::getPanel(ComputeOp compute) {
  auto [first, second] = *getFactors(getAnchor(compute));
  Value column = getInnermost(compute.getIndices());
  auto rank = [&](LoadOp load) {
    return std::pair(!dependsOn(load, column), countBatchAxes(compute, load));
  };
  return column && rank(first) < rank(second) ? first : second;
}

LoadOp te::getOtherFactor(ComputeOp compute) {
  auto factors = *getFactors(getAnchor(compute));
  return factors[factors[0] == getPanel(compute)];
}

int64_t te::countBatchAxes(ComputeOp compute, LoadOp load) {
  Value column = getInnermost(compute.getIndices());
  for (BlockArgument index : llvm::reverse(compute.getIndices()))
    if (index != column && dependsOn(load, index))
      return index.getArgNumber() + 1;
  return 0;
}

LoadOp te::getViewedLoad(ComputeOp compute) {
  auto load = compute.getYielded().front().getDefiningOp<LoadOp>();
  bool isView = compute.getNumResults() == 1 && isAffine(load) &&
                !load.getPad() && load->getParentOp() == compute;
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

int64_t te::getFullLanes(ComputeOp compute, const TargetDescription &target) {
  ReduceOp anchor = getAnchor(compute);
  Type type = anchor ? anchor.getType(0) : compute.getType(0);
  // Narrow results mostly come from floats, which would take several registers.
  return target.vectorBytes / std::clamp<int64_t>(getElementBytes(type), 4, 8);
}

int64_t te::countRegularLanes(LoadOp load, Value index, int64_t lanes) {
  for (; lanes > 1; lanes /= 2)
    if (std::optional<Size> stride = getLaneStride(load, index, lanes))
      return stride == 0 || stride == 1 ? lanes : 1;
  return 1;
}

int64_t te::getLanes(ComputeOp compute, const TargetDescription &target) {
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

double te::estimateWork(ComputeOp compute, const TargetDescription &target) {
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
                                 const TargetDescription &target) {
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
  for (Operation &op : task.front().without_terminator()) {
    if (auto compute = dyn_cast<ComputeOp>(op))
      stages.push_back(compute);
    else if (!op.hasTrait<OpTrait::ConstantLike>() &&
             !isa<BoundedOp, SizeOp, SizedOp>(op))
      return {};
  }
  return stages;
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

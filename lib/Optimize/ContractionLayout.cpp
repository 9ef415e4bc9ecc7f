//===- ContractionLayout.cpp - Layouts for sums of products ---------------===//
//
// A kernel keeps a tile of results in registers. For each term it loads a few
// vectors along the tile's columns from one operand, the panel, and broadcasts
// an element for each row from the other.
//
//===----------------------------------------------------------------------===//

#include "ContractionLayout.h"

#include "ingle/Backend/NVIDIA/ScheduleLimits.h"

#include "ingle/Dialect/TE/Transforms/Rewriting.h"

#include "mlir/IR/Matchers.h"

#include <map>

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

namespace {
/// One way to run a contraction.
struct Plan {
  LoadOp panel;
  LoadOp other;
  Value column;
  bool packs;
  /// Roughly the vector instructions.
  double cost;
};
} // namespace

/// The product of the extents of those `indices` that `load` uses, or ignores.
static double countPoints(ValueRange indices, LoadOp load, bool used) {
  double count = 1;
  for (Value index : indices)
    if (dependsOn(load, index) == used)
      count *= getExtent(index).estimate();
  return count;
}

static double countVectors(ComputeOp compute, Value index, int64_t lanes) {
  int64_t extent = getExtent(index).estimate();
  return countTerms(compute) / extent * llvm::divideCeil(extent, lanes);
}

/// Results whose rows share nothing wait for loads, not for arithmetic.
constexpr double kNoReusePenalty = 2;
/// A weight is packed for free, and streams from memory in order.
constexpr double kRunTimePanelPenalty = 1.5;

static std::optional<Plan> makePlan(ComputeOp compute, LoadOp panel,
                                    LoadOp other, Value column, int64_t lanes,
                                    bool isConstant) {
  bool isShared = dependsOn(other, column);
  if (isShared)
    lanes = countRegularLanes(other, column, lanes);
  if (!dependsOn(panel, column) || lanes == 1)
    return std::nullopt;

  double rows = countPoints(compute.getIndices(), panel, /*used=*/false);
  double elements = countTerms(compute) / rows;
  // A constant that a sliding window reads would be stored many times over.
  isConstant &= elements <= estimateElements(panel.getTensor());
  constexpr double kRowsThatRepayPacking = 256;
  bool isContiguous = getLaneStride(panel, column, lanes) == 1;
  bool packs = isConstant || !isContiguous ||
               (rows >= kRowsThatRepayPacking && !isShared);

  double cost = countVectors(compute, column, lanes);
  if (isShared || rows == 1)
    cost *= kNoReusePenalty;
  if (!isConstant)
    cost = cost * kRunTimePanelPenalty + (isContiguous ? 0 : 2 * elements);
  // Of two equal plans, prefer the one that needs no transpose afterwards. A
  // weight's layout mostly spreads to the next layer, and an input's does not.
  if (column != getInnermost(compute.getIndices()))
    cost =
        cost * 1.01 + (isConstant ? 0 : estimateElements(compute.getResult(0)));
  return Plan{panel, other, column, packs, cost};
}

/// The cost of dot products along whichever index of the reduction suits both.
static double estimateDotProducts(ComputeOp compute, int64_t lanes) {
  ReduceOp reduce = getAnchor(compute);
  double best = std::numeric_limits<double>::infinity();
  for (Value index : reduce.getIndices())
    if (llvm::all_of(getLoads(reduce), [&](LoadOp load) {
          return getLaneStride(load, index, lanes) == 1;
        }))
      best = std::min(best, countVectors(compute, index, lanes));
  return best * kNoReusePenalty * kRunTimePanelPenalty +
         estimateProduct(getExtents(compute)) * 8;
}

static TypedAttr getPadAttr(LoadOp load) {
  Attribute pad = Builder(load.getContext()).getZeroAttr(load.getType());
  if (load.getPad())
    matchPattern(load.getPad(), m_Constant(&pad));
  return cast<TypedAttr>(pad);
}

/// Whether a copy of what `load` reads could be made ahead of time.
static bool readsConstant(LoadOp load, const DenseSet<Value> &constants) {
  return constants.contains(load.getTensor()) &&
         llvm::all_of(getSubscripts(load), std::mem_fn(&IndexExpr::isStatic));
}

/// Replaces a guarded load by a plain one from a padded copy.
static void padInCopy(ComputeOp compute, LoadOp load,
                      DenseSet<Value> &constants) {
  if (!load.getPad())
    return;
  IndexExprs subscripts = getSubscripts(load);
  Sizes shape, starts;
  for (IndexExpr &subscript : subscripts) {
    std::optional<IndexRange> range = subscript.getRange();
    if (!range)
      return;
    // A range of no points may end well before it starts.
    Size extent = range->max - range->min + 1;
    shape.push_back(extent - std::min<int64_t>(extent.getBounds().min, 0));
    if (extent.getBounds().min < -kMaxElements ||
        estimateProduct(shape) > countTerms(compute))
      return;
    starts.push_back(range->min);
    subscript = subscript - range->min;
  }

  OpBuilder builder(compute);
  ComputeOp padded =
      createCopy(builder, compute.getLoc(), load.getTensor(), shape,
                 getPadAttr(load), [&](ArrayRef<IndexExpr> indices) {
                   IndexExprs shifted(indices);
                   for (auto [index, start] : llvm::zip(shifted, starts))
                     index = index + start;
                   return shifted;
                 });
  if (readsConstant(load, constants))
    constants.insert(padded.getResult(0));
  load.getPadMutable().clear();
  redirect(load, padded.getResult(0), subscripts);
}

/// Copies the panel operand to [batch..., panel, terms..., column in panel].
static void pack(ComputeOp compute, const Plan &plan, int64_t width,
                 DenseSet<Value> &constants) {
  LoadOp load = plan.panel;
  auto isUsed = [&](Value index) {
    return index != plan.column && dependsOn(load, index);
  };
  SmallVector<Value> indices;
  llvm::copy_if(compute.getIndices(), std::back_inserter(indices), isUsed);
  size_t panelAxis = indices.size();
  indices.push_back(plan.column);
  llvm::copy_if(getAnchor(compute).getIndices(), std::back_inserter(indices),
                isUsed);

  IndexExprs subscripts = getIndexExprs(indices);
  subscripts.push_back(subscripts[panelAxis].mod(width));
  subscripts[panelAxis] = subscripts[panelAxis].floorDiv(width);
  OpBuilder builder(compute);
  Sizes shape = getExtents(indices);
  shape.push_back(width);
  shape[panelAxis] = (shape[panelAxis] + (width - 1)).floorDiv(width, builder);
  if (!load.getPad() && linearize(subscripts, shape) == getOffset(load))
    return;

  // A weight is packed first of all, so that any reader can use the copy.
  Value source = load.getTensor();
  bool isConstant = readsConstant(load, constants);
  if (isConstant)
    builder.setInsertionPointAfterValue(source);
  ComputeOp packed =
      createCopy(builder, compute.getLoc(), source, shape, getPadAttr(load),
                 [&](ArrayRef<IndexExpr> packedIndices) {
                   IndexExprs to(packedIndices.drop_back());
                   to[panelAxis] = to[panelAxis] * width + packedIndices.back();
                   return getSubscripts(load, indices, to);
                 });
  if (countPoints(compute.getIndices(), load, /*used=*/true) *
          countPoints(getAnchor(compute).getIndices(), load, /*used=*/true) <=
      estimateElements(source))
    packed->setAttr(kPackedAttr, builder.getUnitAttr());
  if (isConstant)
    constants.insert(packed.getResult(0));
  load.getPadMutable().clear();
  redirect(load, packed.getResult(0), subscripts);
}

/// Indices with the same key stay in order.
static SmallVector<Value> sortBy(ValueRange indices,
                                 function_ref<int64_t(Value)> getKey) {
  std::multimap<int64_t, Value> sorted;
  for (Value index : indices)
    sorted.emplace(getKey(index), index);
  return llvm::to_vector(llvm::make_second_range(sorted));
}

static std::optional<Plan> planForCPU(ComputeOp compute, int64_t lanes,
                                      const DenseSet<Value> &constants) {
  std::array<LoadOp, 2> factors = *getFactors(getAnchor(compute));
  std::optional<Plan> best;
  for (Value column : compute.getIndices())
    for (int side : {1, 0}) {
      LoadOp panel = factors[side], other = factors[1 - side];
      std::optional<Plan> plan = makePlan(compute, panel, other, column, lanes,
                                          readsConstant(panel, constants));
      if (plan && (!best || plan->cost < best->cost))
        best = plan;
    }
  if (best && estimateDotProducts(compute, lanes) < best->cost)
    return std::nullopt;
  return best;
}

/// Tiles in shared memory take a factor either way round, so only a weight is
/// packed. Its outputs are the columns, which keeps channels last.
static std::optional<Plan> planForGPU(ComputeOp compute,
                                      std::array<LoadOp, 2> factors,
                                      const DenseSet<Value> &constants) {
  std::optional<Plan> best;
  std::tuple<bool, bool, int64_t> bestMerit;
  for (BlockArgument column : compute.getIndices())
    for (int side : {0, 1}) {
      LoadOp panel = factors[side], other = factors[1 - side];
      double elements =
          countTerms(compute) / countPoints(compute.getIndices(), panel, false);
      bool packs = readsConstant(panel, constants) &&
                   elements <= estimateElements(panel.getTensor());
      bool isOwn = !dependsOn(other, column);
      if (!dependsOn(panel, column) || (!packs && !isOwn))
        continue;
      std::tuple merit(packs, isOwn, packs ? getExtent(column).estimate() : 0);
      if (best && merit < bestMerit)
        continue;
      best = Plan{panel, other, column, packs, /*cost=*/0};
      bestMerit = merit;
    }
  return best;
}

static int64_t getPanelWidth(const Plan &plan, int64_t lanes,
                             const Target &target) {
  Size columns = getExtent(plan.column);
  if (!(target.architecture == Architecture::NVPTX))
    return getRegisterTile(columns, lanes, target).vectors * lanes;
  // Terms come last, unless the columns share too little to fill a tile.
  return getLaneStride(plan.other, plan.column, kTileGrain) == 0
             ? 1
             : columns.getStatic();
}

bool te::layOutContraction(ComputeOp compute, const Target &target,
                           DenseSet<Value> &constants) {
  ReduceOp reduce = getAnchor(compute);
  auto factors = getFactors(reduce);
  if (!factors)
    return false;
  int64_t lanes = getFullLanes(compute, target);
  std::optional<Plan> best = (target.architecture == Architecture::NVPTX)
                                 ? planForGPU(compute, *factors, constants)
                                 : planForCPU(compute, lanes, constants);
  if (!best)
    return false;

  // A GPU pads a tile as it fetches it.
  if (!(target.architecture == Architecture::NVPTX)) {
    padInCopy(compute, best->other, constants);
    if (!best->packs)
      padInCopy(compute, best->panel, constants);
  }

  // The operand that keeps its layout decides the order of the terms.
  IndexExpr offset = getOffset(best->other);
  reorderIndices(reduce, sortBy(reduce.getIndices(), [&](Value index) {
                   int64_t stride =
                       std::abs(offset.getStride(index).value_or(0).estimate());
                   return stride ? -stride
                                 : std::numeric_limits<int64_t>::min();
                 }));

  if (best->packs)
    pack(compute, *best, getPanelWidth(*best, lanes, target), constants);
  mergeContiguousIndices(reduce);

  // Rows, which share the panel, come right before the column.
  SmallVector<Value> order = sortBy(compute.getIndices(), [&](Value index) {
    return index == best->column ? 2 : dependsOn(best->panel, index) ? 0 : 1;
  });
  auto withoutUnits = [](ValueRange indices) {
    return llvm::filter_to_vector(
        indices, [](Value index) { return getExtent(index) != 1; });
  };
  if (withoutUnits(order) != withoutUnits(compute.getIndices()))
    reorderAxes(compute, order);
  return true;
}

/// Where `packed` holds the element of its source at `subscripts`, if it holds
/// every element, and each axis in one index of its own or split over two.
static std::optional<IndexExprs> findInPacked(ComputeOp packed,
                                              ArrayRef<IndexExpr> subscripts) {
  LoadOp source = getLoads(packed).front();
  IndexExprs result(packed.getShape().size());
  DenseSet<Value> taken;
  for (auto [own, extent, wanted] :
       llvm::zip(getSubscripts(source), source.getShape(), subscripts)) {
    SmallVector<Value> parts;
    llvm::copy_if(packed.getIndices(), std::back_inserter(parts),
                  [&](Value index) { return own.uses(index); });
    Sizes shape = getExtents(parts);
    if (own != linearize(getIndexExprs(parts), shape) ||
        !Size(extent).isAtMost(getProduct(shape)))
      return std::nullopt;
    for (auto [part, index] : llvm::zip(parts, delinearize(wanted, shape))) {
      if (!taken.insert(part).second)
        return std::nullopt;
      result[cast<BlockArgument>(part).getArgNumber()] = index;
    }
  }
  return result;
}

void te::readThroughPacking(Value weight, const DenseSet<Value> &constants) {
  SmallVector<LoadOp> readers;
  ComputeOp packed;
  for (Operation *user : weight.getUsers()) {
    auto load = dyn_cast<LoadOp>(user);
    auto owner = dyn_cast<ComputeOp>(user->getParentOp());
    if (!load || !owner)
      continue;
    if (owner->hasAttr(kPackedAttr) && isStatic(owner))
      packed = owner;
    else if (!load.getPad() && !constants.contains(owner.getResult(0)))
      readers.push_back(load);
  }
  if (!packed || packed->getBlock() != weight.getParentBlock())
    return;
  for (LoadOp load : readers) {
    Operation *reader = packed->getBlock()->findAncestorOpInBlock(*load);
    if (packed->isBeforeInBlock(reader))
      if (auto subscripts = findInPacked(packed, getSubscripts(load)))
        redirect(load, packed.getResult(0), *subscripts);
  }
}

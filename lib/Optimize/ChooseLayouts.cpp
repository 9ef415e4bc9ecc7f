//===- ChooseLayouts.cpp - Lay tensors out for vectors --------------------===//

#include "Attention.h"
#include "ContractionLayout.h"
#include "Weights.h"
#include "ingle/Dialect/TE/Transforms/Rewriting.h"

#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Phase.h"
#include "ingle/Dialect/TE/Analysis/Updates.h"
#include "ingle/Optimize/Passes.h"
#include "ingle/Support/Walks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

namespace ingle::te {
#define GEN_PASS_DEF_CHOOSELAYOUTS
#include "ingle/Optimize/Passes.h.inc"
} // namespace ingle::te

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

//===----------------------------------------------------------------------===//
// Reading through views
//===----------------------------------------------------------------------===//

/// Such a guard carries over no view, since the axis's index is always 0.
static bool guardsUnitAxis(LoadOp load) {
  return llvm::any_of(
      llvm::zip(getSubscripts(load), getSizes(load.getTensor())),
      [](auto subscriptAndExtent) {
        auto [subscript, extent] = subscriptAndExtent;
        return extent.isAtMost(1) && !subscript.isWithin(extent);
      });
}

/// Whether `load` fails its guard just when it would on the view's source. That
/// holds if each axis that may be out of bounds is a whole axis of the source.
static bool guardCarriesOver(LoadOp load, ComputeOp view, LoadOp viewed) {
  IndexExprs inner = getSubscripts(viewed);
  for (auto [subscript, index] :
       llvm::zip(getSubscripts(load), view.getIndices())) {
    Size extent = getExtent(index);
    if (subscript.isWithin(extent))
      continue;
    auto isWholeAxis = [&](auto innerAndExtent) {
      return innerAndExtent == std::tuple(getIndexExpr(index), extent);
    };
    if (llvm::none_of(llvm::zip(inner, getSizes(viewed.getTensor())),
                      isWholeAxis))
      return false;
  }
  return !guardsUnitAxis(load);
}

/// Whether a contraction reads `map`, directly or through a few other maps.
static bool leadsToContraction(ComputeOp map) {
  constexpr size_t kMaxMaps = 16;
  SetVector<Operation *> maps;
  maps.insert(map);
  for (size_t next = 0; next < std::min(maps.size(), kMaxMaps); ++next)
    for (Operation *user : maps[next]->getUsers()) {
      auto reader = dyn_cast_if_present<ComputeOp>(getTensorOp(user));
      if (!reader)
        continue;
      ReduceOp anchor = getAnchor(reader);
      if (isContraction(anchor))
        return true;
      if (!anchor)
        maps.insert(reader);
    }
  return false;
}

static void readThroughView(LoadOp load, ComputeOp view, LoadOp viewed) {
  IndexExprs at = getSubscripts(load);
  if (!staysSimple(view, at) || wouldOutliveUpdate(view, load))
    return;
  IndexExprs subscripts = getSubscripts(viewed, view.getIndices(), at);

  // A copy is cheaper than a division for each term.
  if (auto reduce = dyn_cast<ReduceOp>(load->getParentOp())) {
    IndexExpr before = getOffset(load);
    IndexExpr after = linearize(subscripts, getSizes(viewed.getTensor()));
    for (Value index : reduce.getIndices())
      if (before.getStride(index) && !after.getStride(index))
        return;
  }
  // A block's many loads keep the layout that they were given.
  auto reader = dyn_cast<ComputeOp>(getTensorOp(load));
  if (reader && getChoice(reader)) {
    Value column = getInnermost(reader.getIndices());
    IndexExpr after = linearize(subscripts, getSizes(viewed.getTensor()));
    if (column && getOffset(load).getStride(column) == 1 &&
        after.getStride(column) != 1)
      return;
  }
  // A scan or a scatter cannot change its layout, and a copy transposes faster.
  // The same goes for a gather that picks each row several times, unless a
  // contraction would have its larger result transposed back.
  if (isa<ScanOp, ScatterOp>(getTensorOp(load)) ||
      (reader && !llvm::all_of(load.getDims(), isIndex) && !getAnchor(reader) &&
       countTerms(reader) >= 4 * countTerms(view) &&
       !leadsToContraction(reader))) {
    Value column = getInnermost(getTensorOp(load)->getRegion(0).getArguments());
    IndexExpr after = linearize(subscripts, getSizes(viewed.getTensor()));
    if (column && getOffset(load).getStride(column) == 1 &&
        after.uses(column) && after.getStride(column) != 1)
      return;
  }
  redirect(load, viewed.getTensor(), subscripts);
}

/// Whether a compute is a few ops on its indices, such as a fill or a range.
static bool isCheaperThanLoad(ComputeOp compute) {
  constexpr unsigned kMaxOps = 8;
  Block *body = compute.getBody();
  return llvm::hasNItemsOrLess(*body, kMaxOps) &&
         llvm::all_of(*body, [](Operation &op) {
           return isa<YieldOp>(op) ||
                  isa_and_present<arith::ArithDialect>(op.getDialect());
         });
}

/// Returns the view that `load` still reads, if that is because of its guard.
static ComputeOp readThroughChain(LoadOp load) {
  // A view that could not read through its own source is tried in turn.
  while (true) {
    auto view = load.getTensor().getDefiningOp<ComputeOp>();
    LoadOp viewed =
        view && !view->hasAttr(kPackedAttr) ? getViewedLoad(view) : nullptr;
    if (!viewed)
      return nullptr;
    if (load.getPad() && !guardCarriesOver(load, view, viewed))
      return view;
    Value tried = load.getTensor();
    readThroughView(load, view, viewed);
    if (load.getTensor() == tried)
      return nullptr;
  }
}

static void layOutMap(ComputeOp compute, int64_t lanes);

static void readThroughViews(Operation *op, const Target &target,
                             const ConstantSet &constants) {
  auto compute = dyn_cast<ComputeOp>(op);
  bool isProduct = compute && isContraction(getAnchor(compute));
  for (LoadOp load : getLoads(op)) {
    // Such a view will be a copy, which need not transpose its source as well.
    ComputeOp copy = readThroughChain(load);
    if (copy && !guardsUnitAxis(load) &&
        !constants.contains(copy.getResult(0)) && countTerms(copy) != 0) {
      layOutMap(copy, getFullLanes(copy, target));
      readThroughChain(load);
    }

    auto producer = load.getTensor().getDefiningOp<ComputeOp>();
    if (!producer || isProduct || load.getPad() || !isCheaperThanLoad(producer))
      continue;
    OpBuilder builder(load);
    unsigned number = cast<OpResult>(load.getTensor()).getResultNumber();
    load.replaceAllUsesWith(
        inlineBody(builder, producer, getSubscripts(load))[number]);
    load.erase();
  }
}

//===----------------------------------------------------------------------===//
// Maps and other reductions
//===----------------------------------------------------------------------===//

static SmallVector<Value> moveLast(ValueRange indices, Value last) {
  SmallVector<Value> order(indices);
  llvm::erase(order, last);
  order.push_back(last);
  return order;
}

/// The index that costs least, and the later one of a tie.
static Value findCheapest(ValueRange indices,
                          function_ref<double(Value)> getCost) {
  Value best;
  double least = std::numeric_limits<double>::infinity();
  for (Value index : indices)
    if (!getExtent(index).isAtMost(1))
      if (double cost = getCost(index); cost <= least)
        std::tie(best, least) = {index, cost};
  return best;
}

/// A map follows the layout of most of what it reads.
static void layOutMap(ComputeOp compute, int64_t lanes) {
  SmallVector<LoadOp> loads = getLoads(compute);
  double size = countTerms(compute);
  auto countScattered = [&](Value index) {
    double count = 0;
    for (LoadOp load : loads) {
      std::optional<Size> stride = getLaneStride(load, index, lanes);
      if (stride != 0 && stride != 1)
        count += std::min(size, estimateElements(load.getTensor()));
    }
    return count;
  };
  // An axis that everything is broadcast along is no reason to transpose.
  Value last = getInnermost(compute.getIndices());
  auto candidates = llvm::filter_to_vector(
      ValueRange(compute.getIndices()), [&](Value index) {
        return index == last || llvm::any_of(loads, [&](LoadOp load) {
                 return getLaneStride(load, index, lanes) == 1;
               });
      });
  if (Value best = findCheapest(candidates, countScattered);
      best && best != last)
    reorderAxes(compute, moveLast(compute.getIndices(), best));
}

/// Has the terms follow the memory of the first tensor that all of them differ
/// in, so that the indices of a transposed one can be merged.
static void putTermsInOrder(ReduceOp reduce) {
  auto order = llvm::to_vector(reduce.getBody()->getArguments());
  for (LoadOp load : getLoads(reduce)) {
    IndexExpr offset = getOffset(load);
    auto getStep = [&](Value index) {
      return getExtent(index) == 1
                 ? INT64_MAX
                 : std::abs(offset.getStride(index).value_or(0).estimate());
    };
    if (!llvm::all_of(order, getStep))
      continue;
    llvm::sort(order, [&](BlockArgument a, BlockArgument b) {
      return std::pair(-getStep(a), a.getArgNumber()) <
             std::pair(-getStep(b), b.getArgNumber());
    });
    return reorderIndices(reduce, llvm::to_vector_of<Value>(order));
  }
}

static void layOutReduction(ComputeOp compute, int64_t lanes) {
  ReduceOp anchor = getAnchor(compute);
  putTermsInOrder(anchor);
  mergeContiguousIndices(anchor);
  SmallVector<Value> candidates(anchor.getIndices());
  llvm::append_range(candidates, compute.getIndices());
  Value best = findCheapest(candidates, [&](Value index) {
    return estimateCost(compute, index, lanes);
  });
  if (!best)
    return;
  if (best.getParentBlock() == anchor.getBody())
    reorderIndices(anchor, moveLast(anchor.getIndices(), best));
  else if (best != getInnermost(compute.getIndices()))
    reorderAxes(compute, moveLast(compute.getIndices(), best));
}

//===----------------------------------------------------------------------===//
// The pass
//===----------------------------------------------------------------------===//

namespace {
struct ChooseLayoutsPass : te::impl::ChooseLayoutsBase<ChooseLayoutsPass> {
  void runOnOperation() override;
  void layOut(ComputeOp compute, const Target &target);

  /// The values that no run-time input affects.
  DenseSet<Value> constants;
};
} // namespace

void ChooseLayoutsPass::layOut(ComputeOp compute, const Target &target) {
  if (countTerms(compute) == 0 || getViewedLoad(compute) ||
      compute->hasAttr(kPackedAttr) || getChoice(compute) ||
      layOutContraction(compute, target, constants))
    return;
  int64_t lanes = getFullLanes(compute, target);
  if (getAnchor(compute))
    layOutReduction(compute, lanes);
  else
    layOutMap(compute, lanes);
}

void ChooseLayoutsPass::runOnOperation() {
  func::FuncOp function = getOperation();
  SmallVector<Operation *> ops;
  function.walk([&](Operation *op) {
    if (isa<AttentionOp, ComputeOp, ScanOp, ScatterOp, LoadOp>(op) &&
        getTensorOp(op) == op && hasFixedExtents(op))
      ops.push_back(op);
  });
  if (!function.isPublic() || ops.empty() ||
      getPhase(function) != Phase::Tensors)
    return;
  FailureOr<Target> target = getTargetOrHost(function);
  if (failed(target))
    return signalPassFailure();

  auto weights = function.getArguments().drop_front(
      getNumInputs(function, function.getNumArguments()));
  constants.clear();
  constants.insert_range(weights);
  for (Operation *op : ops) {
    bool isLoad = isa<LoadOp>(op);
    readThroughViews(op, *target, constants);
    if (isLoad)
      continue;
    Operation *next = op->getNextNode();
    noteIfConstant(op, constants);
    if (auto compute = dyn_cast<ComputeOp>(op))
      layOut(compute, *target);
    else if (auto attention = dyn_cast<AttentionOp>(op))
      layOutAttention(attention);
    for (Operation *view = op->getNextNode(); view != next;
         view = view->getNextNode())
      noteIfConstant(view, constants);
  }
  // A weight may have been rounded before it was packed.
  SmallVector<Value> sources(weights);
  for (ComputeOp compute : function.getOps<ComputeOp>())
    if (constants.contains(compute.getResult(0)))
      llvm::append_range(sources, compute.getResults());
  for (Value source : sources)
    readThroughPacking(source, constants);
  eraseUnused(function);
}

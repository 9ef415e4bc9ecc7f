//===- SplitReductions.cpp - Share a long reduction among threads ---------===//
//
// Threads share out the elements of a compute, so one with few elements and
// many terms would run on one thread. Its terms are cut into parts along one
// index:
//
//   partial[p, i] = reduce over k < length of term(i, p * length + k)
//   result[i]     = epilogue(reduce over p of partial[p, i])
//
// The terms that are left over stay with the result. The parts depend on the
// shapes alone, so any number of threads gives the same sums.
//
//===----------------------------------------------------------------------===//

#include "ingle/Backend/Backend.h"
#include "ingle/Backend/Common/Costs.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Phase.h"
#include "ingle/Dialect/TE/Analysis/Contraction.h"
#include "ingle/Dialect/TE/Analysis/Limits.h"
#include "ingle/Dialect/TE/Transforms/Rewriting.h"
#include "ingle/Optimize/Passes.h"
#include "ingle/Support/Walks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"

namespace ingle::te {
#define GEN_PASS_DEF_SPLITREDUCTIONS
#include "ingle/Optimize/Passes.h.inc"
} // namespace ingle::te

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

namespace {
/// `count` parts of `length`, along one index of a reduction.
struct ReductionCut {
  unsigned index;
  int64_t count;
  Size length;
};
} // namespace

/// How many parts would keep the threads busy. It is 1 if there is no need.
static int64_t countWantedParts(ComputeOp compute, ReduceOp anchor,
                                const Target &target) {
  constexpr double kPartInstructions = 16384, kMaxParts = 128, kFewestParts = 4;
  constexpr double kEnoughTiles = 8, kVectorsInTile = 4;
  ComputeKind kind = classify(compute, target);
  if (kind == ComputeKind::Contraction || !compute.getDynamicExtents().empty())
    return 1;
  double tiles = estimateElements(compute.getResult(0));
  if (kind == ComputeKind::Window)
    tiles = std::ceil(tiles / (kVectorsInTile * getLanes(compute, target)));
  // Terms whose number varies are split if they can be many.
  if (!anchor.getDynamicExtents().empty()) {
    constexpr int64_t kManyTerms = 1 << 20, kPartsWhereSizesVary = 32;
    Size terms = getProduct(getExtents(anchor));
    // A part's length hides how fast it grows, so its loop gets no polls for
    // interrupts. That is safe only where memory bounds the terms.
    bool isStored = llvm::any_of(getLoads(anchor), [&](LoadOp load) {
      Size elements = getProduct(getSizes(load.getTensor()));
      return elements ==
             terms * int64_t(estimateElements(compute.getResult(0)));
    });
    return tiles == 1 && isStored && !terms.isAtMost(kManyTerms)
               ? kPartsWhereSizesVary
               : 1;
  }
  double parts =
      std::min(estimateWork(compute, target) / kPartInstructions, kMaxParts);
  return tiles < kEnoughTiles && parts >= std::max(kFewestParts, 2 * tiles)
             ? int64_t(parts / tiles)
             : 1;
}

/// Cuts the outermost index that is long enough, so that a part's memory is
/// contiguous.
static ReductionCut chooseCut(ReduceOp reduce, int64_t parts) {
  Sizes extents = getExtents(reduce);
  auto *extent = llvm::find_if(
      extents, [&](const Size &size) { return !size.isAtMost(parts - 1); });
  if (extent == extents.end())
    extent = llvm::max_element(extents, [](const Size &a, const Size &b) {
      return a.estimate() < b.estimate();
    });
  unsigned index = extent - extents.begin();
  if (!extent->isStatic()) {
    // As a quotient, it would be taken to be too short for vectors.
    OpBuilder builder(getTensorOp(reduce));
    Value length = extent->floorDiv(parts, builder).getValue(builder);
    return {index, parts,
            Size::of(BoundedOp::create(
                builder, reduce.getLoc(), length.getType(), length, 0,
                std::min(extent->getBounds().max, kMaxElements) / parts))};
  }
  constexpr int64_t kWholeVectors = 64;
  int64_t length = std::max<int64_t>(extent->getStatic() / parts, 1);
  if (length >= 4 * kWholeVectors)
    length -= length % kWholeVectors;
  return {index, extent->getStatic() / length, length};
}

/// Whether the terms of `reduce` need the result of another reduction.
static bool followsReduction(ReduceOp reduce) {
  SetVector<Value> sources = getInputs(reduce);
  for (size_t i = 0; i < sources.size(); ++i) {
    Operation *op = sources[i].getDefiningOp();
    if (!op || op->getBlock() != reduce->getBlock())
      continue;
    if (op->getNumRegions() != 0)
      return true;
    sources.insert_range(op->getOperands());
  }
  return false;
}

static ComputeOp createPartials(ComputeOp compute, ReduceOp anchor,
                                const ReductionCut &cut) {
  SmallVector<int64_t> shape = {cut.count};
  llvm::append_range(shape, compute.getShape());
  auto types = llvm::map_to_vector(anchor.getResultTypes(), [&](Type type) {
    return Type(RankedTensorType::get(shape, type));
  });
  OpBuilder builder(compute);
  auto partials = ComputeOp::create(
      builder, compute.getLoc(), types, {},
      [](OpBuilder &, Location, ValueRange) { return SmallVector<Value>(); });
  Operation *yield = partials.getBody()->getTerminator();
  builder.setInsertionPoint(yield);
  IRMapping mapping;
  mapping.map(compute.getIndices(), partials.getIndices().drop_front());
  for (Operation &op : llvm::make_range(compute.getBody()->begin(),
                                        std::next(anchor->getIterator())))
    builder.clone(op, mapping);
  auto part = cast<ReduceOp>(yield->getPrevNode());
  yield->setOperands(part.getResults());
  restrictIndex(part, cut.index,
                getIndexExpr(partials.getIndices().front()) * cut.length,
                cut.length);
  return partials;
}

/// A reduction that combines `count` terms as `model` does.
static ReduceOp
createLike(OpBuilder &builder, ReduceOp model, int64_t count,
           function_ref<SmallVector<Value>(OpBuilder &, Value)> getTerms) {
  auto reduce = cast<ReduceOp>(builder.cloneWithoutRegions(*model));
  reduce.setStaticExtents({count});
  reduce.getDynamicExtentsMutable().clear();
  IRMapping mapping;
  model.getCombiner().cloneInto(&reduce.getCombiner(), mapping);
  OpBuilder inner(builder.getContext());
  Block *body = inner.createBlock(&reduce.getRegion(), {},
                                  builder.getIndexType(), model.getLoc());
  YieldOp::create(inner, model.getLoc(), getTerms(inner, body->getArgument(0)));
  return reduce;
}

static void splitReduction(ComputeOp compute, ReduceOp anchor,
                           const ReductionCut &cut) {
  ComputeOp partials = createPartials(compute, anchor, cut);
  Location loc = anchor.getLoc();
  OpBuilder builder(anchor);
  ReduceOp total =
      createLike(builder, anchor, cut.count, [&](OpBuilder &inner, Value part) {
        IndexExprs at = getIndexExprs(compute.getIndices());
        at.insert(at.begin(), getIndexExpr(part));
        auto [map, operands] = toAffineMap(inner.getContext(), at);
        return llvm::map_to_vector(partials.getResults(), [&](Value tensor) {
          return Value(LoadOp::create(inner, loc, tensor, map, operands));
        });
      });

  Size done = cut.length * cut.count;
  if (Size left = getExtents(anchor)[cut.index] - done; left != 0) {
    auto rest = cast<ReduceOp>(builder.clone(*anchor));
    restrictIndex(rest, cut.index, done, left);
    total = createLike(builder, anchor, 2, [&](OpBuilder &inner, Value which) {
      Value isFirst =
          arith::CmpIOp::create(inner, loc, arith::CmpIPredicate::eq, which,
                                arith::ConstantIndexOp::create(inner, loc, 0));
      SmallVector<Value> terms;
      for (auto [a, b] : llvm::zip(total.getResults(), rest.getResults()))
        terms.push_back(arith::SelectOp::create(inner, loc, isFirst, a, b));
      return terms;
    });
  }
  anchor->replaceAllUsesWith(total);
  anchor.erase();
  eraseUnused(partials);
  eraseUnused(compute);
}

namespace {
struct SplitReductionsPass
    : te::impl::SplitReductionsBase<SplitReductionsPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (function->hasAttr(kTaskAttr) || getPhase(function) != Phase::Tensors)
      return;
    if (failed(verifyLimits(function)))
      return signalPassFailure();
    const Target &target = getBackend(function).getTarget();
    SmallVector<ComputeOp> computes;
    function.walk([&](ComputeOp op) { computes.push_back(op); });
    for (ComputeOp compute : computes) {
      ReduceOp anchor = getAnchor(compute);
      if (!anchor || anchor.getIndices().empty() || !canBeTiled(compute))
        continue;
      int64_t parts = countWantedParts(compute, anchor, target);
      if (parts == 1 || followsReduction(anchor))
        continue;
      if (ReductionCut cut = chooseCut(anchor, parts); cut.count > 1)
        splitReduction(compute, anchor, cut);
    }
  }
};
} // namespace

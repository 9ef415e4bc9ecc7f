//===- Segments.cpp - The loops of a segmented reduction on a CPU ---------===//
//
// Such a compute works out how many terms each of its rows has, as an embedding
// bag does from its offsets. No schedule fits that. Threads share the rows, and
// a row keeps as many of its columns in registers as it can.
//
//===----------------------------------------------------------------------===//

#include "Unscheduled.h"
#include "ingle/Backend/Common/Costs.h"
#include "ingle/Dialect/TE/Analysis/Accesses.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

/// The values in `scope` that `roots` are worked out from, and the roots.
static SetVector<Value> findSources(ValueRange roots, Operation *scope) {
  SetVector<Value> sources(roots.begin(), roots.end());
  for (size_t i = 0; i < sources.size(); ++i)
    if (Operation *op = sources[i].getDefiningOp(); op && scope->isAncestor(op))
      sources.insert_range(getInputs(op));
  return sources;
}

StringRef te::findWhyNoVectors(ComputeOp segments) {
  Value column = getInnermost(segments.getIndices());
  auto differsByLane = [&](Value value) {
    return value == column || value.getDefiningOp<ReduceOp>() ||
           value.getDefiningOp<FallbackOp>() || value.getDefiningOp<ChooseOp>();
  };
  WalkResult walk = segments.walk([&](ReduceOp reduce) {
    return llvm::any_of(findSources(reduce.getDynamicExtents(), segments),
                        differsByLane)
               ? WalkResult::interrupt()
               : WalkResult::advance();
  });
  return column && !walk.wasInterrupted()
             ? ""
             : "neighbouring elements may not have the same number of terms";
}

/// Prefetches what `gather` reads for the term of `point`. That term may be
/// past the last, so each load that leads to the address is guarded.
static void prefetchRow(KernelBuilder &builder, BodyEmitter &emitter,
                        LoadOp gather, Point point, int64_t width) {
  constexpr int64_t kCacheLineBytes = 64;
  SetVector<Value> sources =
      findSources(gather.getIndices(), gather->getParentOp());
  for (Operation &op : *gather->getBlock()) {
    if (op.getNumResults() == 0 || !sources.contains(op.getResult(0)))
      continue;
    auto load = dyn_cast<LoadOp>(op);
    if (!load) {
      emitter.emitOp(op, point);
      continue;
    }
    auto [memory, offset] = emitter.locate(load, point);
    Value address = builder.materialize(offset);
    Value isInside =
        arith::CmpIOp::create(builder, arith::CmpIPredicate::ult, address,
                              builder.getExtent(memory, 0));
    point.values[load] =
        builder.load(memory, offset, 1, load.getType(), isInside);
  }
  auto [memory, offset] = emitter.locate(gather, point);
  int64_t perLine = kCacheLineBytes / getElementBytes(gather.getType());
  // Columns that start within a line reach into one more.
  int64_t reach = offset.mod(perLine) == 0 ? width : width + perLine - 1;
  for (int64_t column = 0; column < reach; column += perLine)
    memref::PrefetchOp::create(
        builder, memory,
        builder.materialize(offset + std::min(column, width - 1)),
        /*isWrite=*/false, /*localityHint=*/3,
        /*isDataCache=*/true);
}

/// The load by which each term of `reduce` reads a row of a table that is too
/// large for the cache, from a place that no prefetcher can guess. Or null.
static LoadOp findGather(ReduceOp reduce, Value column, const Target &target) {
  if (reduce.getIndices().size() != 1)
    return nullptr;
  auto canRunAhead = [&](Value value) {
    Operation *op = value.getDefiningOp();
    return !op || op->getParentOp() != reduce || isa<LoadOp>(op) ||
           (isPure(op) && op->getNumRegions() == 0);
  };
  for (LoadOp load : reduce.getBody()->getOps<LoadOp>())
    if (dependsThroughData(load, reduce.getIndices()[0]) &&
        getLaneStride(load, column, 2) == 1 &&
        estimateBytes(load.getTensor()) > target.l2Bytes &&
        llvm::all_of(findSources(load.getIndices(), reduce), canRunAhead))
      return load;
  return nullptr;
}

/// Emits `width` neighbouring elements, from `first` on.
static void emitElements(KernelBuilder &builder, ComputeOp compute,
                         ArrayRef<IndexExpr> first, int64_t width,
                         const Target &target) {
  constexpr int64_t kTermsAhead = 16;
  BodyEmitter emitter(builder, builder.mapping);
  Block *body = compute.getBody();
  Point point;
  point.bind(compute.getIndices(), first);
  auto reductions = body->getOps<ReduceOp>();
  if (width == 1)
    return emitter.store(compute, emitter.emitBody(body, point), first, point);

  Value column = getInnermost(compute.getIndices());
  IndexExpr start = point.indices[column];
  point.width = width;
  point.indices[column] = start + builder.getLane(width);
  ReduceOp reduce = reductions.empty() ? nullptr : *reductions.begin();
  if (LoadOp gather = reduce ? findGather(reduce, column, target) : nullptr) {
    emitter.emit({body->begin(), reduce->getIterator()}, point);
    auto prefetch = [&](const IndexExpr &term) {
      Point ahead = point;
      ahead.width = 1;
      ahead.indices[column] = start;
      ahead.indices[reduce.getIndices()[0]] = term + kTermsAhead;
      prefetchRow(builder, emitter, gather, ahead, width);
    };
    Values totals =
        emitter.accumulate(reduce, point, emitter.getIdentities(reduce, point),
                           {.onIteration = prefetch});
    for (auto [result, total] : llvm::zip(reduce.getResults(), totals))
      point.values[result] = total;
  }
  emitter.store(compute, emitter.emitBody(body, point), first, point);
}

/// Only the data says how many terms there are. This takes the segments to
/// cover the first tensor that a reduction steps through, once for each column.
static Size estimateTerms(ComputeOp compute, Value column) {
  for (LoadOp load : getLoads(compute)) {
    auto reduce = dyn_cast<ReduceOp>(load->getParentOp());
    if (reduce && llvm::any_of(reduce.getIndices(), [&](Value index) {
          return dependsOn(load, index);
        }))
      return getProduct(getSizes(load.getTensor())) *
             (column && !dependsOn(load, column) ? getExtent(column) : 1);
  }
  return 0;
}

/// Lets LLVM make one instruction of a weighted term and its addition.
static void allowFusedProducts(ReduceOp reduce) {
  auto product = reduce.getYielded().front().getDefiningOp<arith::MulFOp>();
  if (!product || reduce.getCombiner().empty())
    return;
  for (auto sum : reduce.getCombiner().getOps<arith::AddFOp>()) {
    sum.setFastmath(arith::FastMathFlags::contract);
    product.setFastmath(arith::FastMathFlags::contract);
  }
}

void te::emitSegmentLoops(KernelBuilder &builder, ComputeOp compute,
                          const Target &target) {
  Sizes rows = getExtents(compute);
  if (llvm::is_contained(rows, 0))
    return;
  Size elements = getProduct(rows);
  if (!findWhyNoVectors(compute).empty())
    return sharePoints(builder, rows, elements + estimateTerms(compute, {}),
                       [&](KernelBuilder &, ArrayRef<IndexExpr> element) {
                         emitElements(builder, compute, element, 1, target);
                       });
  unsigned axis =
      cast<BlockArgument>(getInnermost(compute.getIndices())).getArgNumber();
  Size columns = std::exchange(rows[axis], 1);
  compute.walk(allowFusedProducts);
  constexpr int64_t kVectors = 8;
  int64_t lanes =
      getFullLanes(compute, target) * (columns.isStatic() ? kVectors : 1);
  auto emitRow = [&](KernelBuilder &, ArrayRef<IndexExpr> row) {
    IndexExprs first(row);
    forEachRun(builder, columns, lanes,
               [&](const IndexExpr &start, int64_t width) {
                 first[axis] = start;
                 emitElements(builder, compute, first, width, target);
               });
  };
  sharePoints(builder, rows,
              elements + estimateTerms(compute, compute.getIndices()[axis]),
              emitRow);
}

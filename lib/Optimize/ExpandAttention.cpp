//===- ExpandAttention.cpp - Attention as computes ------------------------===//
//
// This is what te.attention means, and how it runs where it has no kernel. A
// GPU's back end finds its online softmax in just these computes.
//
// Keys past the last one that any query sees are left out, by a size that the
// mask decides. So a cache costs what it holds, and not what it has room for.
//
//===----------------------------------------------------------------------===//

#include "Attention.h"

#include "ingle/Backend/Backend.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Phase.h"
#include "ingle/Dialect/TE/Analysis/Accesses.h"
#include "ingle/Dialect/TE/Analysis/Limits.h"
#include "ingle/Optimize/Passes.h"
#include "ingle/Support/Walks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

namespace ingle::te {
#define GEN_PASS_DEF_EXPANDATTENTION
#include "ingle/Optimize/Passes.h.inc"
} // namespace ingle::te

using namespace mlir;
using namespace ingle;
using namespace ingle::te;
using dsl::Indices;
using dsl::Scalar;

namespace {
class AttentionExpander {
public:
  explicit AttentionExpander(AttentionOp op)
      : te(op.getContext()), op(op), attend(op.getAttend()),
        queryAxis(op.getQueryAxis()), allKeys(getExtent(op.getKeyIndex())) {
    te.insertBefore(op);
  }
  Value expand();

private:
  Size countSeenKeys(int64_t first, const Size &count);
  dsl::Tensor expandRun(int64_t first, const Size &count);

  dsl::Builder te;
  AttentionOp op;
  AttendOp attend;
  int64_t queryAxis;
  Size allKeys;
  /// The mask and its rows' ends, if it pays to look for the last key.
  std::optional<ScoreMask> mask;
  dsl::Tensor ends;
};
} // namespace

/// The keys up to the last that some of these queries see, and one at least.
Size AttentionExpander::countSeenKeys(int64_t first, const Size &count) {
  Size keys = allKeys;
  if (op.getCausal() && Size(1).isAtMost(count) &&
      (count + first).isAtMost(keys))
    keys = count + first;
  if (!mask || keys == 1)
    return keys;
  ArrayRef<Value> indices = mask->getIndices();
  size_t axis = llvm::find(indices, op.getQueryIndex()) - indices.begin();
  Sizes range = ends.extents();
  if (axis < range.size())
    range[axis] = count;
  dsl::Tensor end = te.compute(Sizes(), [&](const Indices &) {
    return te.reduce(ReduceKind::Max, range, [&](const Indices &i) {
      return ends.loadInBounds(axis < i.size() ? i.with(axis, i[axis] + first)
                                               : i);
    });
  });
  Scalar last = minimum(maximum(end[{}], 1), te.size(keys)) - 1;
  return te.extent(last, keys - 1) + 1;
}

/// The result for some queries, with those as its last axis but one.
dsl::Tensor AttentionExpander::expandRun(int64_t first, const Size &count) {
  Size keys = countSeenKeys(first, count);
  SmallVector<Value> rowIndices(op.getRowIndices());
  std::rotate(rowIndices.begin() + queryAxis,
              rowIndices.begin() + queryAxis + 1, rowIndices.end());
  Sizes rows = getExtents(rowIndices);
  rows.back() = count;
  auto rowsBy = [&](const Size &extent) {
    Sizes shape = rows;
    shape.push_back(extent);
    return shape;
  };
  int64_t last = std::ssize(rows);
  // The indices after the row's are the key, and the depth or the column.
  auto emit = [&](Value value, const Indices &i, Value third = nullptr,
                  const IRMapping &known = {}) {
    SmallVector<Value> from(rowIndices);
    from.push_back(op.getKeyIndex());
    if (third)
      from.push_back(third);
    return emitSlice(te, op, value, from, i.with(last - 1, i[last - 1] + first),
                     known);
  };

  dsl::Tensor products = te.compute(rowsBy(keys), [&](const Indices &i) {
    return te.sum({getExtent(op.getDepthIndex())}, [&](const Indices &d) {
      Scalar query = emit(attend.getQuery(), i.then(d), op.getDepthIndex());
      return query * emit(attend.getKey(), i.then(d), op.getDepthIndex());
    });
  });
  dsl::Tensor scores = te.compute(rowsBy(keys), [&](const Indices &i) {
    IRMapping known;
    known.map(op.getProduct(), products[i].value);
    Scalar score = emit(attend.getScore(), i, nullptr, known);
    auto key = [&] { return te.position(i[last]); };
    if (attend.getFirst())
      score = select(key() >= emit(attend.getFirst(), i), score, -HUGE_VAL);
    if (attend.getEnd())
      score = select(key() < emit(attend.getEnd(), i), score, -HUGE_VAL);
    if (op.getCausal())
      score =
          select(key() <= te.position(i[last - 1] + first), score, -HUGE_VAL);
    return score;
  });

  auto reduceRows = [&](ReduceKind kind, dsl::Tensor x) {
    return te.compute(rows, [&](const Indices &i) {
      return te.reduce(kind, {keys},
                       [&](const Indices &j) { return x[i.then(j)]; });
    });
  };
  dsl::Tensor peaks = reduceRows(ReduceKind::Max, scores);
  dsl::Tensor weights = te.compute(rowsBy(keys), [&](const Indices &i) {
    Scalar peak = peaks[i.drop(last)];
    return exp(scores[i] - select(peak == -HUGE_VAL, 0, peak));
  });
  dsl::Tensor totals = reduceRows(ReduceKind::Add, weights);
  Sizes shape = rowsBy(getExtent(op.getColumnIndex()));
  dsl::Tensor mixed = te.compute(shape, [&](const Indices &i) {
    return te.sum({keys}, [&](const Indices &j) {
      Scalar weight = weights[i.drop(last).then(j)];
      return weight * emit(attend.getValue(), i.inserting(last, j[0]),
                           op.getColumnIndex());
    });
  });
  // Dividing last takes fewer divisions.
  return te.compute(shape, [&](const Indices &i) {
    Scalar total = totals[i.drop(last)];
    Scalar givesZero = op.getOrZero() ? total == 0 : te.size(keys) == 0;
    return mixed[i] / select(givesZero, 1, total);
  });
}

Value AttentionExpander::expand() {
  // Sizes that vary cost a little, and a short text has few keys to spare.
  constexpr int64_t kLongRun = 256, kMaxRuns = 4;
  Size queries = getExtent(op.getQueryIndex());
  if (Size(1).isAtMost(allKeys) && allKeys.isAtMost(INT32_MAX) &&
      !allKeys.isAtMost(queries == allKeys ? kLongRun : kFewKeys) &&
      !attend.getFirst() && !attend.getEnd())
    mask = ScoreMask::find(op);
  if (mask)
    ends = mask->findEndsOfKeys(te);

  // Under a causal mask, each run of queries sees fewer keys than the next.
  int64_t count = queries.getStatic();
  bool variesByQuery =
      op.getCausal() ||
      (mask && llvm::is_contained(mask->getIndices(), op.getQueryIndex()));
  int64_t runs =
      variesByQuery ? std::clamp<int64_t>(count / kLongRun, 1, kMaxRuns) : 1;
  auto getFirst = [&](int64_t run) { return count * run / runs; };
  dsl::Tensors parts;
  for (int64_t run : llvm::seq(runs))
    parts.push_back(runs == 1 ? expandRun(0, queries)
                              : expandRun(getFirst(run),
                                          getFirst(run + 1) - getFirst(run)));

  int64_t lastRowAxis = std::ssize(op.getRowIndices()) - 1;
  if (runs == 1 && queryAxis == lastRowAxis)
    return parts.front().value;
  auto join = [&](const Indices &i) {
    auto read = [&](int64_t run) {
      IndexExpr query = i[queryAxis] - (run ? getFirst(run) : 0);
      return parts[run].loadOr(i.drop(queryAxis).inserting(lastRowAxis, query),
                               0);
    };
    Scalar element = read(0);
    for (int64_t run : llvm::seq<int64_t>(1, runs))
      element =
          select(te.position(i[queryAxis]) < getFirst(run), element, read(run));
    return element;
  };
  return te.compute(getSizes(op.getResult()), join).value;
}

namespace {
struct ExpandAttentionPass
    : te::impl::ExpandAttentionBase<ExpandAttentionPass> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (function->hasAttr(kTaskAttr) || !containsOp<AttentionOp>(function) ||
        getPhase(function) != Phase::Tensors)
      return markAllAnalysesPreserved();
    if (failed(verifyLimits(function)))
      return signalPassFailure();
    const Backend &backend = getBackend(function);
    bool hasChanged = false;
    function.walk([&](AttentionOp op) {
      if (!all && backend.hasKernelFor(op))
        return;
      op.replaceAllUsesWith(AttentionExpander(op).expand());
      op.erase();
      hasChanged = true;
    });
    if (!hasChanged)
      return;
    eraseUnused(function);
    // The scores may be larger than any tensor can be.
    if (failed(verifyLimits(function)))
      signalPassFailure();
  }
};
} // namespace

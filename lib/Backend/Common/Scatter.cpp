//===- Scatter.cpp - The loops of a scatter -------------------------------===//

#include "ingle/Backend/Common/LoopNests.h"

#include "ingle/Dialect/TE/Analysis/Structure.h"
#include "ingle/Dialect/TE/Analysis/Updates.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

/// LLVM splits a vector that is wider than the target's.
constexpr int64_t kLanes = 16;

/// What the body works out from these indices, without themselves.
static DenseSet<Value> findVarying(ScatterOp scatter, ValueRange indices) {
  DenseSet<Value> varying(indices.begin(), indices.end());
  auto varies = [&](Value value) { return varying.contains(value); };
  for (Operation &op : *scatter.getBody())
    if (llvm::any_of(op.getOperands(), varies))
      varying.insert_range(op.getResults());
  for (Value index : indices)
    varying.erase(index);
  return varying;
}

bool te::writesInOrder(ScatterOp scatter) {
  Value index = getInnermost(scatter.getIndices());
  if (!index)
    return false;
  DenseSet<Value> varying = findVarying(scatter, index);
  PutOp put = scatter.getPut();
  return llvm::none_of(put.getIndices(),
                       [&](Value value) { return varying.contains(value); }) &&
         linearize(getSubscripts(put), getSizes(scatter.getResult()))
                 .getStride(index) == 1;
}

/// The indices whose values can be told from the element that is written, so
/// that no two of them write the same one.
static DenseSet<Value> findIndependentIndices(ScatterOp scatter) {
  DenseSet<Value> varying = findVarying(scatter, scatter.getIndices()), found;
  for (const IndexExpr &subscript : getSubscripts(scatter.getPut())) {
    std::multimap<int64_t, Value> byStride;
    bool isPlain = true;
    for (Value variable : subscript.getVariables()) {
      std::optional<Size> stride = subscript.getStride(variable);
      if (isIndex(variable) && stride && stride->isStatic())
        byStride.emplace(std::abs(stride->getStatic()), variable);
      else
        isPlain &= !isIndex(variable) && !varying.contains(variable);
    }
    Size span = 0;
    for (auto [stride, index] : byStride) {
      isPlain &= span.isAtMost(stride - 1);
      span = span + (getExtent(index) - 1) * stride;
    }
    if (isPlain)
      found.insert_range(llvm::make_second_range(byStride));
  }
  return found;
}

Sizes te::getIndependentExtents(ScatterOp scatter) {
  DenseSet<Value> independent = findIndependentIndices(scatter);
  Sizes extents = getExtents(scatter);
  for (auto [extent, index] : llvm::zip(extents, scatter.getIndices()))
    if (!independent.contains(index))
      extent = 1;
  return extents;
}

/// Writes `width` elements. `first` has the indices of the first lane.
static void emitPut(KernelBuilder &builder, ScatterOp scatter,
                    ArrayRef<IndexExpr> first, int64_t width) {
  BodyEmitter emitter(builder, builder.mapping);
  Value memory = builder.flatten(builder.mapping.lookup(scatter.getResult()));
  PutOp put = scatter.getPut();
  Point point;
  point.width = width;
  point.bind(scatter.getIndices(), first);
  if (Value column = getInnermost(scatter.getIndices()))
    point.indices[column] = point.indices[column] + builder.getLane(width);
  Values operands = emitter.emitBody(scatter.getBody(), point);
  auto getDim = [&](Value index) {
    if (isIndex(index))
      return first[cast<BlockArgument>(index).getArgNumber()];
    auto found = llvm::find(put.getIndices(), index);
    return IndexExpr::unknown(operands[found - put.getIndices().begin() + 1]);
  };
  IndexExpr offset =
      linearize(fromAffineMap(put.getMap(), put.getIndices(), getDim),
                getSizes(scatter.getResult()));
  Value value = operands.front();
  if (!scatter.getCombiner().empty()) {
    Value old = builder.load(memory, offset + builder.getLane(width), width,
                             put.getValue().getType());
    value = emitter.combine(scatter, old, value, point).front();
  }
  builder.store(value, memory, offset, width);
}

void te::emitParallelScatter(KernelBuilder &outer, ScatterOp scatter,
                             ForEachPoint forEachPoint) {
  Sizes apart = getIndependentExtents(scatter), inTurn = getExtents(scatter);
  for (auto [own, shared] : llvm::zip(inTurn, apart))
    if (shared != 1)
      own = 1;
  forEachPoint(
      outer, apart, [&](KernelBuilder &builder, ArrayRef<IndexExpr> own) {
        builder.nest(inTurn, {}, [&](ArrayRef<IndexExpr> turn, const Values &) {
          IndexExprs indices(own);
          for (auto [index, step] : llvm::zip(indices, turn))
            index = index + step;
          emitPut(builder, scatter, indices, 1);
          return Values();
        });
      });
}

void te::emitSerialScatter(KernelBuilder &builder, ScatterOp scatter) {
  Sizes extents = getExtents(scatter);
  auto column =
      cast_if_present<BlockArgument>(getInnermost(scatter.getIndices()));
  bool hasVectors = writesInOrder(scatter);
  Size length =
      hasVectors ? std::exchange(extents[column.getArgNumber()], 1) : 1;
  builder.nest(extents, {}, [&](ArrayRef<IndexExpr> row, const Values &) {
    auto emitRun = [&](const IndexExpr &start, int64_t width) {
      IndexExprs first(row);
      if (hasVectors)
        first[column.getArgNumber()] = start;
      emitPut(builder, scatter, first, width);
    };
    Size runs = builder.evaluate(IndexExpr(length).floorDiv(kLanes));
    builder.loop(runs, {}, [&](const IndexExpr &run, const Values &) {
      emitRun(run * kLanes, kLanes);
      return Values();
    });
    if (!length.isStatic())
      builder.loop(runs * kLanes, length, length,
                   [&](const IndexExpr &start) { emitRun(start, 1); });
    else if (int64_t rest = length.getStatic() % kLanes)
      emitRun(length - rest, rest);
    return Values();
  });
}

//===- Scatter.cpp - The loops of a scatter -------------------------------===//

#include "LoopNests.h"

#include "ingle/Dialect/TE/Analysis/Structure.h"
#include "ingle/Dialect/TE/Analysis/Updates.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

/// LLVM splits a vector that is wider than the target's.
constexpr int64_t kLanes = 16;

/// Whether neighbouring values of `index` write neighbouring elements.
static bool writesInOrder(ScatterOp scatter, Value index) {
  DenseSet<Value> varying = {index};
  auto varies = [&](Value value) { return varying.contains(value); };
  for (Operation &op : *scatter.getBody())
    if (llvm::any_of(op.getOperands(), varies))
      varying.insert_range(op.getResults());
  varying.erase(index);
  PutOp put = scatter.getPut();
  return llvm::none_of(put.getIndices(), varies) &&
         linearize(getSubscripts(put), getSizes(scatter.getResult()))
                 .getStride(index) == 1;
}

void te::emitScatter(KernelBuilder &builder, ScatterOp scatter,
                     const IRMapping &mapping) {
  Sizes extents = getExtents(scatter), shape = getSizes(scatter.getResult());
  if (llvm::is_contained(extents, 0) || llvm::is_contained(shape, 0))
    return;
  BodyEmitter emitter(builder, mapping);
  Value memory = builder.flatten(mapping.lookup(scatter.getResult()));
  PutOp put = scatter.getPut();
  auto column =
      cast_if_present<BlockArgument>(getInnermost(scatter.getIndices()));

  // `first` has the indices of the first lane.
  auto emitPoint = [&](ArrayRef<IndexExpr> first, int64_t width) {
    Point point;
    point.width = width;
    point.bind(scatter.getIndices(), first);
    if (column)
      point.indices[column] =
          first[column.getArgNumber()] + builder.getLane(width);
    Values operands = emitter.emitBody(scatter.getBody(), point);

    auto getDim = [&](Value index) {
      if (isIndex(index))
        return first[cast<BlockArgument>(index).getArgNumber()];
      auto found = llvm::find(put.getIndices(), index);
      return IndexExpr::unknown(operands[found - put.getIndices().begin() + 1]);
    };
    IndexExpr offset =
        linearize(fromAffineMap(put.getMap(), put.getIndices(), getDim), shape);

    Value value = operands.front();
    if (!scatter.getCombiner().empty()) {
      Value old = builder.load(memory, offset + builder.getLane(width), width,
                               put.getValue().getType());
      value = emitter.combine(scatter, old, value, point).front();
    }
    builder.store(value, memory, offset, width);
  };

  bool hasVectors = column && writesInOrder(scatter, column);
  Size length =
      hasVectors ? std::exchange(extents[column.getArgNumber()], 1) : 1;
  builder.nest(extents, {}, [&](ArrayRef<IndexExpr> row, const Values &) {
    auto emitRun = [&](const IndexExpr &start, int64_t width) {
      IndexExprs first(row);
      if (hasVectors)
        first[column.getArgNumber()] = start;
      emitPoint(first, width);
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

//===- Scatter.cpp - The loops of a scatter -------------------------------===//

#include "ingle/Backend/Common/LoopNests.h"

#include "ingle/Dialect/TE/Analysis/Structure.h"
#include "ingle/Dialect/TE/Analysis/Updates.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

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

bool te::writesWhereDataSays(ScatterOp scatter) {
  Value index = getInnermost(scatter.getIndices());
  if (!index)
    return false;
  DenseSet<Value> varying = findVarying(scatter, index);
  return llvm::any_of(scatter.getPut().getIndices(),
                      [&](Value value) { return varying.contains(value); });
}

bool te::writesInOrder(ScatterOp scatter) {
  Value index = getInnermost(scatter.getIndices());
  return index && !writesWhereDataSays(scatter) &&
         linearize(getSubscripts(scatter.getPut()),
                   getSizes(scatter.getResult()))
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
  Sizes extents = getExtents(scatter);
  if (scatter.isUnordered())
    return extents;
  DenseSet<Value> independent = findIndependentIndices(scatter);
  for (auto [extent, index] : llvm::zip(extents, scatter.getIndices()))
    if (!independent.contains(index))
      extent = 1;
  return extents;
}

void te::emitPut(KernelBuilder &builder, ScatterOp scatter,
                 ArrayRef<IndexExpr> first, int64_t width) {
  BodyEmitter emitter(builder, builder.mapping);
  Value memory = builder.flatten(builder.mapping.lookup(scatter.getResult()));
  PutOp put = scatter.getPut();
  Point point;
  point.width = width;
  point.bind(scatter.getIndices(), first);
  Value column = getInnermost(scatter.getIndices());
  if (column)
    point.indices[column] = point.indices[column] + builder.getLane(width);
  Values operands = emitter.emitBody(scatter.getBody(), point);

  // Writes `count` neighbouring elements, from this lane on.
  auto write = [&](int64_t lane, int64_t count) {
    auto getOperand = [&](size_t number) -> Value {
      Value all = operands[number];
      return count == width || !isVector(all)
                 ? all
                 : vector::ExtractOp::create(builder, all, lane);
    };
    auto getDim = [&](Value index) {
      if (isIndex(index))
        return first[cast<BlockArgument>(index).getArgNumber()] +
               (index == column ? lane : 0);
      auto found = llvm::find(put.getIndices(), index);
      return IndexExpr::unknown(
          getOperand(found - put.getIndices().begin() + 1));
    };
    IndexExpr offset =
        linearize(fromAffineMap(put.getMap(), put.getIndices(), getDim),
                  getSizes(scatter.getResult()));
    Value value = getOperand(0);
    if (!scatter.getCombiner().empty()) {
      Value old = builder.load(memory, offset + builder.getLane(count), count,
                               put.getValue().getType());
      point.width = count;
      value = emitter.combine(scatter, old, value, point).front();
    }
    builder.store(value, memory, offset, count);
  };
  if (writesInOrder(scatter))
    return write(0, width);
  for (int64_t lane = 0; lane < width; ++lane)
    write(lane, 1);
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

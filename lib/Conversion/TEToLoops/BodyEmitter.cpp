//===- BodyEmitter.cpp - Bodies as scalar or vector code ------------------===//

#include "BodyEmitter.h"

#include "ingle/Dialect/TE/Analysis/Accesses.h"
#include "ingle/Dialect/TE/Analysis/Structure.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

//===----------------------------------------------------------------------===//
// Values, loads and stores
//===----------------------------------------------------------------------===//

void BodyEmitter::setSlice(Value tensor, Value memory, int64_t axes) {
  buffers[tensor] = {
      memory, cast<ShapedType>(tensor.getType()).getShape().drop_front(axes)};
}

void BodyEmitter::setAnchor(ReduceOp reduce, StageAttr stage) {
  anchor = reduce;
  anchorStage = stage;
}

BodyEmitter::Buffer BodyEmitter::getBuffer(Value tensor) {
  if (!buffers.contains(tensor))
    setSlice(tensor, builder.flatten(outer.lookup(tensor)), 0);
  return buffers[tensor];
}

IndexExpr BodyEmitter::getOffset(Value tensor, ArrayRef<IndexExpr> subscripts) {
  ArrayRef<int64_t> shape = getBuffer(tensor).shape;
  return ShapedType::isDynamicShape(shape)
             ? builder.getOffset(outer.lookup(tensor), subscripts)
             : linearize(subscripts.take_back(shape.size()), shape);
}

Value BodyEmitter::get(Value value, Point &point) {
  if (Value known = point.values.lookup(value))
    return known;
  auto index = point.indices.find(value);
  return index == point.indices.end() ? outer.lookup(value)
                                      : builder.materialize(index->second);
}

IndexExprs BodyEmitter::getSubscripts(LoadOp load, Point &point) {
  IndexExprs dims = llvm::map_to_vector<4>(load.getIndices(), [&](Value value) {
    return isIndex(value)
               ? point.indices.at(value)
               : IndexExpr::variable(get(value, point), ShapedType::kDynamic);
  });
  return llvm::map_to_vector<4>(
      load.getMap().getResults(),
      [&](AffineExpr expr) { return IndexExpr::fromAffine(expr, dims); });
}

std::pair<Value, IndexExpr> BodyEmitter::locate(LoadOp load, Point &point) {
  Buffer buffer = getBuffer(load.getTensor());
  return {buffer.memory,
          getOffset(load.getTensor(), getSubscripts(load, point))};
}

Value BodyEmitter::emitLoad(LoadOp load, Point &point) {
  IndexExprs subscripts = getSubscripts(load, point);
  Value mask;
  for (auto [axis, subscript, own, extent] :
       llvm::enumerate(subscripts, te::getSubscripts(load), load.getShape())) {
    if (!load.getPad() || own.isWithin(extent) || subscript.isWithin(extent))
      continue;
    // A negative subscript is a huge unsigned one.
    Value value = builder.materialize(subscript);
    Value limit = ShapedType::isDynamic(extent)
                      ? builder.getExtent(outer.lookup(load.getTensor()), axis)
                      : builder.materialize(extent);
    limit = builder.broadcast(limit, isVector(value) ? point.width : 1);
    Value ok =
        arith::CmpIOp::create(builder, arith::CmpIPredicate::ult, value, limit);
    if (mask) {
      int64_t width = isVector(mask) || isVector(ok) ? point.width : 1;
      mask = builder.broadcast(mask, width);
      ok = arith::AndIOp::create(builder, mask, builder.broadcast(ok, width));
    }
    mask = ok;
  }
  Buffer buffer = getBuffer(load.getTensor());
  return builder.load(buffer.memory, getOffset(load.getTensor(), subscripts),
                      point.width, load.getType(), mask,
                      load.getPad() ? get(load.getPad(), point) : nullptr);
}

void BodyEmitter::store(Operation *op, ValueRange elements,
                        ArrayRef<IndexExpr> subscripts, int64_t width) {
  for (auto [result, element] : llvm::zip_equal(op->getResults(), elements)) {
    Buffer buffer = getBuffer(result);
    builder.store(element, buffer.memory, getOffset(result, subscripts), width);
  }
}

/// Every arith and math op also takes vectors, lane by lane.
void BodyEmitter::emitScalarOp(Operation &op, Point &point) {
  Values operands = llvm::map_to_vector(
      op.getOperands(), [&](Value operand) { return get(operand, point); });
  int64_t width = llvm::any_of(operands, isVector) ? point.width : 1;
  for (Value &operand : operands)
    operand = builder.broadcast(operand, width);

  Operation *clone = builder.insert(op.cloneWithoutRegions());
  clone->setLoc(builder.getLoc());
  clone->setOperands(operands);
  for (auto [old, result] : llvm::zip(op.getResults(), clone->getResults())) {
    if (width != 1)
      result.setType(VectorType::get(width, result.getType()));
    point.values[old] = result;
  }
}

void BodyEmitter::emit(llvm::iterator_range<Block::iterator> ops,
                       MutableArrayRef<Point> points) {
  for (Block::iterator begin = ops.begin(); begin != ops.end();) {
    // One point after another, so that few values are live at once.
    auto end = std::find_if(begin, ops.end(), llvm::IsaPred<ReduceOp>);
    for (Point &point : points)
      for (Operation &op : llvm::make_range(begin, end)) {
        if (auto load = dyn_cast<LoadOp>(op)) {
          Value value = emitLoad(load, point);
          point.values[load] = value;
        } else {
          emitScalarOp(op, point);
        }
      }
    if (end == ops.end())
      break;
    if (!end->use_empty() && !points.front().values.contains(end->getResult(0)))
      emitReduction(cast<ReduceOp>(*end), points);
    begin = std::next(end);
  }
}

Values BodyEmitter::emitBody(Block *body, MutableArrayRef<Point> points) {
  emit(body->without_terminator(), points);
  Values yielded;
  for (Point &point : points)
    for (Value value : body->getTerminator()->getOperands())
      yielded.push_back(get(value, point));
  return yielded;
}

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

static std::optional<arith::AtomicRMWKind> getArithKind(Operation *op) {
  using Kind = arith::AtomicRMWKind;
  auto reduce = dyn_cast<ReduceOp>(op);
  if (!reduce || !reduce.getKind())
    return std::nullopt;
  bool isFloat = isa<FloatType>(reduce.getType(0));
  switch (*reduce.getKind()) {
  case ReduceKind::Add:
    return isFloat ? Kind::addf : Kind::addi;
  case ReduceKind::Mul:
    return isFloat ? Kind::mulf : Kind::muli;
  case ReduceKind::Max:
    return isFloat ? Kind::maximumf : Kind::maxs;
  case ReduceKind::Min:
    return isFloat ? Kind::minimumf : Kind::mins;
  case ReduceKind::And:
    return Kind::andi;
  case ReduceKind::Or:
    return Kind::ori;
  }
  llvm_unreachable("unknown kind of reduction");
}

Values BodyEmitter::getIdentities(Operation *op,
                                  MutableArrayRef<Point> points) {
  Values identities;
  for (Point &point : points) {
    if (std::optional<arith::AtomicRMWKind> kind = getArithKind(op)) {
      identities.push_back(builder.broadcast(
          arith::getIdentityValue(*kind, op->getResult(0).getType(), builder,
                                  builder.getLoc()),
          point.width));
      continue;
    }
    for (Value identity : op->getOperands().take_back(op->getNumResults()))
      identities.push_back(
          builder.broadcast(get(identity, point), point.width));
  }
  return identities;
}

Values BodyEmitter::combine(Operation *op, ValueRange lhs, ValueRange rhs,
                            const Point &point) {
  if (std::optional<arith::AtomicRMWKind> kind = getArithKind(op))
    return {arith::getReductionOp(*kind, builder, builder.getLoc(), lhs[0],
                                  builder.broadcast(rhs[0], point.width))};
  Block *combiner = &op->getRegion(1).front();
  Point inner = point;
  for (auto [argument, value] :
       llvm::zip(combiner->getArguments(), llvm::concat<Value>(lhs, rhs)))
    inner.values[argument] = value;
  Values combined = emitBody(combiner, inner);
  for (Value &value : combined)
    value = builder.broadcast(value, point.width);
  return combined;
}

/// Adds one term to each accumulator. The points have the term's indices.
Values BodyEmitter::addTerms(ReduceOp reduce, MutableArrayRef<Point> terms,
                             ValueRange accumulators) {
  Block *body = reduce.getBody();
  auto product = reduce.getYielded().front().getDefiningOp<arith::MulFOp>();
  bool isFused = usesFma && product && reduce.getKind() == ReduceKind::Add &&
                 product->getBlock() == body;
  size_t count = reduce.getNumResults();
  Values sums;
  for (Point &term : terms) {
    Values yielded = emitBody(body, term);
    ValueRange own = accumulators.slice(sums.size(), count);
    if (!isFused) {
      llvm::append_range(sums, combine(reduce, own, yielded, term));
      continue;
    }
    Value lhs = builder.broadcast(get(product.getLhs(), term), term.width);
    Value rhs = builder.broadcast(get(product.getRhs(), term), term.width);
    sums.push_back(math::FmaOp::create(builder, lhs, rhs, own.front()));
  }
  return sums;
}

/// Only plain loops, which have one point, meet dynamic extents.
Values BodyEmitter::accumulateDynamic(ReduceOp reduce, Point point,
                                      Values accumulators) {
  Values extents =
      llvm::map_to_vector(reduce.getDynamicExtents(),
                          [&](Value value) { return get(value, point); });
  return builder.nest(reduce.getStaticExtents(), extents,
                      std::move(accumulators),
                      [&](ArrayRef<IndexExpr> indices, const Values &sums) {
                        Point term = point;
                        term.bind(reduce.getIndices(), indices);
                        return addTerms(reduce, term, sums);
                      });
}

Values BodyEmitter::accumulate(ReduceOp reduce, ArrayRef<Point> points,
                               Values accumulators,
                               const ReductionBlock &block) {
  if (!reduce.getDynamicExtents().empty())
    return accumulateDynamic(reduce, points.front(), std::move(accumulators));
  SmallVector<int64_t> extents(reduce.getStaticExtents());
  SmallVector<int64_t> parts = *cutIntoBlocks(reduce, block.count);
  IndexExprs starts = delinearize(block.index, parts);
  for (auto [extent, count, start] : llvm::zip(extents, parts, starts)) {
    extent /= count;
    start = start * extent;
  }
  // A reduction with no indices has one term.
  if (extents.empty())
    extents.push_back(1);
  int64_t unroll = reduce == anchor ? anchorStage.getUnroll() : 1;

  auto runInnermost = [&](ArrayRef<IndexExpr> outerIndices, Values sums) {
    auto addRun = [&](const IndexExpr &first, int64_t count, Values sums) {
      for (int64_t i = 0; i < count; ++i) {
        IndexExprs indices(outerIndices);
        indices.push_back(first + i);
        if (i == 0 && block.onIteration)
          block.onIteration(linearize(indices, extents));
        indices.truncate(starts.size());
        for (auto [index, start] : llvm::zip(indices, starts))
          index = index + start;
        SmallVector<Point> terms(points);
        for (Point &term : terms)
          term.bind(reduce.getIndices(), indices);
        sums = addTerms(reduce, terms, sums);
      }
      return sums;
    };
    int64_t rest = extents.back() % unroll;
    sums = builder.loop(extents.back() / unroll, std::move(sums),
                        [&](const IndexExpr &run, Values sums) {
                          return addRun(run * unroll, unroll, std::move(sums));
                        });
    return addRun(extents.back() - rest, rest, std::move(sums));
  };
  return builder.nest(ArrayRef(extents).drop_back(), std::move(accumulators),
                      runInnermost);
}

/// Combines the lanes of accumulators by halves, down to scalars.
Values BodyEmitter::foldLanes(ReduceOp reduce, ValueRange vectors,
                              Point point) {
  int64_t width = point.width, half = width / 2;
  if (width == 1)
    return vectors;
  auto slice = [&](int64_t first, int64_t count) {
    return llvm::map_to_vector(vectors, [&](Value whole) -> Value {
      if (count == 1)
        return vector::ExtractOp::create(builder, whole, first);
      return vector::ShuffleOp::create(
          builder, whole, whole,
          llvm::to_vector(llvm::seq(first, first + count)));
    });
  };
  point.width = half;
  Values low = slice(0, half), high = slice(half, half);
  Values folded = foldLanes(reduce, combine(reduce, low, high, point), point);
  point.width = 1;
  return width % 2 ? combine(reduce, folded, slice(width - 1, 1), point)
                   : folded;
}

Values BodyEmitter::reduceAlongLanes(ReduceOp reduce, ArrayRef<Point> points) {
  auto laneIndex = cast<BlockArgument>(getInnermost(reduce.getIndices()));
  int64_t extent = getExtent(laneIndex);
  int64_t lanes = std::min(anchorStage.getLanes(), extent);
  int64_t whole = extent / lanes, rest = extent % lanes;
  int64_t vectors = std::min(anchorStage.getVectors(), whole);

  // Each point has an accumulator for each vector, and a narrow one for the
  // rest. A strand is one of these for all points.
  SmallVector<SmallVector<Point>> strands(vectors + (rest != 0),
                                          SmallVector<Point>(points));
  Values sums;
  for (auto [number, strand] : llvm::enumerate(strands)) {
    for (Point &point : strand)
      point.width = number < vectors ? lanes : rest;
    llvm::append_range(sums, getIdentities(reduce, strand));
  }
  size_t count = reduce.getNumResults(), perStrand = count * points.size();

  SmallVector<int64_t> outerExtents(reduce.getStaticExtents());
  outerExtents[laneIndex.getArgNumber()] = 1;
  auto runRow = [&](ArrayRef<IndexExpr> outerIndices, Values sums) {
    auto addVector = [&](int64_t strand, const IndexExpr &vector,
                         Values &sums) {
      SmallVector<Point> terms = strands[strand];
      IndexExprs indices(outerIndices);
      indices[laneIndex.getArgNumber()] =
          vector * lanes + builder.getLane(terms.front().width);
      for (Point &term : terms)
        term.bind(reduce.getIndices(), indices);
      auto own = MutableArrayRef(sums).slice(strand * perStrand, perStrand);
      llvm::copy(addTerms(reduce, terms, own), own.begin());
    };
    sums = builder.loop(whole / vectors, std::move(sums),
                        [&](const IndexExpr &run, Values sums) {
                          for (int64_t i = 0; i < vectors; ++i)
                            addVector(i, run * vectors + i, sums);
                          return sums;
                        });
    for (int64_t i = 0; i < whole % vectors; ++i)
      addVector(i, whole - whole % vectors + i, sums);
    if (rest != 0)
      addVector(vectors, whole, sums);
    return sums;
  };
  sums = builder.nest(outerExtents, std::move(sums), runRow);

  Values results;
  for (auto [number, point] : llvm::enumerate(points)) {
    auto getSums = [&](int64_t strand) {
      return ValueRange(sums).slice(strand * perStrand + number * count, count);
    };
    const Point &wide = strands.front()[number];
    Values total = getSums(0);
    for (int64_t strand = 1; strand < vectors; ++strand)
      total = combine(reduce, total, getSums(strand), wide);
    total = foldLanes(reduce, total, wide);
    if (rest != 0)
      total = combine(
          reduce, total,
          foldLanes(reduce, getSums(vectors), strands.back()[number]), point);
    llvm::append_range(results, total);
  }
  return results;
}

void BodyEmitter::emitReduction(ReduceOp reduce,
                                MutableArrayRef<Point> points) {
  Value laneIndex = getInnermost(reduce.getIndices());
  Values results =
      reduce == anchor && anchorStage.getAlongReduction() && laneIndex &&
              getExtent(laneIndex) != 0
          ? reduceAlongLanes(reduce, points)
          : accumulate(reduce, points, getIdentities(reduce, points));
  const Value *next = results.begin();
  for (Point &point : points)
    for (Value result : reduce.getResults())
      point.values[result] = *next++;
}

//===- Computes.cpp - Computes as linalg.generic ops ----------------------===//
//
// A linalg.generic reduces as a whole. So each reduction in a body becomes a
// generic of its own, and the rest of the body then reads its result.
//
//===----------------------------------------------------------------------===//

#include "Conversion.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace ingle::to_linalg {

//===----------------------------------------------------------------------===//
// Generics
//===----------------------------------------------------------------------===//

/// The ops of `block` that work out the `needed` values, in order. What those
/// ops use is added to `needed`.
static SmallVector<Operation *> findSlice(Block &block,
                                          DenseSet<Value> &needed) {
  SmallVector<Operation *> slice;
  for (Operation &op : llvm::reverse(block)) {
    if (llvm::none_of(op.getResults(),
                      [&](Value result) { return needed.contains(result); }))
      continue;
    slice.push_back(&op);
    op.walk(
        [&](Operation *inner) { needed.insert_range(inner->getOperands()); });
  }
  std::reverse(slice.begin(), slice.end());
  return slice;
}

/// linalg takes each loop's extent from an operand that has just that loop on
/// some axis. For the reduction loops that have none, this adds such an
/// operand, as the window of upstream's pooling ops is.
static void addWindow(Ops &ops, const Nest &nest, size_t rank, Values &inputs,
                      SmallVectorImpl<AffineMap> &maps) {
  SmallVector<AffineExpr> loops;
  Extents extents;
  for (size_t loop : llvm::seq(rank, nest.extents.size())) {
    AffineExpr index = ops.getAffineDimExpr(loop);
    if (llvm::none_of(maps, [&](AffineMap map) {
          return llvm::is_contained(map.getResults(), index);
        })) {
      loops.push_back(index);
      extents.push_back(nest.extents[loop]);
    }
  }
  if (loops.empty())
    return;
  inputs.push_back(tensor::EmptyOp::create(ops, extents, ops.getI8Type()));
  maps.push_back(
      AffineMap::get(nest.extents.size(), 0, loops, ops.getContext()));
}

/// Emits a generic whose body is `slice`. The loops after the outputs' axes are
/// those of `reduce`, which may be null.
static Values emitGeneric(Ops &ops, const Nest &nest,
                          ArrayRef<Operation *> slice, ValueRange elements,
                          ValueRange outputs, te::ReduceOp reduce = nullptr) {
  if (nest.isEmpty())
    return outputs;
  Values loaded, inputs;
  SmallVector<AffineMap> maps;
  SmallVector<Operation *> rest;
  for (Operation *op : slice) {
    auto load = dyn_cast<te::LoadOp>(op);
    std::optional<Operand> operand =
        load ? makeOperand(ops, load, nest) : std::nullopt;
    if (!operand) {
      rest.push_back(op);
      continue;
    }
    loaded.push_back(load);
    inputs.push_back(operand->tensor);
    maps.push_back(operand->map);
  }

  size_t rank = cast<ShapedType>(outputs.front().getType()).getRank();
  addWindow(ops, nest, rank, inputs, maps);
  maps.append(outputs.size(), ops.getMultiDimIdentityMap(nest.extents.size())
                                  .getSliceMap(/*start=*/0, /*length=*/rank));
  SmallVector<utils::IteratorType> kinds(rank, utils::IteratorType::parallel);
  kinds.resize(nest.extents.size(), utils::IteratorType::reduction);

  auto body = [&](OpBuilder &builder, Location loc, ValueRange arguments) {
    Ops inner(loc, builder);
    IRMapping mapping;
    mapping.map(loaded, arguments.take_front(loaded.size()));
    for (auto [loop, index] : llvm::enumerate(nest.indices))
      if (index)
        mapping.map(index, linalg::IndexOp::create(inner, loop).getResult());
    for (Operation *op : rest)
      inner.clone(*op, mapping);
    Values results = llvm::map_to_vector(elements, [&](Value element) {
      return mapping.lookupOrDefault(element);
    });
    if (reduce)
      results = emitCombination(inner, reduce,
                                arguments.take_back(outputs.size()), results);
    linalg::YieldOp::create(inner, results);
  };
  return linalg::GenericOp::create(ops, outputs.getTypes(), inputs, outputs,
                                   maps, kinds, body)
      .getResults();
}

/// Has a generic compute `reduce` for every point of `outer`, and loads from
/// that in its place. It leaves a reduction that linalg cannot state.
static void hoistReduction(Ops &ops, const Nest &outer, te::ReduceOp reduce) {
  SetVector<Value> fixed(reduce->operand_begin(), reduce->operand_end());
  getUsedValuesDefinedAbove(reduce.getCombiner(), fixed);
  if (!llvm::all_of(fixed, [&](Value value) { return outer.isOutside(value); }))
    return;
  DenseSet<Value> needed(llvm::from_range, reduce.getYielded());
  SmallVector<Operation *> terms = findSlice(*reduce.getBody(), needed);
  SmallVector<Operation *> slice = findSlice(*reduce->getBlock(), needed);
  // Each term would repeat the loops of those.
  if (llvm::any_of(slice, [](Operation *op) { return op->getNumRegions(); }))
    return;
  slice.append(terms);

  Nest nest = outer;
  llvm::append_range(nest.indices, reduce.getIndices());
  nest.extents.append(getMixedValues(reduce.getStaticExtents(),
                                     reduce.getDynamicExtents(), ops));
  Values outputs;
  for (Value identity : emitIdentities(ops, reduce)) {
    Value empty =
        tensor::EmptyOp::create(ops, outer.extents, identity.getType());
    outputs.push_back(
        linalg::FillOp::create(ops, identity, empty).getResult(0));
  }
  Values totals =
      emitGeneric(ops, nest, slice, reduce.getYielded(), outputs, reduce);

  Ops inside(reduce.getLoc(), reduce);
  AffineMap map = ops.getMultiDimIdentityMap(outer.indices.size());
  for (auto [result, total] : llvm::zip_equal(reduce.getResults(), totals))
    result.replaceAllUsesWith(
        te::LoadOp::create(inside, total, map, outer.indices));
}

Values emitTensors(Ops &ops, const Nest &nest, Block &body,
                   ValueRange elements) {
  for (auto reduce : body.getOps<te::ReduceOp>())
    hoistReduction(ops, nest, reduce);
  DenseSet<Value> needed(llvm::from_range, elements);
  Values outputs = llvm::map_to_vector(elements, [&](Value element) -> Value {
    return tensor::EmptyOp::create(ops, nest.extents, element.getType());
  });
  return emitGeneric(ops, nest, findSlice(body, needed), elements, outputs);
}

//===----------------------------------------------------------------------===//
// Splitting indices
//===----------------------------------------------------------------------===//
//
// With `%i` split into `%high * 8 + %low`, the subscripts `%i floordiv 8` and
// `%i mod 8` are linear. So a reshape that joins axes comes out as a
// tensor.collapse_shape, and heads that share keys as a plain contraction.

/// The constant, if `expr` is a quotient or a remainder of `index` by one.
static std::optional<int64_t> getDivisorOf(AffineExpr index, AffineExpr expr) {
  if (expr.getKind() != AffineExprKind::FloorDiv &&
      expr.getKind() != AffineExprKind::Mod)
    return std::nullopt;
  auto binary = cast<AffineBinaryOpExpr>(expr);
  auto divisor = dyn_cast<AffineConstantExpr>(binary.getRHS());
  if (!divisor || binary.getLHS() != index)
    return std::nullopt;
  return divisor.getValue();
}

/// The dimension of a load's map that `use` gives its value, or null.
static AffineExpr getDimension(OpOperand &use) {
  auto load = dyn_cast<te::LoadOp>(use.getOwner());
  if (!load)
    return nullptr;
  unsigned position =
      use.getOperandNumber() - load.getIndices().getBeginOperandIndex();
  if (position >= load.getMap().getNumDims())
    return nullptr;
  return getAffineDimExpr(position, load.getContext());
}

/// The least proper factor of `extent` that a load divides `index` by, or else
/// `extent`.
static int64_t findFactor(Value index, int64_t extent) {
  int64_t least = extent;
  for (OpOperand &use : index.getUses())
    if (AffineExpr dimension = getDimension(use))
      for (AffineExpr subscript :
           cast<te::LoadOp>(use.getOwner()).getMap().getResults())
        subscript.walk([&](AffineExpr part) {
          int64_t divisor = getDivisorOf(dimension, part).value_or(1);
          if (divisor > 1 && extent % divisor == 0)
            least = std::min(least, divisor);
        });
  return least;
}

/// `expr` with `high * factor + low` in place of `high`.
static AffineExpr splitIn(AffineExpr expr, AffineExpr high, AffineExpr low,
                          int64_t factor) {
  if (expr == high)
    return high * factor + low;
  if (std::optional<int64_t> divisor = getDivisorOf(high, expr);
      divisor && *divisor % factor == 0)
    return expr.getKind() == AffineExprKind::Mod
               ? high % (*divisor / factor) * factor + low
               : high.floorDiv(*divisor / factor);
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  if (!binary)
    return expr;
  return getAffineBinaryOpExpr(expr.getKind(),
                               splitIn(binary.getLHS(), high, low, factor),
                               splitIn(binary.getRHS(), high, low, factor));
}

/// Leaves `index` its high part, and returns a new index for the low part.
static Value splitIndex(BlockArgument index, int64_t factor) {
  Block *body = index.getOwner();
  Value low = body->addArgument(index.getType(), index.getLoc());
  Ops ops = Ops::atBlockBegin(index.getLoc(), body);
  auto scaled = arith::MulIOp::create(
      ops, index, arith::ConstantIndexOp::create(ops, factor));
  Value whole = arith::AddIOp::create(ops, scaled, low);
  index.replaceUsesWithIf(whole, [&](OpOperand &use) {
    return use.getOwner() != scaled && !getDimension(use);
  });

  body->walk([&](te::LoadOp load) {
    for (auto [position, operand] : llvm::enumerate(Values(load.getDims()))) {
      if (operand != index)
        continue;
      AffineMap map = load.getMap();
      auto subscripts = llvm::map_to_vector(map.getResults(), [&](auto expr) {
        return splitIn(expr, ops.getAffineDimExpr(position),
                       ops.getAffineDimExpr(map.getNumDims()), factor);
      });
      Values operands = load.getIndices();
      operands.insert(operands.begin() + map.getNumDims(), low);
      load.getIndicesMutable().assign(operands);
      load.setMap(AffineMap::get(map.getNumDims() + 1, map.getNumSymbols(),
                                 subscripts, ops.getContext()));
    }
  });
  return low;
}

/// Appends a loop for each part of `index`.
static void appendLoops(Ops &ops, Nest &nest, Value index,
                        OpFoldResult extent) {
  if (auto known = dyn_cast<Attribute>(extent)) {
    int64_t count = cast<IntegerAttr>(known).getInt();
    if (int64_t factor = findFactor(index, count); factor != count) {
      Value low = splitIndex(cast<BlockArgument>(index), factor);
      appendLoops(ops, nest, index, ops.getIndexAttr(count / factor));
      index = low;
      extent = ops.getIndexAttr(factor);
    }
  }
  nest.indices.push_back(index);
  nest.extents.push_back(extent);
}

Values emitCompute(Ops &ops, te::ComputeOp compute) {
  Extents extents = getTensorExtents(ops, compute.getResult(0));
  Nest nest = {compute, {}, {}};
  SmallVector<ReassociationIndices> groups;
  for (auto [axis, extent] : llvm::enumerate(extents)) {
    int64_t first = std::ssize(nest.indices);
    appendLoops(ops, nest, compute.getIndices()[axis], extent);
    llvm::append_range(groups.emplace_back(),
                       llvm::seq<int64_t>(first, std::ssize(nest.indices)));
  }
  Values results =
      emitTensors(ops, nest, *compute.getBody(), compute.getYielded());
  if (nest.indices.size() > extents.size())
    for (Value &result : results)
      result = tensor::CollapseShapeOp::create(ops, result, groups);
  return results;
}

} // namespace ingle::to_linalg

//===- Rewriting.cpp - Substitution in tensor expressions -----------------===//

#include "ingle/Dialect/TE/Transforms/Rewriting.h"

#include "ingle/Support/Walks.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

/// Subscripts with more terms are left in a copy: each nested reshape can
/// double them.
constexpr int64_t kMaxSubscriptSize = 48;

static bool isInBounds(ArrayRef<IndexExpr> subscripts, Value tensor) {
  return llvm::all_of_zip(subscripts, getSizes(tensor),
                          [](const IndexExpr &s, const Size &extent) {
                            return s.isWithin(extent);
                          });
}

void te::redirect(LoadOp load, Value tensor, ArrayRef<IndexExpr> subscripts) {
  auto [map, indices] = toAffineMap(load.getContext(), subscripts);
  load.getTensorMutable().assign(tensor);
  load.setMap(map);
  load.getIndicesMutable().assign(indices);
  if (load.getPad() && isInBounds(subscripts, tensor))
    load.getPadMutable().clear();
}

void te::redirect(PutOp put, ArrayRef<IndexExpr> subscripts) {
  auto [map, indices] = toAffineMap(put.getContext(), subscripts);
  put.setMap(map);
  put.getIndicesMutable().assign(indices);
}

IndexExprs te::getSubscripts(LoadOp load, ValueRange from,
                             ArrayRef<IndexExpr> to) {
  IndexExprs subscripts = getSubscripts(load);
  for (IndexExpr &subscript : subscripts)
    subscript = subscript.substitute(from, to);
  return subscripts;
}

/// Replaces the indices `from` in `ops`. The builder is just before them.
static void substitute(OpBuilder &builder, ArrayRef<Operation *> ops,
                       ValueRange from, ArrayRef<IndexExpr> to) {
  SmallVector<Value> values(from.size());
  for (Operation *root : ops)
    root->walk([&](Operation *op) {
      if (auto load = dyn_cast<LoadOp>(op))
        return redirect(load, load.getTensor(), getSubscripts(load, from, to));
      for (OpOperand &operand : op->getOpOperands()) {
        size_t axis = llvm::find(from, operand.get()) - from.begin();
        if (axis == from.size())
          continue;
        if (!values[axis])
          values[axis] = to[axis].materialize(builder, op->getLoc());
        operand.set(values[axis]);
      }
    });
}

bool te::staysSimple(ComputeOp producer, ArrayRef<IndexExpr> at) {
  for (LoadOp load : getLoads(producer))
    for (const IndexExpr &subscript :
         getSubscripts(load, producer.getIndices(), at))
      if (subscript.countTerms() > kMaxSubscriptSize)
        return false;
  return true;
}

SmallVector<Value> te::inlineBody(OpBuilder &builder, ComputeOp producer,
                                  ArrayRef<IndexExpr> at) {
  IRMapping mapping;
  SmallVector<Operation *> clones;
  for (Operation &op : producer.getBody()->without_terminator())
    clones.push_back(builder.clone(op, mapping));
  if (!clones.empty()) {
    OpBuilder before(clones.front());
    substitute(before, clones, producer.getIndices(), at);
  }
  return llvm::map_to_vector(producer.getYielded(), [&](Value value) {
    return mapping.lookupOrDefault(value);
  });
}

ComputeOp
te::createCopy(OpBuilder &builder, Location loc, Value source,
               ArrayRef<Size> shape, TypedAttr pad,
               function_ref<IndexExprs(ArrayRef<IndexExpr>)> getSubscripts) {
  auto body = [&](OpBuilder &builder, Location loc, ValueRange indices) {
    IndexExprs subscripts = getSubscripts(llvm::map_to_vector<4>(
        llvm::zip(indices, shape), [](auto indexAndExtent) {
          return std::apply(IndexExpr::variable, indexAndExtent);
        }));
    Value padValue;
    if (pad && !isInBounds(subscripts, source))
      padValue = arith::ConstantOp::create(builder, loc, pad);
    auto [map, operands] = toAffineMap(builder.getContext(), subscripts);
    return SmallVector<Value>{
        LoadOp::create(builder, loc, source, map, operands, padValue)};
  };
  Type type = RankedTensorType::get(getStaticShape(shape),
                                    getElementTypeOrSelf(source));
  SmallVector<Value> extents = getDynamicExtents(builder, shape);
  return ComputeOp::create(builder, loc, type, extents, body);
}

static void setExtents(ReduceOp reduce, ArrayRef<Size> extents) {
  OpBuilder builder(getTensorOp(reduce));
  reduce.setStaticExtents(getStaticShape(extents));
  reduce.getDynamicExtentsMutable().assign(getDynamicExtents(builder, extents));
}

/// Replaces a block's arguments by new ones in this order.
static void reorderArguments(Block *block, ArrayRef<Value> order) {
  for (Value index : order)
    index.replaceAllUsesWith(
        block->addArgument(index.getType(), index.getLoc()));
  block->eraseArguments(0, order.size());
}

void te::reorderAxes(ComputeOp compute, ArrayRef<Value> order) {
  if (llvm::equal(compute.getIndices(), order))
    return;
  Sizes oldShape = getExtents(compute), newShape = getExtents(order);
  auto oldAxes = llvm::map_to_vector(order, [](Value index) {
    return cast<BlockArgument>(index).getArgNumber();
  });
  reorderArguments(compute.getBody(), order);

  OpBuilder builder(compute);
  compute.getDynamicExtentsMutable().assign(
      getDynamicExtents(builder, newShape));
  for (Value result : compute.getResults())
    result.setType(
        cast<ShapedType>(result.getType()).clone(getStaticShape(newShape)));
  builder.setInsertionPointAfter(compute);
  for (Value result : compute.getResults()) {
    ComputeOp view =
        createCopy(builder, compute.getLoc(), result, oldShape, nullptr,
                   [&](ArrayRef<IndexExpr> indices) {
                     return llvm::map_to_vector<4>(
                         oldAxes, [&](unsigned axis) { return indices[axis]; });
                   });
    result.replaceAllUsesExcept(view.getResult(0), getLoads(view).front());
  }
}

void te::reorderIndices(ReduceOp reduce, ArrayRef<Value> order) {
  setExtents(reduce, getExtents(order));
  reorderArguments(reduce.getBody(), order);
}

void te::restrictIndex(ReduceOp reduce, unsigned number, const IndexExpr &first,
                       const Size &extent) {
  // The loads are read while the index still has its old extent.
  Block *body = reduce.getBody();
  Value index = body->getArgument(number);
  OpBuilder builder = OpBuilder::atBlockBegin(body);
  substitute(builder, llvm::to_vector(llvm::make_pointer_range(*body)), index,
             first + IndexExpr::variable(index, extent));
  Sizes extents = getExtents(reduce);
  extents[number] = extent;
  setExtents(reduce, extents);
}

void te::mergeContiguousIndices(ReduceOp reduce) {
  Block *body = reduce.getBody();
  for (int64_t axis = int64_t(body->getNumArguments()) - 2; axis >= 0; --axis) {
    Value outer = body->getArgument(axis), inner = body->getArgument(axis + 1);
    Size innerExtent = getExtent(inner), outerExtent = getExtent(outer);
    if (innerExtent != 1 && outerExtent != 1 &&
        !llvm::all_of(getLoads(reduce), [&](LoadOp load) {
          return isContiguousAcross(load, outer, inner);
        }))
      continue;

    // The merged index comes last until the two that it replaces are gone.
    Sizes extents = getExtents(reduce);
    extents.push_back(outerExtent * innerExtent);
    setExtents(reduce, extents);
    Value merged = body->addArgument(outer.getType(), outer.getLoc());
    OpBuilder builder = OpBuilder::atBlockBegin(body);
    substitute(builder, llvm::to_vector(llvm::make_pointer_range(*body)),
               {outer, inner},
               delinearize(getIndexExpr(merged), {outerExtent, innerExtent}));
    merged.replaceAllUsesWith(outer);
    body->eraseArgument(extents.size() - 1);
    body->eraseArgument(axis + 1);
    extents[axis] = extents.pop_back_val();
    extents.erase(extents.begin() + axis + 1);
    setExtents(reduce, extents);
  }
}

//===- Attention.cpp - What the passes on attention share -----------------===//

#include "Attention.h"

#include "ingle/Dialect/TE/Analysis/Structure.h"
#include "ingle/Dialect/TE/Transforms/Rewriting.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <cmath>

using namespace mlir;
using namespace ingle;
using namespace ingle::te;
using dsl::DType;
using dsl::Indices;
using dsl::Scalar;

Operation *te::cloneAt(OpBuilder &builder, Operation *op, IRMapping &mapping,
                       ValueRange from, ArrayRef<IndexExpr> to) {
  Operation *clone = builder.clone(*op, mapping);
  if (auto load = dyn_cast<LoadOp>(clone)) {
    redirect(load, load.getTensor(), getSubscripts(load, from, to));
    return clone;
  }
  OpBuilder before(clone);
  for (OpOperand &operand : clone->getOpOperands())
    if (auto index = llvm::find(from, operand.get()); index != from.end())
      operand.set(to[index - from.begin()].materialize(before, op->getLoc()));
  return clone;
}

Scalar te::emitSlice(dsl::Builder &te, AttentionOp op, Value value,
                     ValueRange from, const Indices &to, IRMapping known) {
  auto isKnown = [&](Value own) { return known.contains(own); };
  for (Operation *inner : op.getSlice(value, isKnown))
    cloneAt(te.getOpBuilder(), inner, known, from, to);
  Type type = value.getType();
  return {&te, known.lookupOrDefault(value),
          type.isF32()   ? DType::Float32
          : type.isF64() ? DType::Float64
                         : DType::Int64};
}

//===----------------------------------------------------------------------===//
// Masks
//===----------------------------------------------------------------------===//

/// If `score` is what a step of masking makes of an earlier score, that one.
static Value undoMasking(AttentionOp op, Value score) {
  Operation *step = score.getDefiningOp();
  if (!step || step->getBlock() != op.getBody())
    return nullptr;
  auto earlier =
      llvm::filter_to_vector(step->getOperands(), [&](Value operand) {
        return op.dependsOn(operand, op.getProduct());
      });
  if (earlier.size() != 1 || !isa<FloatType>(earlier.front().getType()))
    return nullptr;
  bool scales =
      (isa<arith::MulFOp>(step) ||
       (isa<arith::DivFOp>(step) && step->getOperand(0) == earlier.front())) &&
      llvm::all_of(step->getOperands(), [&](Value operand) {
        return operand == earlier.front() ||
               !op.dependsOn(operand, op.getKeyIndex());
      });
  return scales || isa<arith::AddFOp, arith::ExtFOp, arith::MaximumFOp,
                       arith::SelectOp, arith::SubFOp, arith::TruncFOp>(step)
             ? earlier.front()
             : nullptr;
}

std::optional<ScoreMask> ScoreMask::find(AttentionOp op) {
  Value score = op.getAttend().getScore();
  ScoreMask mask(op, score);
  // An earlier mask may hide all that the later ones show, and then the keys
  // that those hide count again. So none may be left out.
  while (llvm::any_of(op.getIndices(), [&](Value index) {
    return op.dependsOn(mask.unmasked, index);
  })) {
    mask.unmasked = undoMasking(op, mask.unmasked);
    if (!mask.unmasked)
      return std::nullopt;
  }
  DenseSet<Value> used;
  for (Operation *inner :
       op.getSlice(score, [&](Value own) { return own == mask.unmasked; }))
    used.insert_range(inner->getOperands());
  if (!used.contains(op.getKeyIndex()))
    return std::nullopt;
  for (Value index : op.getRowIndices())
    if (used.contains(index) || (op.getCausal() && index == op.getQueryIndex()))
      mask.indices.push_back(index);
  return mask;
}

Scalar
ScoreMask::reduceKeys(dsl::Builder &te, ReduceKind kind, const Indices &row,
                      function_ref<Scalar(Scalar, Scalar, Scalar)> term) const {
  AttentionOp own = op;
  Size keys = getExtent(own.getKeyIndex());
  SmallVector<Value> from(indices);
  from.push_back(own.getKeyIndex());
  return te.reduce(kind, {keys}, [&](const Indices &j) {
    OpBuilder &builder = te.getOpBuilder();
    IRMapping known;
    known.map(unmasked, arith::ConstantOp::create(
                            builder, unmasked.getLoc(),
                            builder.getZeroAttr(unmasked.getType())));
    Scalar bias = emitSlice(te, own, own.getAttend().getScore(), from,
                            row.then(j), known);
    Scalar key = te.position(j[0]);
    if (own.getCausal()) {
      size_t axis = llvm::find(indices, own.getQueryIndex()) - indices.begin();
      bias = select(key <= te.position(row[axis]), bias, -HUGE_VAL);
    }
    // Masks hide with the lowest float32 or bfloat16. Only a product that all
    // but overflows could make up for that.
    double faint = -0.99 * dsl::Number::largestFinite(bias.dtype).toDouble();
    return term(key.to(keys.isAtMost(INT32_MAX) ? DType::Int32 : DType::Int64),
                ~(bias <= faint), bias != -HUGE_VAL);
  });
}

dsl::Tensor ScoreMask::findFirstKeys(dsl::Builder &te) const {
  return te.compute(getExtents(indices), [&](const Indices &row) {
    Scalar first = reduceKeys(
        te, ReduceKind::Min, row, [](Scalar key, Scalar isShown, Scalar) {
          return select(isShown, key, dsl::Number::highest(key.dtype));
        });
    return select(first == dsl::Number::highest(first.dtype), 0, first)
        .to(DType::Int64);
  });
}

dsl::Tensor ScoreMask::findEndsOfKeys(dsl::Builder &te) const {
  // A row that is shown no key takes all if some have finite scores, which then
  // weigh alike. Otherwise it takes one, for a NaN in the query to come
  // through.
  constexpr int64_t kFinite = -1, kInfinite = -2;
  Size keys = getExtent(AttentionOp(op).getKeyIndex());
  return te.compute(getExtents(indices), [&](const Indices &row) {
    Scalar last = reduceKeys(
        te, ReduceKind::Max, row,
        [&](Scalar key, Scalar isShown, Scalar isFinite) {
          Scalar finite = te.constant(kFinite, key.dtype);
          return select(isShown, key, select(isFinite, finite, kInfinite));
        });
    return select(last == kFinite, te.size(keys),
                  maximum(last, 0).to(DType::Int64) + 1);
  });
}

//===----------------------------------------------------------------------===//
// The result's layout
//===----------------------------------------------------------------------===//

/// The row indices in the order of the axes of `view`, which reads the result
/// at `at`. None unless it only permutes them.
static SmallVector<Value> findRowOrder(AttentionOp op, ComputeOp view,
                                       ArrayRef<IndexExpr> at) {
  SmallVector<Value> order;
  for (auto [index, subscript] : llvm::zip(op.getRowIndices(), at))
    if (getExtent(index) == 1)
      order.push_back(index);
  for (Value own : view.getIndices())
    for (auto [index, subscript] : llvm::zip(op.getRowIndices(), at))
      if (getExtent(index) != 1 && subscript == getIndexExpr(own))
        order.push_back(index);
  Value last = getInnermost(view.getIndices());
  bool permutes =
      order.size() == op.getRowIndices().size() &&
      DenseSet<Value>(llvm::from_range, order).size() == order.size();
  return permutes && last && at.back() == getIndexExpr(last)
             ? order
             : SmallVector<Value>();
}

void te::layOutAttention(AttentionOp op) {
  SmallVector<Value> order;
  ValueRange indices = op.getIndices().drop_back(2);
  IndexExprs at = getIndexExprs(indices);
  // Subscripts grow with each view, and few lie between attention and its
  // reader.
  constexpr int kMostViews = 6;
  Value tensor = op.getResult();
  for (int count = 0; count < kMostViews && tensor.hasOneUse(); ++count) {
    Operation *reader = *tensor.user_begin();
    auto view = dyn_cast<ComputeOp>(reader->getParentOp());
    if (!view || getViewedLoad(view) != reader)
      break;
    for (IndexExpr &subscript : at)
      subscript =
          subscript.substitute(indices, getSubscripts(getViewedLoad(view)));
    if (SmallVector<Value> own = findRowOrder(op, view, at); !own.empty())
      order = own;
    indices = view.getIndices();
    tensor = view.getResult(0);
  }
  auto isLong = [](Value index) { return getExtent(index) != 1; };
  if (order.empty() ||
      llvm::equal(llvm::make_filter_range(order, isLong),
                  llvm::make_filter_range(op.getRowIndices(), isLong)))
    return;

  Sizes oldShape = getSizes(op.getResult());
  op.setQueryAxis(llvm::find(order, op.getIndices()[op.getQueryAxis()]) -
                  order.begin());
  llvm::append_range(order, op.getIndices().take_back(3));
  Sizes extents = getExtents(order);
  auto oldAxes =
      llvm::map_to_vector(ArrayRef(order).drop_back(2), [](Value index) {
        return cast<BlockArgument>(index).getArgNumber();
      });
  order.push_back(op.getProduct());
  Block *body = op.getBody();
  for (Value argument : order)
    argument.replaceAllUsesWith(
        body->addArgument(argument.getType(), argument.getLoc()));
  body->eraseArguments(0, order.size());

  OpBuilder builder(op);
  op.setStaticExtents(getStaticShape(extents));
  op.getDynamicExtentsMutable().assign(getDynamicExtents(builder, extents));
  op.getResult().setType(
      op.getType().clone(op.getStaticExtents().drop_back(2)));
  builder.setInsertionPointAfter(op);
  ComputeOp view =
      createCopy(builder, op.getLoc(), op.getResult(), oldShape, nullptr,
                 [&](ArrayRef<IndexExpr> own) {
                   return llvm::map_to_vector<4>(
                       oldAxes, [&](unsigned axis) { return own[axis]; });
                 });
  op.getResult().replaceAllUsesExcept(view.getResult(0),
                                      getLoads(view).front());
}

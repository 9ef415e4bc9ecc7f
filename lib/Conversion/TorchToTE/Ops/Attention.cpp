//===- Attention.cpp - Scaled dot-product attention -----------------------===//

#include "Call.h"
#include "Families.h"
#include "Products.h"

#include "ingle/Dialect/TE/Analysis/Accesses.h"

#include <cmath>

namespace ingle::lowering {

/// Repeats each head of the keys or values for the query heads that share it.
static FailureOr<Tensor> shareHeads(Lowering &te, Tensor x, Tensor query) {
  for (Tensor heads : {x, query})
    if (heads.rank() >= 3 && failed(te.requireStatic(heads, -3)))
      return failure();
  if (x.rank() < 3 || query.rank() < 3 || x.size(-3) == 0 ||
      query.size(-3) % x.size(-3) != 0)
    return te.refuse() << "the heads of shape " << show(query.shape())
                       << " cannot share those of " << show(x.shape());
  int64_t axis = x.rank() - 3, groupSize = query.size(-3) / x.size(-3);
  if (groupSize == 1)
    return x;
  Sizes shape = x.extents();
  shape[axis] = query.size(-3);
  return te.compute(shape, [&](const Indices &i) {
    return x[i.with(axis, i[axis] / groupSize)];
  });
}

/// A bool mask is added as 0 or -inf, so that a NaN score stays, as in PyTorch.
static Scalar getMaskTerm(Lowering &te, Scalar mask, DType dtype) {
  if (mask.dtype == DType::Bool)
    return select(mask, te.constant(0, dtype), -HUGE_VAL);
  return mask.to(dtype);
}

/// Dropout acts on the weights, which a te.attention never has.
static FailureOr<Tensor> attendWithDropout(Lowering &te, Tensor query,
                                           Tensor key, Tensor value,
                                           optional<Tensor> mask, bool isCausal,
                                           Scalar factor, double dropout) {
  DType working = getWorkingDType(query.dtype);
  FailureOr<Tensor> products =
      multiply(te, te.convert(query, working), te.convert(key, working),
               Second::Transposed);
  if (failed(products))
    return failure();
  Tensor scores = te.compute(products->extents(), [&](const Indices &i) {
    Scalar score = (*products)[i] * factor.to(working);
    if (mask)
      score = score + getMaskTerm(te, mask->broadcast(i), working);
    if (isCausal)
      score = select(te.position(i[i.size() - 2] - i.back()) >= 0, score,
                     -HUGE_VAL);
    return score;
  });
  FailureOr<Tensor> weights = call(
      te, "aten.dropout",
      {call(te, "aten._safe_softmax", {scores, -1, kNone}), dropout, true});
  FailureOr<Tensor> mixed =
      call(te, "aten.matmul", {weights, te.convert(value, working)});
  if (failed(mixed))
    return failure();
  return te.convert(*mixed, query.dtype);
}

static FailureOr<Tensor> attention(Lowering &te, FloatTensor query, Tensor key,
                                   Tensor value, optional<Tensor> mask,
                                   double dropout, bool isCausal,
                                   optional<double> scale, bool sharesHeads) {
  if (std::min({query.rank(), key.rank(), value.rank()}) < 2)
    return te.refuse() << "it needs at least 2 dimensions";
  if (mask && mask->dtype != DType::Bool && !isFloat(mask->dtype))
    return te.refuse() << "the mask must be bool or float, not "
                       << show(mask->dtype);
  for (Tensor *x : {&key, &value}) {
    FailureOr<Tensor> shared = sharesHeads ? shareHeads(te, *x, query) : *x;
    if (failed(shared))
      return failure();
    *x = *shared;
  }

  // These are never run. They check the shapes, and give the result's.
  FailureOr<Tensor> scores = multiply(te, query, key, Second::Transposed);
  if (failed(scores) ||
      (mask && failed(te.requireBroadcast(mask->extents(), scores->extents()))))
    return failure();
  FailureOr<Tensor> mixed = multiply(te, *scores, value, Second::Plain);
  if (failed(mixed))
    return failure();
  Sizes extents = mixed->extents();
  if (Extents(extents).isEmpty() || key.extent(-2) == 0)
    return te.fill(extents, 0, query.dtype);
  extents.append({key.extent(-2), query.extent(-1)});

  Scalar depth = maximum(te.size(query.extent(-1)), 1).to(DType::Float64);
  Scalar factor = scale ? te.constant(*scale, depth.dtype) : 1 / sqrt(depth);
  factor = factor.to(query.dtype);
  if (dropout != 0)
    return attendWithDropout(te, query, key, value, mask, isCausal, factor,
                             dropout);

  mlir::OpBuilder &builder = te.getOpBuilder();
  auto op = te::AttentionOp::create(
      builder, mixed->value.getLoc(), factor.value.getType(),
      te::getStaticShape(extents), te::getDynamicExtents(builder, extents));
  op.setCausal(isCausal);
  op.setOrZero(true);

  mlir::OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(op.getBody());
  te.setLocation(op.getProduct().getLoc());
  te::IndexExprs indices = te::getIndexExprs(op.getIndices());
  auto read = [&](Tensor x, mlir::Value row, mlir::Value column) {
    Indices at(indices.begin(), indices.end() - 4);
    return x.broadcast(
        at.then({te::getIndexExpr(row), te::getIndexExpr(column)}));
  };
  mlir::Value i = op.getQueryIndex(), j = op.getKeyIndex();
  Scalar ofQuery = read(query, i, op.getDepthIndex());
  Scalar ofKey = read(key, j, op.getDepthIndex());
  Scalar ofValue = read(value, j, op.getColumnIndex());
  Scalar score = Scalar{&te, op.getProduct(), query.dtype} * factor;
  if (mask)
    score = score + getMaskTerm(te, read(*mask, i, j), score.dtype);
  te::AttendOp::create(builder, op.getProduct().getLoc(), ofQuery.value,
                       ofKey.value, ofValue.value, score.value,
                       /*first=*/nullptr,
                       /*end=*/nullptr);
  te.setLocation(op.getLoc());
  return Tensor{&te, op.getResult(), query.dtype};
}

void addAttention(Lowerings &table) {
  table.add("aten.scaled_dot_product_attention", attention);
}

} // namespace ingle::lowering

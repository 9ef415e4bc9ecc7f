//===- Products.cpp - Matrix products and attention -----------------------===//
//
// A product's compute holds only its sum of products, which is the form that
// schedules recognize. Biases and scales follow in computes of their own.
//
//===----------------------------------------------------------------------===//

#include "Products.h"

#include "Arguments.h"
#include "Normalization.h"

#include <cmath>

namespace ingle::lowering {

static Sizes getBatchShape(Tensor x) {
  Sizes shape = x.extents();
  shape.pop_back_n(std::min<size_t>(shape.size(), 2));
  return shape;
}

/// How the second factor of a product is stored.
enum class Second { Plain, Transposed };

static FailureOr<Tensor> multiply(Lowering &te, Tensor a, Tensor b,
                                  Second second) {
  if (failed(te.requireDType(b, a.dtype)))
    return failure();
  bool hasRows = a.rank() > 1, hasColumns = b.rank() > 1;
  bool depthIsLast = second == Second::Transposed || !hasColumns;
  optional<Size> depth;
  if (a.rank() != 0 && b.rank() != 0)
    depth = te.unify(a.extent(-1), b.extent(depthIsLast ? -1 : -2));
  if (!depth)
    return te.refuse() << "shapes " << show(a.shape()) << " and "
                       << show(b.shape()) << " cannot be multiplied";
  Sizes batchOfA = getBatchShape(a), batchOfB = getBatchShape(b);
  FailureOr<Sizes> batch = te.broadcast({batchOfA, batchOfB});
  if (failed(batch))
    return failure();

  Sizes shape = *batch;
  if (hasRows)
    shape.push_back(a.extent(-2));
  if (hasColumns)
    shape.push_back(b.extent(depthIsLast ? -2 : -1));
  return te.compute(shape, [&](const Indices &i) {
    Indices n = i.first(batch->size());
    Indices row = i.slice(n.size(), hasRows), column = i.last(hasColumns);
    return te.sum({*depth}, [&](const Indices &k) {
      return a[n.broadcastFrom(batchOfA).then(row).then(k)] *
             b[n.broadcastFrom(batchOfB).then(depthIsLast ? column.then(k)
                                                          : k.then(column))];
    });
  });
}

static FailureOr<Tensor> matmul(Lowering &te, Tensor a, Tensor b) {
  return multiply(te, a, b, Second::Plain);
}

/// A product whose factors must have these ranks, and the same batch.
static auto ofRanks(int64_t first, int64_t second) {
  return [=](Lowering &te, Tensor a, Tensor b) -> FailureOr<Tensor> {
    if (a.rank() != first || b.rank() != second ||
        !te.agree(getBatchShape(a), getBatchShape(b)))
      return te.refuse() << "shapes " << show(a.shape()) << " and "
                         << show(b.shape()) << " cannot be multiplied";
    return matmul(te, a, b);
  };
}

/// beta * bias + alpha * product.
static FailureOr<Tensor> addBias(Lowering &te, FailureOr<Tensor> product,
                                 Tensor bias, Number beta, Number alpha) {
  if (failed(product) || failed(te.requireDType(bias, product->dtype)) ||
      failed(te.requireBroadcast(bias.extents(), product->extents())))
    return failure();
  return te.compute(product->extents(), [&](const Indices &i) {
    // A factor of 0 hides NaN.
    Scalar scaled =
        alpha.is(0) ? te.constant(0, bias.dtype) : (*product)[i] * alpha;
    return beta.is(0) ? scaled : scaled + bias.broadcast(i) * beta;
  });
}

FailureOr<Tensor> linear(Lowering &te, Tensor input, Tensor weight,
                         optional<Tensor> bias) {
  if (weight.rank() > 2)
    return te.refuse() << "the weight must have 1 or 2 dimensions, not "
                       << weight.rank();
  FailureOr<Tensor> product = multiply(te, input, weight, Second::Transposed);
  return bias ? addBias(te, product, *bias, 1, 1) : product;
}

static auto withBias(int64_t rank) {
  return [=](Lowering &te, Tensor bias, Tensor a, Tensor b, Number beta,
             Number alpha) {
    return addBias(te, ofRanks(rank, rank)(te, a, b), bias, beta, alpha);
  };
}

static FailureOr<Tensor> outer(Lowering &te, Tensor a, Tensor b) {
  if (a.rank() != 1 || b.rank() != 1)
    return te.refuse() << "it takes two vectors";
  return te.map({te.reshape(a, {a.extent(0), 1}), b}, promote({a, b}),
                [](ArrayRef<Scalar> x) { return x[0] * x[1]; });
}

//===----------------------------------------------------------------------===//
// Attention
//===----------------------------------------------------------------------===//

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

static FailureOr<Tensor> attention(Lowering &te, FloatTensor query, Tensor key,
                                   Tensor value, optional<Tensor> mask,
                                   double dropout, bool isCausal,
                                   optional<double> scale, bool sharesHeads) {
  if (dropout != 0)
    return te.refuse("pass dropout_p=0 when the module is not training")
           << "dropout draws random numbers";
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

  FailureOr<Tensor> products = multiply(te, query, key, Second::Transposed);
  if (failed(products) || (mask && failed(te.requireBroadcast(
                                       mask->extents(), products->extents()))))
    return failure();
  int64_t keyAxis = products->rank() - 1;
  Tensor scores = te.compute(products->extents(), [&](const Indices &i) {
    Scalar depth = maximum(te.size(query.extent(-1)), 1).to(DType::Float64);
    Scalar factor = scale ? te.constant(*scale, depth.dtype) : 1 / sqrt(depth);
    Scalar score = (*products)[i] * factor.to(query.dtype);
    if (mask)
      score = score + getMaskTerm(te, mask->broadcast(i), score.dtype);
    if (isCausal)
      score = select(te.position(i[keyAxis]) <= te.position(i[keyAxis - 1]),
                     score, -HUGE_VAL);
    return score;
  });
  return matmul(te, softmax(te, scores, Axes::only(keyAxis), MaskedRow::Zeros),
                value);
}

void addProducts(Lowerings &table) {
  table.add("aten.matmul", matmul);
  table.add("aten.dot", ofRanks(1, 1));
  table.add("aten.mv", ofRanks(2, 1));
  table.add("aten.mm", ofRanks(2, 2));
  table.add("aten.bmm", ofRanks(3, 3));
  table.add("aten.addmm", withBias(2));
  table.add("aten.baddbmm", withBias(3));
  table.add("aten.linear", linear);
  table.add("aten.outer", outer);
  table.add("aten.scaled_dot_product_attention", attention);
}

} // namespace ingle::lowering

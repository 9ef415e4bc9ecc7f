//===- Products.cpp - Matrix products -------------------------------------===//
//
// A product's compute holds only its sum of products, which is the form that
// schedules recognize. Biases and scales follow in computes of their own.
//
//===----------------------------------------------------------------------===//

#include "Products.h"

#include "Families.h"

namespace ingle::lowering {

static Sizes getBatchShape(Tensor x) {
  Sizes shape = x.extents();
  shape.pop_back_n(std::min<size_t>(shape.size(), 2));
  return shape;
}

FailureOr<Tensor> multiply(Lowering &te, Tensor a, Tensor b, Second second) {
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
  te.stretch({&a, &b}, /*kept=*/2);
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

/// beta * bias + alpha * product. A beta of 0 hides NaN in the bias.
static FailureOr<Tensor> addBias(Lowering &te, FailureOr<Tensor> product,
                                 Tensor bias, Number beta, Number alpha) {
  if (failed(product) || failed(te.requireDType(bias, product->dtype)) ||
      failed(te.requireBroadcast(bias.extents(), product->extents())))
    return failure();
  return te.compute(product->extents(), [&](const Indices &i) {
    Scalar scaled = (*product)[i] * alpha;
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

/// Whether eager hands a product to BLAS, which reads no factor if alpha is 0.
/// Its own loops multiply by that 0, and so keep NaN.
static Scalar goesToBlas(Lowering &te, Tensor product, const Size &depth) {
  constexpr int64_t kLeastBatchedTerms = 400;
  if (isHalf(product.dtype) || product.rank() == 2)
    return te.constant(!isHalf(product.dtype), DType::Bool);
  return te.size(product.extent(1) * product.extent(2) * depth) >=
         kLeastBatchedTerms;
}

static auto withBias(int64_t rank) {
  return [=](Lowering &te, Tensor bias, Tensor a, Tensor b, Number beta,
             Number alpha) {
    FailureOr<Tensor> product = ofRanks(rank, rank)(te, a, b);
    if (succeeded(product) && alpha.is(0)) {
      Scalar isSkipped = goesToBlas(te, *product, a.extent(-1));
      product =
          te.map(*product, [&](Scalar x) { return select(isSkipped, 0, x); });
    }
    return addBias(te, product, bias, beta, alpha);
  };
}

static FailureOr<Tensor> outer(Lowering &te, Tensor a, Tensor b) {
  if (a.rank() != 1 || b.rank() != 1)
    return te.refuse() << "it takes two vectors";
  return te.map({te.reshape(a, {a.extent(0), 1}), b}, promote({a, b}),
                [](ArrayRef<Scalar> x) { return x[0] * x[1]; });
}

/// beta * self + alpha * outer(a, b). Eager scales `a` before it multiplies.
static FailureOr<Tensor> addOuterProduct(Lowering &te, Tensor self, Tensor a,
                                         Tensor b, Number beta, Number alpha) {
  if (a.rank() != 1 || b.rank() != 1)
    return te.refuse() << "it takes two vectors";
  if (failed(te.requireBroadcast(self.extents(), {a.extent(0), b.extent(0)})))
    return failure();
  DType dtype = promote(self.dtype, promote(a.dtype, b.dtype));
  if (!isFloat(dtype) && (beta.isFloat() || alpha.isFloat()))
    return te.refuse() << "a tensor of " << show(dtype)
                       << " cannot be scaled by a float";
  auto scale = [&](Scalar x, Number factor) {
    return x * (dtype == DType::Bool ? Number(!factor.is(0)) : factor);
  };
  return te.map({self, te.unsqueeze(a, 1), b}, dtype, [&](ArrayRef<Scalar> x) {
    Scalar product = scale(x[1], alpha) * x[2];
    return beta.is(0) ? product : scale(x[0], beta) + product;
  });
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
  table.add("aten.addr", addOuterProduct);
}

} // namespace ingle::lowering

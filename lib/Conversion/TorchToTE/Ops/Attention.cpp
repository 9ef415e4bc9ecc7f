//===- Attention.cpp - Scaled dot-product attention -----------------------===//
//
// Keys past the last one that any query sees are left out, by a size that the
// mask decides. So a cache costs what it holds, and not what it has room for.
//
//===----------------------------------------------------------------------===//

#include "Assembly.h"
#include "Families.h"
#include "Products.h"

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

/// `count` elements of an axis, from `first` on, which must all be there. An
/// axis that is broadcast stays so.
static Tensor takeRun(Lowering &te, Tensor x, int64_t fromEnd, int64_t first,
                      const Size &count) {
  int64_t axis = x.rank() - fromEnd;
  if (axis < 0 || x.extent(axis) == 1 || x.extent(axis) == count)
    return x;
  Sizes shape = x.extents();
  shape[axis] = count;
  return te.compute(shape, [&](const Indices &i) {
    return x.loadInBounds(i.with(axis, i[axis] + first));
  });
}

/// The keys up to the last that the mask leaves to any query, and one at least.
static Size countSeenKeys(Lowering &te, Tensor mask, const Size &keys) {
  Axes others = Axes::only(mask.rank() - 1);
  Tensor lastOfRow =
      Reduction(mask, others).apply(te, ReduceKind::Max, [&](const Indices &i) {
        Scalar isSeen =
            mask.dtype == DType::Bool ? mask[i] : mask[i] != -HUGE_VAL;
        return select(isSeen, te.position(i.back()).to(DType::Int32), 0);
      });
  Tensor last = Reduction(lastOfRow, Axes::all())
                    .apply(te, ReduceKind::Max,
                           [&](const Indices &i) { return lastOfRow[i]; });
  return te.extent(maximum(last[{}], 0).to(DType::Int64), keys - 1) + 1;
}

namespace {
/// Operands whose shapes fit.
struct Attention {
  /// The result for some queries.
  Tensor apply(Lowering &te, int64_t first, const Size &count) const;

  Tensor query, key, value;
  optional<Tensor> mask;
  bool isCausal;
  optional<double> scale;
  /// Whether it pays to look for the last key that the mask leaves.
  bool trimsKeys;
};
} // namespace

Tensor Attention::apply(Lowering &te, int64_t first, const Size &count) const {
  Size keys = key.extent(-2);
  if (isCausal && Size(1).isAtMost(count) && (count + first).isAtMost(keys))
    keys = count + first;
  optional<Tensor> ownMask;
  if (mask) {
    ownMask = takeRun(te, takeRun(te, *mask, 2, first, count), 1, 0, keys);
    if (trimsKeys && keys != 1)
      keys = countSeenKeys(te, *ownMask, keys);
    ownMask = takeRun(te, *ownMask, 1, 0, keys);
  }

  Tensor products = *multiply(te, takeRun(te, query, 2, first, count),
                              takeRun(te, key, 2, 0, keys), Second::Transposed);
  int64_t keyAxis = products.rank() - 1;
  Tensor scores = te.compute(products.extents(), [&](const Indices &i) {
    Scalar depth = maximum(te.size(query.extent(-1)), 1).to(DType::Float64);
    Scalar factor = scale ? te.constant(*scale, depth.dtype) : 1 / sqrt(depth);
    Scalar score = products[i] * factor.to(query.dtype);
    if (ownMask)
      score = score + getMaskTerm(te, ownMask->broadcast(i), score.dtype);
    if (isCausal)
      score =
          select(te.position(i[keyAxis]) <= te.position(i[keyAxis - 1] + first),
                 score, -HUGE_VAL);
    return score;
  });

  // A row that is all masked gives zeros. Dividing last takes fewer divisions.
  Reduction rows(scores, Axes::only(keyAxis));
  Tensor peaks = rows.apply(te, ReduceKind::Max,
                            [&](const Indices &i) { return scores[i]; });
  Tensor e = te.compute(scores.extents(), [&](const Indices &i) {
    Scalar peak = peaks[i.drop(keyAxis)];
    return exp(scores[i] - select(peak == -HUGE_VAL, 0, peak));
  });
  Tensor totals = rows.sum(te, [&](const Indices &i) { return e[i]; });
  Tensor mixed =
      *multiply(te, e, takeRun(te, value, 2, 0, keys), Second::Plain);
  return te.compute(mixed.extents(), [&](const Indices &i) {
    Scalar total = totals.broadcast(i.drop(mixed.rank() - 1));
    return mixed[i] / select(total == 0, 1, total);
  });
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

  // These are never run. They check the shapes.
  FailureOr<Tensor> scores = multiply(te, query, key, Second::Transposed);
  if (failed(scores) ||
      (mask &&
       failed(te.requireBroadcast(mask->extents(), scores->extents()))) ||
      failed(multiply(te, *scores, value, Second::Plain)))
    return failure();

  // Sizes that vary cost a little, and a short text has few keys to spare.
  constexpr int64_t kFewKeys = 64, kLongRun = 256, kMaxRuns = 4;
  Size queries = query.extent(-2), keys = key.extent(-2);
  bool trimsKeys = mask && mask->rank() > 0 && mask->extent(-1) != 1 &&
                   Size(1).isAtMost(keys) && keys.isAtMost(INT32_MAX) &&
                   !keys.isAtMost(queries == keys ? kLongRun : kFewKeys);
  Attention whole{query, key, value, mask, isCausal, scale, trimsKeys};

  // Under a causal mask, each run of queries sees fewer keys than the next.
  int64_t count = queries.getStatic();
  int64_t runs = std::min(count / kLongRun, kMaxRuns);
  bool variesByQuery =
      isCausal || (trimsKeys && mask->rank() > 1 && mask->extent(-2) != 1);
  if (!variesByQuery || runs < 2)
    return whole.apply(te, 0, queries);
  Tensors parts;
  for (int64_t run = 0; run < runs; ++run) {
    int64_t first = count * run / runs;
    parts.push_back(whole.apply(te, first, count * (run + 1) / runs - first));
  }
  return join(te, parts, parts[0].rank() - 2, query.dtype);
}

void addAttention(Lowerings &table) {
  table.add("aten.scaled_dot_product_attention", attention);
}

} // namespace ingle::lowering

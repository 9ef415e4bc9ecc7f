//===- Sequences.cpp - Packed sequences -----------------------------------===//

#include "Sequences.h"

#include "Call.h"
#include "Families.h"
#include "Indexing.h"

namespace ingle::lowering {

/// Lengths and batch sizes both fall, or stay, and end above 0.
static LogicalResult checkFallingCounts(Lowering &te, Tensor counts,
                                        StringRef role, StringRef advice = "") {
  if (counts.rank() != 1 || counts.dtype != DType::Int64 ||
      !te.isAtMost(1, counts.extent(0)))
    return te.refuse() << "the " << role
                       << " must be a vector of int64 that is not empty, not "
                       << show(counts.dtype) << show(counts.shape());
  checkEach(
      te, counts, [](Scalar count) { return count > 0; },
      ("the " + role + " of a packed sequence must be above 0").str());
  Tensor falls = te.compute(counts.extents(), [&](const Indices &i) {
    return counts[i] >= counts.loadOr({i[0] + 1}, INT64_MIN);
  });
  checkEach(
      te, falls, [](Scalar holds) { return holds; },
      ("the " + role + " of a packed sequence must be in decreasing order" +
       advice)
          .str());
  return success();
}

/// The first of such counts, as a size.
static Size getGreatestCount(Lowering &te, Tensor counts, const Size &most) {
  return te.extent(minimum(maximum(counts[{0}], 0), te.size(most)), most);
}

/// How many counts are above 0, 1, 2 and so on. That makes batch sizes of
/// lengths, and lengths of batch sizes.
static Tensor countGreater(Lowering &te, Tensor counts, const Size &size) {
  return te.compute({size}, [&](const Indices &i) {
    return te.sum(counts.extents(), [&](const Indices &k) {
      return (counts[k] > te.position(i[0])).to(DType::Int64);
    });
  });
}

FailureOr<Packing> Packing::get(Lowering &te, Tensor data, Tensor batchSizes) {
  if (failed(requireRank(te, data, 1)) ||
      failed(checkFallingCounts(te, batchSizes, "batch sizes")))
    return failure();
  Scalar rows = te.size(data.extent(0));
  Scalar total = te.compute(Sizes(), [&](const Indices &) {
    return te.sum(batchSizes.extents(), [&](const Indices &k) {
      return minimum(batchSizes[k], rows + 1);
    });
  })[{}];
  te.check(total == rows,
           "the batch sizes of a packed sequence must add up to its {} rows",
           rows);
  return Packing{batchSizes};
}

Tensor Packing::pad(Lowering &te, Tensor data, const Size &steps,
                    const Size &batch, Scalar filler) const {
  Tensor starts = te.scan(
      {steps}, 0, te.constant(0, DType::Int64),
      [&](const Indices &i) { return batchSizes.loadOr({i[0] - 1}, 0); },
      operator+, Order::Any);
  Sizes shape = data.extents();
  shape[0] = batch;
  shape.insert(shape.begin(), steps);
  return te.compute(shape, [&](const Indices &i) {
    Index row = clampIndex(te, starts[{i[0]}] + te.position(i[1]),
                           data.extent(0), Negative::IsError);
    return select(has(i[0], i[1]), data[i.drop(0).with(0, row)], filler);
  });
}

FailureOr<Tensor> Packing::pack(Lowering &te, Tensor padded) const {
  Tensor isThere =
      te.compute({padded.extent(0), padded.extent(1)},
                 [&](const Indices &i) { return has(i[0], i[1]); });
  return call(te, "aten.index.Tensor", {padded, Tensors{isThere}});
}

/// From [batch, steps] to [steps, batch], or back.
static FailureOr<Tensor> swapIfBatchFirst(Lowering &te, Tensor x,
                                          bool isBatchFirst) {
  return isBatchFirst ? call(te, "aten.transpose.int", {x, 0, 1}) : x;
}

static FailureOr<Tensors> packPadded(Lowering &te, Tensor input, Tensor lengths,
                                     bool isBatchFirst) {
  if (failed(requireRank(te, input, 2)) ||
      failed(checkFallingCounts(te, lengths, "lengths",
                                ", unless enforce_sorted is False")))
    return failure();
  Tensor padded = *swapIfBatchFirst(te, input, isBatchFirst);
  if (!te.unify(lengths.extent(0), padded.extent(1)) ||
      !te.isAtMost(1, getProduct(input.extents())))
    return te.refuse() << "shape " << show(input.shape())
                       << " cannot be packed with lengths of shape "
                       << show(lengths.shape());
  Scalar longest = lengths[{0}], steps = te.size(padded.extent(0));
  te.check(longest <= steps,
           "a sequence has the length {}, but the input has only {} steps",
           {longest, steps});
  Packing packing{countGreater(
      te, lengths, getGreatestCount(te, lengths, padded.extent(0)))};
  return makePair(packing.pack(te, padded), packing.batchSizes);
}

static FailureOr<Tensors> padPacked(Lowering &te, Tensor data,
                                    Tensor batchSizes, bool isBatchFirst,
                                    Scalar filler, Integer totalLength) {
  FailureOr<Packing> packing = Packing::get(te, data, batchSizes);
  if (failed(packing) || failed(te.requireFit(filler, data.dtype)))
    return failure();
  Scalar longest = te.size(batchSizes.extent(0)), total = totalLength;
  Scalar wanted = total.getSize() == batchSizes.extent(0)
                      ? total
                      : select(total > 0, total, longest);
  te.check(longest <= wanted,
           "total_length is {}, but the longest sequence has {} steps",
           {wanted, longest});
  Size steps = te.toSize(wanted, "total_length is {}, which is too large");
  Size batch = getGreatestCount(te, batchSizes, data.extent(0));
  Tensor padded =
      packing->pad(te, data, steps, batch, filler.to(data.dtype).rounded());
  return makePair(swapIfBatchFirst(te, padded, isBatchFirst),
                  countGreater(te, batchSizes, batch));
}

void addSequences(Lowerings &table) {
  table.add("aten._pack_padded_sequence", packPadded);
  table.add("aten._pad_packed_sequence", padPacked);
}

} // namespace ingle::lowering

//===- Sequences.h - Packed sequences ---------------------------*- C++ -*-===//

#ifndef INGLE_CONVERSION_TORCHTOTE_OPS_SEQUENCES_H
#define INGLE_CONVERSION_TORCHTOTE_OPS_SEQUENCES_H

#include "ingle/Conversion/TorchToTE/Lowering.h"

namespace ingle::lowering {

/// A batch of sequences, the longest first. Packed, it has the first step of
/// each, then the second step of those that have one, and so on. Padded, it has
/// an axis for the steps, and then one for the batch.
struct Packing {
  /// Also checks that `batchSizes` describes the rows of `data`.
  static FailureOr<Packing> get(Lowering &te, Tensor data, Tensor batchSizes);

  /// Inside a body: whether a sequence has a step.
  Scalar has(const Index &step, const Index &sequence) const {
    return batchSizes.builder->position(sequence) <
           batchSizes.loadOr({step}, 0);
  }
  Tensor pad(Lowering &te, Tensor data, const Size &steps, const Size &batch,
             Scalar filler) const;
  FailureOr<Tensor> pack(Lowering &te, Tensor padded) const;

  /// How many sequences have each step.
  Tensor batchSizes;
};

} // namespace ingle::lowering

#endif // INGLE_CONVERSION_TORCHTOTE_OPS_SEQUENCES_H

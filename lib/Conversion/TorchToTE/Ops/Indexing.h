//===- Indexing.h - Positions that tensors give -----------------*- C++ -*-===//

#ifndef INGLE_CONVERSION_TORCHTOTE_OPS_INDEXING_H
#define INGLE_CONVERSION_TORCHTOTE_OPS_INDEXING_H

#include "ingle/Conversion/TorchToTE/Lowering.h"

namespace ingle::lowering {

/// Whether an index below 0 counts from the end of its axis.
enum class Negative { IsError, Wraps };

/// Fails the call if one of `indices` is out of range.
LogicalResult checkIndices(Lowering &te, Tensor indices, const Size &size,
                           Negative negative);
/// A subscript that is in range whatever `index` is.
Index clampIndex(Lowering &te, Scalar index, const Size &size,
                 Negative negative);

/// PyTorch indexes a tensor with no axes as if it had one.
inline Tensor atLeastVector(Lowering &te, Tensor x) {
  return x.rank() == 0 ? te.reshape(x, {1}) : x;
}

/// Refuses a mask that does not cover the axes of `self` from `axis` on.
LogicalResult requireMaskFits(Lowering &te, Tensor mask, Tensor self,
                              int64_t axis);

/// The elements that NumPy's advanced indexing picks. None leaves an axis as it
/// is.
struct Selection {
  /// Also checks the indices.
  static FailureOr<Selection> get(Lowering &te, Tensor self,
                                  ArrayRef<optional<Tensor>> indices);
  /// Where the tensor has the selection's element `i`.
  Indices locate(Lowering &te, const Indices &i) const;

  Tensor self;
  /// A mask has given way to the positions where it is true.
  SmallVector<optional<Tensor>> indices;
  Sizes shape = {};
  /// The first of the axes that the indices give, and their number.
  size_t place = 0, rank = 0;
};

} // namespace ingle::lowering

#endif // INGLE_CONVERSION_TORCHTOTE_OPS_INDEXING_H

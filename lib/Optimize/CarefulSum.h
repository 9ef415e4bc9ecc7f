//===- CarefulSum.h - A sum that a fallback repeats -------------*- C++ -*-===//
//-*-===//
//
// A te.fallback may go through the terms of its compute's contraction again,
// more carefully. When the contraction's operands move to padded or packed
// copies, the fallback should read those too. Otherwise the originals would be
// kept for its sake alone: a weight stored twice, and an input that cannot fuse
// into its copy.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_OPTIMIZE_CAREFULSUM_H
#define INGLE_LIB_OPTIMIZE_CAREFULSUM_H

#include "WeightReaders.h"

namespace ingle::te {

class CarefulSum {
public:
  /// Without such a fallback, the other methods do nothing.
  explicit CarefulSum(const Contraction &contraction);

  /// Makes it read what the contraction reads now. The two must have their
  /// reduction indices in the same order.
  void follow() const;
  /// Its load that stands for one of the contraction's. Null if it has none.
  LoadOp getTwin(LoadOp load) const;
  /// Leaves only the contraction's sum, and takes the loads that go with the
  /// fallback out of `loads`.
  void erase(llvm::SmallVectorImpl<LoadOp> &loads);

private:
  ReduceOp quick, careful;
  llvm::SmallVector<std::pair<LoadOp, LoadOp>, 2> twins;
};

/// For a weight that is about to lose bits. Its careful sums would keep the
/// original alive.
void eraseCarefulSums(WeightReaders &readers);

} // namespace ingle::te

#endif // INGLE_LIB_OPTIMIZE_CAREFULSUM_H

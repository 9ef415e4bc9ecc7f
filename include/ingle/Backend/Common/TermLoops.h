//===- TermLoops.h - The loops over a reduction's terms ---------*- C++ -*-===//
//
// The rounding error of a running sum grows with its length. So a long sum of
// floats is a cascade, as PyTorch's is: it adds up short runs of terms, each
// from zero, then short runs of those sums, and so on.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_BACKEND_COMMON_TERMLOOPS_H
#define INGLE_BACKEND_COMMON_TERMLOOPS_H

#include "ingle/Backend/Common/KernelBuilder.h"

#include "ingle/Dialect/TE/IR/TEOps.h"

namespace ingle::te {

class TermLoops {
public:
  /// The loops work out `reduce` for this many points at once.
  TermLoops(KernelBuilder &builder, ReduceOp reduce, size_t points);

  /// As the builder's. The body combines some terms with the accumulators.
  Values loop(const Size &count, Values sums, Step body);
  Values nest(llvm::ArrayRef<Size> extents, Values sums, NestedStep body);

private:
  Values addRuns(const IndexExpr &first, const Size &count, int64_t runLength,
                 Values sums, Step body);

  KernelBuilder &builder;
  int64_t mostTerms;
  bool cascades;
};

/// Whether the sum of a group has so few dot products that it needs no loop.
bool isShortGroup(ReduceOp sum);

} // namespace ingle::te

#endif // INGLE_BACKEND_COMMON_TERMLOOPS_H

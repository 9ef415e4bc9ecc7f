//===- Samples.h - The calls that cost models go by -------------*- C++ -*-===//
//
// One kernel serves every size in a range, so a choice that is best at one size
// may be a cliff at another. Cost models therefore weigh it in three calls:
//
//   small     a third of each size of the example, or 1 for a size up to 64
//   example   the sizes of the example arguments, or 64 if there are none
//   large     three times each, and at least 256
//
// All sizes that follow from those agree within a call, so the ratio of two is
// a true one. That does not hold of `Size::estimate`, which rates each symbol
// alone.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_DIALECT_TE_ANALYSIS_SAMPLES_H
#define INGLE_DIALECT_TE_ANALYSIS_SAMPLES_H

#include "ingle/Dialect/TE/Analysis/Size.h"

#include <array>

namespace ingle::te {

/// A quantity in each of the calls.
using Samples = std::array<double, 3>;
inline constexpr size_t kExampleCall = 1;

/// A size that varies counts as 1 at least.
Samples sample(const Size &size);
Samples sampleProduct(llvm::ArrayRef<Size> sizes);

/// One figure for `costs`: the example's `baseline`, times the mean of their
/// ratios to it. A call whose baseline is far below `negligible` counts little.
double weighCosts(const Samples &costs, const Samples &baseline,
                  double negligible);

/// A te.bounded of `value`, which stands for `symbol` in another function, with
/// its range and its example. It is `value` itself if nothing is known.
mlir::Value boundLike(mlir::OpBuilder &builder, mlir::Value value,
                      const Symbol &symbol);

} // namespace ingle::te

#endif // INGLE_DIALECT_TE_ANALYSIS_SAMPLES_H

//===- RowStages.h - Stages that run row by row -----------------*- C++ -*-===//

#ifndef INGLE_BACKEND_COMMON_ROWSTAGES_H
#define INGLE_BACKEND_COMMON_ROWSTAGES_H

#include "ingle/Dialect/TE/IR/TEOps.h"

#include <string>

namespace ingle::te {

/// The stack that a kernel's intermediate values may take.
inline constexpr int64_t kMaxScratchBytes = 64 << 10;

/// Why `stages` cannot run in turn for each value of their first `axes`
/// indices, or "". They must read one another only there, and what passes
/// between them must fit on the stack.
std::string findRowMisfit(llvm::ArrayRef<ComputeOp> stages, int64_t axes);
inline bool canRunByRows(llvm::ArrayRef<ComputeOp> stages, int64_t axes) {
  return findRowMisfit(stages, axes).empty();
}

/// Whether a compute mixes the terms of each row by a choice, as a Hadamard
/// transform does. Its last two axes are then those of one row.
bool choosesWithinRows(ComputeOp compute);

/// How many leading axes count the rows of a task that starts with `first`.
int64_t countAxesOfRows(ComputeOp first);

/// The most bytes of a tensor for one value of its first `axes` indices.
double getSliceBytes(mlir::Value tensor, int64_t axes);

/// Whether that size varies and may be too large for the stack, so that a task
/// has to pass the tensor on in memory, as one of its results.
bool mayOutgrowStack(mlir::Value tensor, int64_t axes);
/// Whether a stage's task returns each such result of it.
bool returnsWhatMayOutgrowStack(ComputeOp stage, int64_t axes);

} // namespace ingle::te

#endif // INGLE_BACKEND_COMMON_ROWSTAGES_H

//===- Unscheduled.h - Loops for the ops that have no schedule --*- C++ -*-===//
//
// Scans, scatters, sorts and segmented reductions get their vectors and threads
// by fixed rules. Those go by sizes alone, so a result does not depend on the
// number of threads.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_BACKEND_CPU_UNSCHEDULED_H
#define INGLE_LIB_BACKEND_CPU_UNSCHEDULED_H

#include "ingle/Backend/Common/LoopNests.h"

namespace ingle::te {

void emitScanLoops(KernelBuilder &builder, ScanOp scan, const Target &target);
void emitScatterLoops(KernelBuilder &builder, ScatterOp scatter);
void emitSortLoops(KernelBuilder &builder, SortOp sort, const Target &target);
/// For a compute that works out the extents of its reductions.
void emitSegmentLoops(KernelBuilder &builder, ComputeOp compute,
                      const Target &target);

/// Why one of these ops gets no vectors, or no threads, however large it is.
/// Otherwise "".
llvm::StringRef findWhyNoVectors(ScanOp scan);
llvm::StringRef findWhyNoThreads(ScanOp scan);
llvm::StringRef findWhyNoThreads(ScatterOp scatter);
llvm::StringRef findWhyNoThreads(SortOp sort);
llvm::StringRef findWhyNoVectors(ComputeOp segments);

//===----------------------------------------------------------------------===//
// What their emitters share
//===----------------------------------------------------------------------===//

/// So many elements pay for handing them to another thread.
inline constexpr int64_t kElementsPerItem = 1 << 14;

/// Runs `body` for each point of `shape`, on as many threads as this many
/// elements in all are worth.
void sharePoints(KernelBuilder &builder, llvm::ArrayRef<Size> shape,
                 const Size &elements, PointBody body);

/// An axis, cut into blocks of which the last may be shorter.
struct Blocks {
  bool isWhole() const { return length == 0 || extent.isAtMost(length); }
  Size count(KernelBuilder &builder) const;
  Size getLength(KernelBuilder &builder, const IndexExpr &block) const;

  Size extent;
  /// 0 leaves it whole.
  int64_t length = 0;
};

/// Runs `body` with the start and the width of each vector that `length`
/// elements make. The last is narrower, or is scalars if `length` varies.
void forEachRun(KernelBuilder &builder, const Size &length, int64_t lanes,
                llvm::function_ref<void(const IndexExpr &, int64_t)> body);

} // namespace ingle::te

#endif // INGLE_LIB_BACKEND_CPU_UNSCHEDULED_H

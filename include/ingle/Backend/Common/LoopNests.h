//===- LoopNests.h - The loops of ops that have no schedule -----*- C++ -*-===//
//
// The builder's mapping has the buffers of each op's inputs and results.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_BACKEND_COMMON_LOOPNESTS_H
#define INGLE_BACKEND_COMMON_LOOPNESTS_H

#include "ingle/Backend/Common/BodyEmitter.h"

namespace ingle::te {

/// Emits the work for the point that has these indices.
using PointBody =
    llvm::function_ref<void(KernelBuilder &, llvm::ArrayRef<IndexExpr>)>;

/// A back end's way to run a body for each point of a shape, in any order.
using ForEachPoint =
    llvm::function_ref<void(KernelBuilder &, llvm::ArrayRef<Size>, PointBody)>;

/// The `ForEachPoint` that runs on one thread, in order.
void loopOverPoints(KernelBuilder &builder, llvm::ArrayRef<Size> shape,
                    PointBody body);

/// Emits a compute or a scan as scalar code for each point.
void emitPlainLoops(KernelBuilder &outer, mlir::Operation *op,
                    ForEachPoint forEachPoint);

/// A scan's running values, as the elements of its results.
Values roundToResults(KernelBuilder &builder, ScanOp scan, Values running);

/// Whether neighbouring values of the innermost index write neighbouring
/// elements.
bool writesInOrder(ScatterOp scatter);

/// Whether the body works out from that index where to write, as by a load.
bool writesWhereDataSays(ScatterOp scatter);

/// The extents of a scatter, with 1 for each index along which two points may
/// write the same element.
Sizes getIndependentExtents(ScatterOp scatter);

/// Runs the body as a vector of `width` lanes, and then does their writes, in
/// order. `first` has the indices of the first lane.
void emitPut(KernelBuilder &builder, ScatterOp scatter,
             llvm::ArrayRef<IndexExpr> first, int64_t width);

/// Emits a scatter with a thread for each point of the independent extents.
/// Points that may write the same element go to one thread, in order.
void emitParallelScatter(KernelBuilder &outer, ScatterOp scatter,
                         ForEachPoint forEachPoint);

} // namespace ingle::te

#endif // INGLE_BACKEND_COMMON_LOOPNESTS_H

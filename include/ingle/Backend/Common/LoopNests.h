//===- LoopNests.h - The loops around bodies --------------------*- C++ -*-===//

#ifndef INGLE_BACKEND_COMMON_LOOPNESTS_H
#define INGLE_BACKEND_COMMON_LOOPNESTS_H

#include "ingle/Backend/Common/BodyEmitter.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace ingle::te {

/// Runs `body` for each point of a shape: in loops, or in a GPU's threads.
void forEachPoint(
    KernelBuilder &builder, llvm::ArrayRef<Size> shape,
    llvm::function_ref<void(KernelBuilder &, llvm::ArrayRef<IndexExpr>)> body);

/// Emits a compute or a scan as scalar code for each point. `mapping` has the
/// buffers of its inputs and results.
void emitPlainLoops(KernelBuilder &outer, mlir::Operation *op,
                    const mlir::IRMapping &mapping);

/// Emits a scatter's writes. Its result's buffer must hold the destination.
void emitScatter(KernelBuilder &builder, ScatterOp scatter);

/// Emits a sort into the buffers that `mapping` has for its results.
void emitSort(KernelBuilder &builder, SortOp sort,
              const mlir::IRMapping &mapping);

/// Emits all computes of a task whose schedule is valid. Results that have no
/// buffer in `mapping` are kept on the stack.
void emitScheduledLoops(KernelBuilder &builder, mlir::func::FuncOp task,
                        const mlir::IRMapping &mapping);

} // namespace ingle::te

#endif // INGLE_BACKEND_COMMON_LOOPNESTS_H

//===- Kernels.h - The kernels of a GPU's schedules -------------*- C++ -*-===//

#ifndef INGLE_LIB_BACKEND_NVIDIA_KERNELS_H
#define INGLE_LIB_BACKEND_NVIDIA_KERNELS_H

#include "BlockBuilder.h"
#include "ingle/Backend/Common/BodyEmitter.h"

#include "ScheduleLimits.h"

namespace ingle::te {

/// The block of a kernel that no schedule describes.
inline constexpr int64_t kPlainThreads = 128;

// Each of these launches one kernel, and needs a schedule that is valid.

void launchMap(KernelBuilder &host, ComputeOp compute, GPUMapAttr schedule,
               const Target &target);

/// Results that have no buffer are kept in shared memory.
void launchRows(KernelBuilder &host, llvm::ArrayRef<ComputeOp> computes,
                GPURowsAttr schedule, const Target &target);

void launchProduct(KernelBuilder &host, const Contraction &product,
                   GPUTilesAttr schedule);

void launchAttention(KernelBuilder &host, const Attention &attention,
                     GPUAttentionAttr schedule);

void launchCopy(KernelBuilder &host, mlir::Value from, mlir::Value to);

} // namespace ingle::te

#endif // INGLE_LIB_BACKEND_NVIDIA_KERNELS_H

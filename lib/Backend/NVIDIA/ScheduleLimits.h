//===- ScheduleLimits.h - What fits on a GPU --------------------*- C++ -*-===//

#ifndef INGLE_LIB_BACKEND_NVIDIA_SCHEDULELIMITS_H
#define INGLE_LIB_BACKEND_NVIDIA_SCHEDULELIMITS_H

#include "Matrices.h"
#include "ingle/Backend/Common/RowStages.h"
#include "ingle/Dialect/TE/IR/TEAttrs.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace ingle::te {

inline constexpr int64_t kWarpThreads = 32;

/// The widest load. Every buffer on a GPU is aligned to it.
inline constexpr int64_t kGPUVectorBytes = 16;

/// The shared memory that a block may have on each chip since sm_80.
inline constexpr int64_t kMaxSharedBytes = 99 << 10;

/// Fewer blocks leave many of a large GPU's multiprocessors idle.
inline constexpr int64_t kEnoughBlocks = 96;

/// The sides of a tile are multiples of this, which is a warp's least share.
inline constexpr int64_t kTileGrain = 16;

/// The first op in `root` that no kernel can hold, or null. Kernels have no
/// libm: NVIDIA's comes only with its toolkit.
mlir::Operation *findCPUOnlyOp(mlir::Operation *root);

/// How many workers lie along the rows and along the columns of a tile. They
/// are warps on tensor cores, and otherwise threads.
struct WorkerGrid {
  int64_t rows, columns;
};

/// The grid that needs the fewest loads. Nothing if none divides the tile.
std::optional<WorkerGrid> shareTile(int64_t rows, int64_t columns,
                                    int64_t threads,
                                    const MatrixInstruction *mma);

/// These give why a schedule does not fit, or "".
std::string findMisfit(GPURowsAttr schedule, llvm::ArrayRef<ComputeOp> stages);
std::string findMisfit(GPUTilesAttr schedule, const Contraction &product);
std::string findGPUMisfit(mlir::func::FuncOp task, mlir::Attribute schedule);

/// Null if one pass does not fit, or has too few queries to fill a tile.
GPUAttentionAttr chooseAttentionSchedule(const Attention &attention);

/// The threads of a block, unless a team or a tile needs more.
inline constexpr int64_t kBlockThreads = 128;
/// The most threads that a default schedule gives one row.
inline constexpr int64_t kMaxRowTeam = 512;

/// The schedule with the smallest team, from `team` on, that leaves a block few
/// enough rows for its memory. Null if there is none.
GPURowsAttr fitRowsSchedule(llvm::ArrayRef<ComputeOp> stages, int64_t team,
                            int64_t lanes);

} // namespace ingle::te

#endif // INGLE_LIB_BACKEND_NVIDIA_SCHEDULELIMITS_H

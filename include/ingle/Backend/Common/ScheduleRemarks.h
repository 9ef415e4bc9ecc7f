//===- ScheduleRemarks.h - What back ends say of slow work ------*- C++ -*-===//

#ifndef INGLE_BACKEND_COMMON_SCHEDULEREMARKS_H
#define INGLE_BACKEND_COMMON_SCHEDULEREMARKS_H

#include "ingle/Backend/Remarks.h"
#include "ingle/Dialect/TE/IR/TEOps.h"

namespace ingle {

inline constexpr llvm::StringLiteral kNoTile = "NoTile";
inline constexpr llvm::StringLiteral kNoVectors = "NoVectors";
inline constexpr llvm::StringLiteral kNoThreads = "NoThreads";

/// Fewer terms, or instructions, take some microseconds however they are run.
inline constexpr double kLargeWork = 65536;

/// The computes, scans, scatters and sorts with that many terms or more.
llvm::SmallVector<mlir::Operation *> findLargeOps(mlir::func::FuncOp function);

/// Whether `op` reduces two operands, and loads the same terms of one for
/// several of its results. Those are the loads that a tile would share.
bool wouldGainFromTile(mlir::Operation *op);

/// Why a compute runs as plain loops, given that its function has no schedule.
llvm::StringRef explainMissingSchedule(te::ComputeOp compute);

} // namespace ingle

#endif // INGLE_BACKEND_COMMON_SCHEDULEREMARKS_H

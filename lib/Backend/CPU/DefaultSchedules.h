//===- DefaultSchedules.h - The default schedules for a CPU -----*- C++ -*-===//

#ifndef INGLE_LIB_BACKEND_CPU_DEFAULTSCHEDULES_H
#define INGLE_LIB_BACKEND_CPU_DEFAULTSCHEDULES_H

#include "ingle/Backend/Common/Costs.h"

namespace ingle {

/// Null if the computes cannot run together, or one of them is empty.
mlir::Attribute scheduleForCPU(llvm::ArrayRef<te::ComputeOp> computes,
                               const Target &target);

} // namespace ingle

#endif // INGLE_LIB_BACKEND_CPU_DEFAULTSCHEDULES_H

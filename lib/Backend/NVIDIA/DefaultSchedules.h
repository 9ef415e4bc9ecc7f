//===- DefaultSchedules.h - The default schedules for a GPU -----*- C++ -*-===//

#ifndef INGLE_LIB_BACKEND_NVIDIA_DEFAULTSCHEDULES_H
#define INGLE_LIB_BACKEND_NVIDIA_DEFAULTSCHEDULES_H

#include "ingle/Backend/Common/Costs.h"

namespace ingle {

/// Null if the computes cannot run together.
mlir::Attribute scheduleForGPU(llvm::ArrayRef<te::ComputeOp> computes,
                               const Target &target);

} // namespace ingle

#endif // INGLE_LIB_BACKEND_NVIDIA_DEFAULTSCHEDULES_H

//===- GPURule.h - The default schedules for a GPU --------------*- C++ -*-===//

#ifndef INGLE_LIB_SCHEDULE_GPURULE_H
#define INGLE_LIB_SCHEDULE_GPURULE_H

#include "ingle/Dialect/TE/Analysis/Structure.h"

namespace ingle {

/// Null if the computes cannot run together.
mlir::Attribute scheduleForGPU(llvm::ArrayRef<te::ComputeOp> computes,
                               const TargetDescription &target);

} // namespace ingle

#endif // INGLE_LIB_SCHEDULE_GPURULE_H

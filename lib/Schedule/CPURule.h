//===- CPURule.h - The default schedules for a CPU --------------*- C++ -*-===//

#ifndef INGLE_LIB_SCHEDULE_CPURULE_H
#define INGLE_LIB_SCHEDULE_CPURULE_H

#include "ingle/Dialect/TE/Analysis/Structure.h"

namespace ingle {

/// Null if the computes cannot run together, or one of them is empty.
mlir::Attribute scheduleForCPU(llvm::ArrayRef<te::ComputeOp> computes,
                               const TargetDescription &target);

} // namespace ingle

#endif // INGLE_LIB_SCHEDULE_CPURULE_H

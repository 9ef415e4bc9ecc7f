//===- ScheduleText.h - Schedules that come as text -------------*- C++ -*-===//

#ifndef INGLE_LIB_BACKEND_TUNING_SCHEDULETEXT_H
#define INGLE_LIB_BACKEND_TUNING_SCHEDULETEXT_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/Support/Error.h"

namespace ingle {

/// Emits no diagnostic, and may be called from a pass on any thread.
llvm::Expected<mlir::Attribute> parseSchedule(llvm::StringRef text,
                                              mlir::MLIRContext *context);

/// Also refuses a schedule that does not fit `task`, whose target is valid.
llvm::Expected<mlir::Attribute> parseScheduleFor(mlir::func::FuncOp task,
                                                 llvm::StringRef text);

/// For the option of a pass. Reports what is refused, and then gives null.
mlir::Attribute parseScheduleOption(mlir::func::FuncOp task,
                                    llvm::StringRef text);

} // namespace ingle

#endif // INGLE_LIB_BACKEND_TUNING_SCHEDULETEXT_H

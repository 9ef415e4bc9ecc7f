//===- Passes.h - Passes that choose schedules ------------------*- C++ -*-===//

#ifndef INGLE_SCHEDULE_PASSES_H
#define INGLE_SCHEDULE_PASSES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace ingle {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "ingle/Schedule/Passes.h.inc"

} // namespace ingle

#endif // INGLE_SCHEDULE_PASSES_H

//===- TEAttrs.h - Schedules as data ----------------------------*- C++ -*-===//

#ifndef INGLE_DIALECT_TE_IR_TEATTRS_H
#define INGLE_DIALECT_TE_IR_TEATTRS_H

#include "mlir/IR/Attributes.h"

#define GET_ATTRDEF_CLASSES
#include "ingle/Dialect/TE/IR/TEAttrs.h.inc"

namespace ingle::te {

/// On a task: its ScheduleAttr, or one of the schedules for a GPU.
inline constexpr llvm::StringLiteral kScheduleAttr = "te.schedule";

} // namespace ingle::te

#endif // INGLE_DIALECT_TE_IR_TEATTRS_H

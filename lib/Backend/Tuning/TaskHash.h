//===- TaskHash.h - What identifies a task ----------------------*- C++ -*-===//

#ifndef INGLE_LIB_BACKEND_TUNING_TASKHASH_H
#define INGLE_LIB_BACKEND_TUNING_TASKHASH_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace ingle {

/// Sixteen hexadecimal digits that stand for a task's types and body, and for
/// no name, location, target or schedule.
std::string hashTask(mlir::func::FuncOp task);

/// The name under which a target's records are kept. Targets that differ only
/// in their integer dot products have the same tiles, so they share the name of
/// the lowest one.
llvm::StringRef getRecordTarget(llvm::StringRef target);

} // namespace ingle

#endif // INGLE_LIB_BACKEND_TUNING_TASKHASH_H

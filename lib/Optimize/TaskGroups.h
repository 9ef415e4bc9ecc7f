//===- TaskGroups.h - Which computes share a task ---------------*- C++ -*-===//

#ifndef INGLE_LIB_OPTIMIZE_TASKGROUPS_H
#define INGLE_LIB_OPTIMIZE_TASKGROUPS_H

#include "ingle/Backend/Common/Costs.h"

namespace ingle::te {

/// The ops of one task, in order and with only constants and sizes between
/// them.
struct Group {
  llvm::SmallVector<mlir::Operation *, 4> ops;
  /// If they run row by row: the leading axes that they share.
  std::optional<int64_t> rowAxes = std::nullopt;
};

/// Puts each of a function's computes and scans, given in order, in a group.
llvm::SmallVector<Group> formGroups(llvm::ArrayRef<mlir::Operation *> ops,
                                    const Target &target);

} // namespace ingle::te

#endif // INGLE_LIB_OPTIMIZE_TASKGROUPS_H

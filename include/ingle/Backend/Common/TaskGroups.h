//===- TaskGroups.h - Which computes share a task ---------------*- C++ -*-===//
//
// A back end cuts the computes of a function, in their order, into groups, and
// each group becomes a task. This has what the back ends have in common.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_BACKEND_COMMON_TASKGROUPS_H
#define INGLE_BACKEND_COMMON_TASKGROUPS_H

#include "ingle/Dialect/TE/IR/TEOps.h"

#include <optional>
#include <string>
#include <vector>

namespace ingle {

class Backend;

/// The ops of one task, in order and with only constants and sizes between
/// them.
struct TaskGroup {
  llvm::SmallVector<mlir::Operation *, 4> ops;
  /// Why the next group is not a part of it, for a remark.
  std::string whyItEnds = "";
  /// If they run row by row: the leading axes that they share.
  std::optional<int64_t> rowAxes = std::nullopt;
};

/// Why `op` cannot wait until `next`, and run in one schedule with it, or "".
std::string findGap(mlir::Operation *op, mlir::Operation *next);

/// Gives the group that some ops start with, or one of no ops.
using GroupFinder =
    llvm::function_ref<TaskGroup(llvm::ArrayRef<mlir::Operation *>)>;

/// Takes each group of several ops that `findSpecial` offers. Elsewhere, a
/// reduction along rows takes the computes after it that go row by row, as in a
/// softmax or a norm, and any other op is alone.
std::vector<TaskGroup> formGroups(llvm::ArrayRef<mlir::Operation *> ops,
                                  const Backend &backend,
                                  GroupFinder findSpecial);

} // namespace ingle

#endif // INGLE_BACKEND_COMMON_TASKGROUPS_H

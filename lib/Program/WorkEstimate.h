//===- WorkEstimate.h - A kernel's arithmetic and traffic -------*- C++ -*-===//

#ifndef INGLE_LIB_PROGRAM_WORKESTIMATE_H
#define INGLE_LIB_PROGRAM_WORKESTIMATE_H

#include "ingle/Dialect/TE/Analysis/Size.h"

#include <string>

namespace ingle {

/// The sizes are in terms of whatever the ops use, their own indices included.
struct Work {
  /// Operations on floats, of which a multiply-add is two and `exp` one.
  te::Size flops;
  /// Each element that comes in or goes out counts once.
  te::Size bytes;
  /// Of the op that takes the most steps: what it is, such as "contraction",
  /// and its extents, such as "128x768 over 3072".
  std::string kind, shape;
};

/// Whether `op` is a compute, a scan, a scatter, a sort, attention or an
/// external call.
bool isKernelOp(mlir::Operation *op);

/// Adds up the kernel ops in `root`, which may be one itself. What passes
/// between them is not traffic, unless it is among `results`.
Work countWork(mlir::Operation *root, mlir::ValueRange results);

} // namespace ingle

#endif // INGLE_LIB_PROGRAM_WORKESTIMATE_H

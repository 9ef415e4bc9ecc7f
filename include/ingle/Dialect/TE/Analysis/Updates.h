//===- Updates.h - Tensors that differ from another in part -----*- C++ -*-===//

#ifndef INGLE_DIALECT_TE_ANALYSIS_UPDATES_H
#define INGLE_DIALECT_TE_ANALYSIS_UPDATES_H

#include "ingle/Dialect/TE/Analysis/Accesses.h"

namespace ingle::te {

/// A state this small is never updated in place. Copying it costs nothing, and
/// lets checks on its new value come before the first write.
inline constexpr int64_t kMaxCopiedStateBytes = 256;

IndexExprs getSubscripts(PutOp put);

/// If `result` is made by scatters into a tensor from outside its op, the use
/// through which that comes in. The op may be a scatter, a branch or a loop.
mlir::OpOperand *getUpdated(mlir::Value result);

/// Whether `op`, which updates `tensor`, is the last to need its old value.
bool mayOverwrite(mlir::Operation *op, mlir::Value tensor);

/// Whether moving the loads of `producer` into `reader` would keep all of a
/// state's old value alive past an update, for the sake of a part of it.
bool wouldOutliveUpdate(ComputeOp producer, mlir::Operation *reader);

} // namespace ingle::te

#endif // INGLE_DIALECT_TE_ANALYSIS_UPDATES_H

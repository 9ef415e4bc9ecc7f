//===- TaskCalls.h - Where and how often a task runs ------------*- C++ -*-===//
//
// Layers that do the same work call one task, whose ops have the locations of
// the first. Only the calls tell the layers apart.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_BACKEND_TASKCALLS_H
#define INGLE_BACKEND_TASKCALLS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace ingle {

/// Whether `function` runs once for a model, and not for each call of a method.
bool runsOnlyOnce(mlir::func::FuncOp function);

/// Whether `op` is a call that runs in a method, and not once for a model.
bool isCallInMethod(mlir::Operation *op);

/// The location that a compute, scan or sort of a task has in the layer that
/// made `call`.
mlir::Location locateInCall(mlir::Operation *op, mlir::Operation *call);

} // namespace ingle

#endif // INGLE_BACKEND_TASKCALLS_H

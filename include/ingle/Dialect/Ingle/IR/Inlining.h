//===- Inlining.h - Copying ops, within limits ------------------*- C++ -*-===//

#ifndef INGLE_DIALECT_INGLE_IR_INLINING_H
#define INGLE_DIALECT_INGLE_IR_INLINING_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace ingle {

/// Bounds the ops that one pass copies, which a few lines of input could
/// otherwise make exponentially many.
class CopyBudget {
public:
  /// Counts more ops, or a copy of `op`. Reports at `loc` if that is too much.
  mlir::LogicalResult spend(uint64_t numOps, mlir::Location loc);
  mlir::LogicalResult spend(mlir::Operation *op, mlir::Location loc);

private:
  uint64_t spent = 0;
};

/// Inlines the functions that it `takes` into all that are not private, and
/// erases those that nothing reaches then. Reports recursion, and a result that
/// would be too large or too deep.
mlir::LogicalResult
inlineCalls(mlir::ModuleOp module,
            llvm::function_ref<bool(mlir::func::FuncOp)> takes);

} // namespace ingle

#endif // INGLE_DIALECT_INGLE_IR_INLINING_H

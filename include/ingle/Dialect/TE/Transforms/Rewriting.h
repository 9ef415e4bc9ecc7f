//===- Rewriting.h - Substitution in tensor expressions ---------*- C++ -*-===//

#ifndef INGLE_DIALECT_TE_TRANSFORMS_REWRITING_H
#define INGLE_DIALECT_TE_TRANSFORMS_REWRITING_H

#include "ingle/Dialect/TE/Analysis/Accesses.h"

namespace ingle::te {

/// Points a load elsewhere, and drops its guard if that can never fail.
void redirect(LoadOp load, mlir::Value tensor,
              llvm::ArrayRef<IndexExpr> subscripts);
void redirect(PutOp put, llvm::ArrayRef<IndexExpr> subscripts);

/// The subscripts of `load` with the indices `from` replaced by `to`.
IndexExprs getSubscripts(LoadOp load, mlir::ValueRange from,
                         llvm::ArrayRef<IndexExpr> to);

/// Whether the subscripts in `producer` stay small when it is read at `at`.
bool staysSimple(ComputeOp producer, llvm::ArrayRef<IndexExpr> at);

/// Emits the body of `producer` at the given indices, and returns its elements.
llvm::SmallVector<mlir::Value> inlineBody(mlir::OpBuilder &builder,
                                          ComputeOp producer,
                                          llvm::ArrayRef<IndexExpr> at);

/// Creates a compute that holds `source[subscripts(indices)]`. Out of bounds it
/// holds `pad`, which may be null if that cannot happen.
ComputeOp createCopy(
    mlir::OpBuilder &builder, mlir::Location loc, mlir::Value source,
    llvm::ArrayRef<Size> shape, mlir::TypedAttr pad,
    llvm::function_ref<IndexExprs(llvm::ArrayRef<IndexExpr>)> subscripts);

/// Puts a compute's indices in this order. Its readers get views that undo it.
void reorderAxes(ComputeOp compute, llvm::ArrayRef<mlir::Value> order);
void reorderIndices(ReduceOp reduce, llvm::ArrayRef<mlir::Value> order);

/// Leaves a reduction the `extent` values of one index from `first` on.
void restrictIndex(ReduceOp reduce, unsigned number, const IndexExpr &first,
                   const Size &extent);

/// Makes one index of each run that all loads step through evenly.
void mergeContiguousIndices(ReduceOp reduce);

/// Keeps the first of pure ops that are equal, and none that is unused.
void mergeDuplicates(mlir::func::FuncOp function);

} // namespace ingle::te

#endif // INGLE_DIALECT_TE_TRANSFORMS_REWRITING_H

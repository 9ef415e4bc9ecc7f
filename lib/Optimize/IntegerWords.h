//===- IntegerWords.h - Integer products as dot products --------*- C++ -*-===//

#ifndef INGLE_LIB_OPTIMIZE_INTEGERWORDS_H
#define INGLE_LIB_OPTIMIZE_INTEGERWORDS_H

#include "ingle/Backend/Target.h"
#include "ingle/Dialect/TE/Analysis/Contraction.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace ingle::te {

/// The sums, or sums of groups, of bare products of two widened integers.
llvm::SmallVector<ReduceOp> findIntegerProducts(mlir::func::FuncOp function);

/// Has those of `products` for which it pays multiply words, and returns
/// whether any do. It leaves unused ops behind.
bool useIntegerDotProducts(llvm::ArrayRef<ReduceOp> products,
                           const Target &target,
                           const llvm::DenseSet<mlir::Value> &constants);

} // namespace ingle::te

#endif // INGLE_LIB_OPTIMIZE_INTEGERWORDS_H

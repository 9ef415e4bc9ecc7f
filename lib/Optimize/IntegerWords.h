//===- IntegerWords.h - Integer products as dot products --------*- C++ -*-===//

#ifndef INGLE_LIB_OPTIMIZE_INTEGERWORDS_H
#define INGLE_LIB_OPTIMIZE_INTEGERWORDS_H

#include "WeightKey.h"
#include "Words.h"
#include "ingle/Backend/Target.h"
#include "ingle/Dialect/TE/Analysis/Contraction.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace ingle::te {

/// The sums, or sums of groups, of bare products of two widened integers.
llvm::SmallVector<ReduceOp> findIntegerProducts(mlir::func::FuncOp function);

/// How the constants that products read lie in words.
using WordFormats = llvm::DenseMap<WeightKey, WordFormat>;

/// Has those of `products` for which it pays multiply words, and returns
/// whether any do. It leaves unused ops behind.
bool useIntegerDotProducts(llvm::ArrayRef<ReduceOp> products,
                           const Target &target,
                           const llvm::DenseSet<mlir::Value> &constants,
                           WordFormats &formats);

/// Has a method that only gathers from a constant read the words that another
/// method multiplies. It leaves unused ops behind.
void readThroughWords(mlir::Value constant, const WordFormat &format,
                      const llvm::DenseSet<mlir::Value> &constants);

} // namespace ingle::te

#endif // INGLE_LIB_OPTIMIZE_INTEGERWORDS_H

//===- Lifetimes.h - Where a function needs a value's memory ----*- C++ -*-===//

#ifndef INGLE_LIB_DIALECT_LAZY_TRANSFORMS_LIFETIMES_H
#define INGLE_LIB_DIALECT_LAZY_TRANSFORMS_LIFETIMES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/SymbolTable.h"

namespace ingle::lazy {

/// A stretch of a function through which a weight is held.
struct Span {
  /// The weight is needed from just before this op.
  mlir::Operation *first;
  /// It is needed until after this op, in the same block. The function itself
  /// stands for a weight that may be returned, and null for one that is needed
  /// until any return.
  mlir::Operation *last;
  llvm::SmallVector<mlir::OpOperand *> uses;
};

/// Follows all values through their aliases at once, in linear time. Any change
/// to the function makes it stale.
class Lifetimes {
public:
  Lifetimes(mlir::func::FuncOp function, mlir::SymbolTableCollection &symbols);

  /// The last op that may read memory through this use, by way of any alias.
  /// What a region yields is read by the op that holds the region.
  mlir::Operation *getEnd(mlir::OpOperand &use) const {
    return ends.lookup_or(&use, use.getOwner());
  }

  /// Spans that cover the uses of a value. A call runs at most one, once.
  llvm::SmallVector<Span> getSpans(mlir::Value value) const;

private:
  bool coverInBlock(mlir::Block &block, llvm::ArrayRef<mlir::OpOperand *> uses,
                    llvm::SmallVectorImpl<Span> &spans) const;

  mlir::func::FuncOp function;
  llvm::DenseMap<mlir::OpOperand *, mlir::Operation *> ends;
  llvm::DenseSet<mlir::Block *> repeatedBlocks;
};

} // namespace ingle::lazy

#endif // INGLE_LIB_DIALECT_LAZY_TRANSFORMS_LIFETIMES_H

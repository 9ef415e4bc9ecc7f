//===- Views.h - Which ops share memory, and which change it ----*- C++ -*-===//

#ifndef INGLE_LIB_DIALECT_TORCH_TRANSFORMS_VIEWS_H
#define INGLE_LIB_DIALECT_TORCH_TRANSFORMS_VIEWS_H

#include "mlir/IR/Builders.h"

namespace ingle::torch {

/// An op whose result always shares memory with its first operand.
struct View {
  enum Kind : uint8_t {
    None,     ///< No view, or one only for some strides or dtypes.
    Identity, ///< The same elements in the same places.
    Reshape,  ///< The same elements in the same order.
    Swap,     ///< Its own inverse.
    Permute,
    Move,
    Slice,
    Narrow,
    Select,
    Split,  ///< One of `numPieces` that `aten.cat` puts together again.
    Unbind, ///< One of `numPieces` that `aten.stack` puts together again.
    ReadOnly,
  };
  Kind kind = None;
  /// In the new code.
  mlir::Operation *op = nullptr;
  unsigned piece = 0;
  unsigned numPieces = 0;

  static View of(mlir::Operation *op);

  /// Whether several of its elements may be one element of the base.
  bool repeatsElements() const;
  /// The view of `base`. `first` is the view of the op's own operand.
  mlir::Value apply(mlir::OpBuilder &builder, mlir::Value base,
                    mlir::Value first) const;
  /// What `base` is once its view holds `value`. Null if that cannot be said.
  mlir::Value invert(mlir::OpBuilder &builder, mlir::Location loc,
                     mlir::Value base, mlir::Value value) const;
};

/// Whether `op` gives back its first operand, or a view of it, whenever it need
/// not copy, and shares memory with no other operand.
bool copiesOnlyIfNeeded(mlir::Operation *op);

/// Whether `op` only asks for a tensor's shape, dtype or device.
bool readsNoElements(mlir::Operation *op);

/// Whether `op` changes its first operand, a list or a dict.
bool changesContainer(mlir::Operation *op);
/// Whether `op` changes its first operand, a tensor.
bool changesTensor(mlir::Operation *op);
/// Whether it changes that tensor's shape or storage, not just its elements.
bool changesLayout(mlir::Operation *op);

/// What the in-place `op` would leave in the first of `operands`.
mlir::Value createFunctionalTwin(mlir::OpBuilder &builder, mlir::Operation *op,
                                 llvm::SmallVector<mlir::Value> operands);

} // namespace ingle::torch

#endif // INGLE_LIB_DIALECT_TORCH_TRANSFORMS_VIEWS_H

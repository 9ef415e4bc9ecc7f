//===- Attention.h - What the passes on attention share ---------*- C++ -*-===//

#ifndef INGLE_LIB_OPTIMIZE_ATTENTION_H
#define INGLE_LIB_OPTIMIZE_ATTENTION_H

#include "ingle/Dialect/TE/Builder/Builder.h"

#include "mlir/IR/IRMapping.h"

namespace ingle::te {

/// Looking for the keys that a mask hides does not pay among so few.
inline constexpr int64_t kFewKeys = 64;

/// Clones an op that has no regions, with the indices `from` replaced by `to`.
mlir::Operation *cloneAt(mlir::OpBuilder &builder, mlir::Operation *op,
                         mlir::IRMapping &mapping, mlir::ValueRange from,
                         llvm::ArrayRef<IndexExpr> to);

/// Emits a value of the body of `op` elsewhere, with the indices `from`
/// replaced by `to`, and the values in `known` as they are mapped.
dsl::Scalar emitSlice(dsl::Builder &te, AttentionOp op, mlir::Value value,
                      mlir::ValueRange from, const dsl::Indices &to,
                      mlir::IRMapping known = {});

/// The last steps that make a score, if they may hide keys whatever the product
/// is: they add a bias, or select by a condition, that differs by key. The
/// steps before them treat all products alike.
class ScoreMask {
public:
  static std::optional<ScoreMask> find(AttentionOp op);

  /// The op's row indices that the mask differs along.
  llvm::ArrayRef<mlir::Value> getIndices() const { return indices; }
  /// For each value of those, an int64. No key before the first, or from the
  /// end on, has any weight. One key at least lies between them.
  dsl::Tensor findFirstKeys(dsl::Builder &te) const;
  dsl::Tensor findEndsOfKeys(dsl::Builder &te) const;

private:
  ScoreMask(AttentionOp op, mlir::Value unmasked)
      : op(op), unmasked(unmasked) {}

  /// Reduces over the keys of a row. `term` takes a key's position, whether it
  /// has any weight beside one that is shown, and whether its score is finite.
  dsl::Scalar reduceKeys(
      dsl::Builder &te, ReduceKind kind, const dsl::Indices &row,
      llvm::function_ref<dsl::Scalar(dsl::Scalar key, dsl::Scalar isShown,
                                     dsl::Scalar isFinite)>
          term) const;

  AttentionOp op;
  /// The score before those steps.
  mlir::Value unmasked;
  llvm::SmallVector<mlir::Value> indices;
};

/// Gives the result's axes the order that a view of it has, as when the heads
/// are joined again. Its readers get a view that undoes that.
void layOutAttention(AttentionOp op);

} // namespace ingle::te

#endif // INGLE_LIB_OPTIMIZE_ATTENTION_H

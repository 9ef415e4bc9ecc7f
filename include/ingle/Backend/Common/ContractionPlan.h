//===- ContractionPlan.h - A layout for a contraction -----------*- C++ -*-===//

#ifndef INGLE_BACKEND_COMMON_CONTRACTIONPLAN_H
#define INGLE_BACKEND_COMMON_CONTRACTIONPLAN_H

#include "ingle/Dialect/TE/Analysis/Contraction.h"

#include "llvm/ADT/DenseSet.h"

namespace ingle::te {

/// The tensors that no run-time input affects.
using ConstantSet = llvm::DenseSet<mlir::Value>;

/// How a back end wants a contraction to be laid out.
struct ContractionPlan {
  /// The load of the operand that is to have the columns, and the other's.
  LoadOp panel, other;
  /// The index that is to be the last axis. If it is null, vectors run along
  /// the terms, and `panel` is packed in the order that `other` has them in.
  mlir::Value column;
  /// The columns in one panel.
  int64_t panelWidth = 1;
  /// Whether `panel` is copied to [batch..., panel, terms..., column in panel].
  bool packs = false;
  /// Whether a guarded load had better read a padded copy.
  bool padsInCopies = false;
  /// For each operand that is to read a transposed copy of its tensor, the axis
  /// that comes last there.
  std::optional<unsigned> lastOfPanel = std::nullopt,
                          lastOfOther = std::nullopt;
};

/// Whether a copy of what `load` reads could be made ahead of time.
inline bool readsConstant(LoadOp load, const ConstantSet &constants) {
  return constants.contains(load.getTensor()) &&
         llvm::all_of(getSubscripts(load), std::mem_fn(&IndexExpr::isStatic));
}

} // namespace ingle::te

#endif // INGLE_BACKEND_COMMON_CONTRACTIONPLAN_H

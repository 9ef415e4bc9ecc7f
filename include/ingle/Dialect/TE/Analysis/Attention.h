//===- Attention.h - Attention that is written out --------------*- C++ -*-===//

#ifndef INGLE_DIALECT_TE_ANALYSIS_ATTENTION_H
#define INGLE_DIALECT_TE_ANALYSIS_ATTENTION_H

#include "ingle/Dialect/TE/Analysis/Contraction.h"

namespace ingle::te {

/// Scores, the peak of each row, the exponentials of the scores less that,
/// their total, and their product with values. Only the last is used outside,
/// and it may read its own row's total.
struct Attention {
  static constexpr size_t kStages = 5;

  static std::optional<Attention> match(llvm::ArrayRef<ComputeOp> stages);

  /// Plain products in float32. Their last two axes are the rows and columns.
  Contraction scores, mix;
  ComputeOp totals;
};

} // namespace ingle::te

#endif // INGLE_DIALECT_TE_ANALYSIS_ATTENTION_H

//===- RegisterTile.h - The sums that stay in registers ---------*- C++ -*-===//

#ifndef INGLE_LIB_BACKEND_CPU_REGISTERTILE_H
#define INGLE_LIB_BACKEND_CPU_REGISTERTILE_H

#include "ingle/Backend/Target.h"
#include "ingle/Dialect/TE/Analysis/Contraction.h"

namespace ingle::te {

/// The accumulators that a contraction keeps in registers.
struct RegisterTile {
  int64_t rows;
  int64_t vectors;
};

/// The width depends on the columns alone, so that a weight's layout serves any
/// number of rows.
RegisterTile getRegisterTile(const Size &columns, int64_t lanes,
                             const Target &target, int64_t temporaries = 0);

/// The registers that the product's instruction takes for itself.
int64_t countTemporaries(const Contraction &product, const Target &target);

/// The columns in one panel of the product's `rhs`, or 0 if it has no panels.
int64_t findPanelWidth(const Contraction &product);

/// How far `rhs` moves from one term of `sum` to the next, or 0 if that varies.
int64_t findPanelStep(const Contraction &product, ReduceOp sum);

/// The vectors of a tile with so few rows that it needs more sums to hide the
/// latency of adding to them. Only an operand that is not in panels has more
/// columns side by side.
int64_t countVectorsForFewRows(const Contraction &product, RegisterTile tile,
                               int64_t lanes);

} // namespace ingle::te

#endif // INGLE_LIB_BACKEND_CPU_REGISTERTILE_H

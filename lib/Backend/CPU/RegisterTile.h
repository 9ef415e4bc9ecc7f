//===- RegisterTile.h - The sums that stay in registers ---------*- C++ -*-===//

#ifndef INGLE_LIB_BACKEND_CPU_REGISTERTILE_H
#define INGLE_LIB_BACKEND_CPU_REGISTERTILE_H

#include "ingle/Backend/Target.h"
#include "ingle/Dialect/TE/Analysis/Size.h"

namespace ingle::te {

/// The accumulators that a contraction keeps in registers.
struct RegisterTile {
  int64_t rows;
  int64_t vectors;
};

/// The width depends on the columns alone, so that a weight's layout serves any
/// number of rows.
RegisterTile getRegisterTile(const Size &columns, int64_t lanes,
                             const Target &target);

} // namespace ingle::te

#endif // INGLE_LIB_BACKEND_CPU_REGISTERTILE_H

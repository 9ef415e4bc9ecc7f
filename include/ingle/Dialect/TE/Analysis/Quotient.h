//===- Quotient.h - Symbols that are quotients of sizes ---------*- C++ -*-===//

#ifndef INGLE_DIALECT_TE_ANALYSIS_QUOTIENT_H
#define INGLE_DIALECT_TE_ANALYSIS_QUOTIENT_H

#include "ingle/Dialect/TE/Analysis/Size.h"

namespace ingle::te {

/// What a te.size divides, and by what.
struct Quotient {
  static std::optional<Quotient> of(mlir::Value value);

  Size dividend;
  int64_t divisor;
};

/// Like `Size::substitute`, but replaces the symbols that a quotient divides,
/// and then divides anew. So `(h + 1) / 2` and `(h + 3) / 4` stay related. This
/// may add te.size ops, as `Size::floorDiv` does.
Size substituteInQuotients(const Size &size, mlir::OpBuilder &builder,
                           llvm::function_ref<Size(const Symbol &)> replace);

} // namespace ingle::te

#endif // INGLE_DIALECT_TE_ANALYSIS_QUOTIENT_H

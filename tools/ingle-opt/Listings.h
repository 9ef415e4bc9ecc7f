//===- Listings.h - The compiler's tables, as JSON --------------*- C++ -*-===//
//
// The reference and the tests ask for these, and keep no copy of their own.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_TOOLS_INGLE_OPT_LISTINGS_H
#define INGLE_TOOLS_INGLE_OPT_LISTINGS_H

#include "mlir/IR/DialectRegistry.h"
#include "llvm/Support/JSON.h"

namespace ingle {

/// An object for each attribute that a dialect verifies by rule, with its
/// "name", "places", "values" and "meaning".
llvm::json::Value listAttributes(const mlir::DialectRegistry &registry);

/// An object for each op that has a lowering, with the keys "op", "family" and
/// "op_on_numbers".
llvm::json::Value listLowerings();

} // namespace ingle

#endif // INGLE_TOOLS_INGLE_OPT_LISTINGS_H

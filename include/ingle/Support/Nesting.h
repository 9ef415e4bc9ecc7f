//===- Nesting.h - How deep IR may nest -------------------------*- C++ -*-===//
//
// Most passes recurse, as do MLIR's walks and its printer. Text has a limit on
// its brackets, but bytecode, aliases and inlining all nest without any.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_SUPPORT_NESTING_H
#define INGLE_SUPPORT_NESTING_H

#include "mlir/IR/Operation.h"

namespace ingle {

/// How deep regions may nest, and so may types, attributes and locations.
inline constexpr unsigned kMaxNestingDepth = 512;
/// How deep calls may nest.
inline constexpr unsigned kMaxCallDepth = 500;

/// Reports IR that nests too deep, or has a type or an attribute that
/// would be huge if its aliases were written out. It needs little stack,
/// whatever the IR, and that need not have been verified.
mlir::LogicalResult verifyNesting(mlir::Operation *root);

} // namespace ingle

#endif // INGLE_SUPPORT_NESTING_H

//===- ExternalSymbols.h - The names of users' C functions ------*- C++ -*-===//

#ifndef INGLE_SUPPORT_EXTERNALSYMBOLS_H
#define INGLE_SUPPORT_EXTERNALSYMBOLS_H

#include "mlir/IR/Operation.h"

namespace ingle {

/// Reports a symbol that is no C identifier, or that a library may need for
/// itself: one of Ingle's, of the compiler's, or of libc or libm.
mlir::LogicalResult verifyExternalSymbol(mlir::Operation *op,
                                         llvm::StringRef symbol);

} // namespace ingle

#endif // INGLE_SUPPORT_EXTERNALSYMBOLS_H

//===- Symbols.h - The names of a library's functions -----------*- C++ -*-===//

#ifndef INGLE_DIALECT_INGLE_IR_SYMBOLS_H
#define INGLE_DIALECT_INGLE_IR_SYMBOLS_H

#include "mlir/IR/Operation.h"

#include <string>

namespace ingle {

/// After the name of a gpu.module, it names the global that holds its PTX.
inline constexpr llvm::StringLiteral kPTXSuffix = ".ptx";

/// Turns any bytes into a short name of ASCII letters, digits, '_' and '.'.
/// Different names may give the same result, and "" gives "".
std::string sanitizeSymbol(llvm::StringRef name);

/// Reports the name of a user's C function if it is no C identifier, or one
/// that a library may need for itself: Ingle's, the compiler's, libc's or
/// libm's.
mlir::LogicalResult verifyExternalSymbol(mlir::Operation *op,
                                         llvm::StringRef symbol);

} // namespace ingle

#endif // INGLE_DIALECT_INGLE_IR_SYMBOLS_H

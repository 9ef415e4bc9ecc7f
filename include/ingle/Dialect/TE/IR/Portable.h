//===- Portable.h - Ops that any CPU must be able to run --------*- C++ -*-===//

#ifndef INGLE_DIALECT_TE_IR_PORTABLE_H
#define INGLE_DIALECT_TE_IR_PORTABLE_H

#include "llvm/ADT/StringRef.h"

namespace ingle::te {

/// The table in TEDialect.cpp says what it means, and where it may stand.
inline constexpr llvm::StringLiteral kPortableAttr = "te.portable";

} // namespace ingle::te

#endif // INGLE_DIALECT_TE_IR_PORTABLE_H

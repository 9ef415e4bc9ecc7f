//===- TEDialect.h - Tensor expressions -------------------------*- C++ -*-===//

#ifndef INGLE_DIALECT_TE_IR_TEDIALECT_H
#define INGLE_DIALECT_TE_IR_TEDIALECT_H

#include "mlir/IR/Dialect.h"

#include "ingle/Dialect/TE/IR/TEDialect.h.inc"

namespace ingle::te {

/// The table in TEDialect.cpp says what each means, and where it may stand.
inline constexpr llvm::StringLiteral kKeepsShapesAttr = "te.keeps_shapes";
inline constexpr llvm::StringLiteral kOriginAttr = "te.origin";
inline constexpr llvm::StringLiteral kPackedAttr = "te.packed";
inline constexpr llvm::StringLiteral kPortableAttr = "te.portable";
inline constexpr llvm::StringLiteral kScheduleAttr = "te.schedule";
inline constexpr llvm::StringLiteral kStoredAttr = "te.stored";
inline constexpr llvm::StringLiteral kUnorderedAttr = "te.unordered";

} // namespace ingle::te

#endif // INGLE_DIALECT_TE_IR_TEDIALECT_H

//===- Lookup.h - Bytes from a table of 16 ----------------------*- C++ -*-===//

#ifndef INGLE_LIB_BACKEND_COMMON_LOOKUP_H
#define INGLE_LIB_BACKEND_COMMON_LOOKUP_H

#include "ingle/Backend/Target.h"

#include "mlir/IR/Builders.h"

namespace ingle::te {

/// Emits a `te.lookup` of `codes`, which is a word or a vector of words. With
/// no target, it is plain arithmetic.
mlir::Value emitLookup(mlir::ImplicitLocOpBuilder &builder, mlir::Value codes,
                       llvm::ArrayRef<int8_t> table,
                       const std::optional<Target> &target);

} // namespace ingle::te

#endif // INGLE_LIB_BACKEND_COMMON_LOOKUP_H

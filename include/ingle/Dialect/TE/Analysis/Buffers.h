//===- Buffers.h - Where a buffer lies, and what writes it ------*- C++ -*-===//

#ifndef INGLE_DIALECT_TE_ANALYSIS_BUFFERS_H
#define INGLE_DIALECT_TE_ANALYSIS_BUFFERS_H

#include "mlir/IR/SymbolTable.h"
#include "mlir/IR/Value.h"

namespace ingle::te {

/// Whether a buffer lies in the host's memory even if its function's other
/// buffers lie on a device: it is on the stack, a global, or a host buffer.
bool liesOnHost(mlir::Value buffer);

enum class Written : uint8_t { Never, Perhaps, ByKnownOp };

/// Looks at each use of a buffer, of its views, and of it in callees.
Written findWrites(mlir::Value buffer, const mlir::SymbolTable &symbols);

} // namespace ingle::te

#endif // INGLE_DIALECT_TE_ANALYSIS_BUFFERS_H

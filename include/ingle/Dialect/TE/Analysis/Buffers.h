//===- Buffers.h - Where a buffer lies --------------------------*- C++ -*-===//

#ifndef INGLE_DIALECT_TE_ANALYSIS_BUFFERS_H
#define INGLE_DIALECT_TE_ANALYSIS_BUFFERS_H

#include "mlir/IR/Value.h"

namespace ingle::te {

/// Whether a buffer lies in the host's memory even if its function's other
/// buffers lie on a device: it is on the stack, a global, or a host buffer.
bool liesOnHost(mlir::Value buffer);

} // namespace ingle::te

#endif // INGLE_DIALECT_TE_ANALYSIS_BUFFERS_H

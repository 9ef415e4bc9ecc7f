//===- ExternalCalls.h - Calls of users' C functions ------------*- C++ -*-===//

#ifndef INGLE_LIB_PROGRAM_EXTERNALCALLS_H
#define INGLE_LIB_PROGRAM_EXTERNALCALLS_H

#include "ABIBuilder.h"

namespace ingle {

/// Replaces each te.invoke by a call, and declares the functions. It comes
/// after the entry points, whose old names are free by then.
mlir::LogicalResult lowerExternalCalls(ABIBuilder &builder,
                                       mlir::ModuleOp module);

} // namespace ingle

#endif // INGLE_LIB_PROGRAM_EXTERNALCALLS_H

//===- Diagnostics.h - Messages about the user's model ----------*- C++ -*-===//

#ifndef INGLE_DIALECT_INGLE_IR_DIAGNOSTICS_H
#define INGLE_DIALECT_INGLE_IR_DIAGNOSTICS_H

#include "mlir/IR/Diagnostics.h"

namespace ingle {

/// Starts an error about the user's model, with a note that names the module.
/// Unlike Operation::emitError, it shows no IR.
mlir::InFlightDiagnostic emitModelError(mlir::Location loc);

/// The same for a remark.
mlir::InFlightDiagnostic emitModelRemark(mlir::Location loc);

} // namespace ingle

#endif // INGLE_DIALECT_INGLE_IR_DIAGNOSTICS_H

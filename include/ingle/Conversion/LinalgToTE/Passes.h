//===- Passes.h - From linalg to tensor expressions -------------*- C++ -*-===//

#ifndef INGLE_CONVERSION_LINALGTOTE_PASSES_H
#define INGLE_CONVERSION_LINALGTOTE_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace ingle {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "ingle/Conversion/LinalgToTE/Passes.h.inc"

/// Adds the dialects that such IR is written in.
void registerLinalgDialects(mlir::DialectRegistry &registry);

} // namespace ingle

#endif // INGLE_CONVERSION_LINALGTOTE_PASSES_H

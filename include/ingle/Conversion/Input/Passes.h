//===- Passes.h - Programs as upstream writes them --------------*- C++ -*-===//

#ifndef INGLE_CONVERSION_INPUT_PASSES_H
#define INGLE_CONVERSION_INPUT_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace ingle {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "ingle/Conversion/Input/Passes.h.inc"

/// Adds `tosa` and `ml_program`.
void registerInputDialects(mlir::DialectRegistry &registry);

} // namespace ingle

#endif // INGLE_CONVERSION_INPUT_PASSES_H

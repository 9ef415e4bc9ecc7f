//===- Passes.h - From tensor expressions to linalg -------------*- C++ -*-===//

#ifndef INGLE_CONVERSION_TETOLINALG_PASSES_H
#define INGLE_CONVERSION_TETOLINALG_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace ingle {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "ingle/Conversion/TEToLinalg/Passes.h.inc"

} // namespace ingle

#endif // INGLE_CONVERSION_TETOLINALG_PASSES_H

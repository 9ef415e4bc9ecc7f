//===- Passes.h - From tensor expressions to loops --------------*- C++ -*-===//

#ifndef INGLE_CONVERSION_TETOLOOPS_PASSES_H
#define INGLE_CONVERSION_TETOLOOPS_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace ingle {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "ingle/Conversion/TEToLoops/Passes.h.inc"

} // namespace ingle

#endif // INGLE_CONVERSION_TETOLOOPS_PASSES_H

//===- Passes.h - Faster tensor expressions for a target --------*- C++ -*-===//

#ifndef INGLE_OPTIMIZE_PASSES_H
#define INGLE_OPTIMIZE_PASSES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace ingle::te {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "ingle/Optimize/Passes.h.inc"

} // namespace ingle::te

#endif // INGLE_OPTIMIZE_PASSES_H

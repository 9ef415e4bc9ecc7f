//===- Passes.h - Passes that make functions lazy ---------------*- C++ -*-===//

#ifndef INGLE_DIALECT_LAZY_TRANSFORMS_PASSES_H
#define INGLE_DIALECT_LAZY_TRANSFORMS_PASSES_H

#include "mlir/Pass/Pass.h"

namespace ingle::lazy {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "ingle/Dialect/Lazy/Transforms/Passes.h.inc"

} // namespace ingle::lazy

#endif // INGLE_DIALECT_LAZY_TRANSFORMS_PASSES_H

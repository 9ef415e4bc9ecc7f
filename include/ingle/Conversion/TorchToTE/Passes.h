//===- Passes.h - From ATen ops to tensor expressions -----------*- C++ -*-===//

#ifndef INGLE_CONVERSION_TORCHTOTE_PASSES_H
#define INGLE_CONVERSION_TORCHTOTE_PASSES_H

#include "mlir/Pass/Pass.h"

namespace ingle {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "ingle/Conversion/TorchToTE/Passes.h.inc"

} // namespace ingle

#endif // INGLE_CONVERSION_TORCHTOTE_PASSES_H

//===- Passes.h - From tm_tensor to tensor expressions ----------*- C++ -*-===//

#ifndef INGLE_CONVERSION_TMTENSORTOTE_PASSES_H
#define INGLE_CONVERSION_TMTENSORTOTE_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace ingle {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "ingle/Conversion/TMTensorToTE/Passes.h.inc"

} // namespace ingle

#endif // INGLE_CONVERSION_TMTENSORTOTE_PASSES_H

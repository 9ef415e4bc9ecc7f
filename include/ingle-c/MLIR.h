//===- MLIR.h - Ingle's dialects and passes, from C ---------------*- C -*-===//
//
// For frontends that use MLIR's C API. Link with -lingle-mlir, and with the
// shared MLIR that Ingle was built against.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_C_MLIR_H
#define INGLE_C_MLIR_H

#include <mlir-c/IR.h>

#ifdef __cplusplus
extern "C" {
#endif

MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(Ingle, ingle);
MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(Lazy, lazy);
MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(TE, te);
MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(Torch, torch);

/// Adds those, and all of upstream's that the pipelines read or need.
MLIR_CAPI_EXPORTED void ingleRegisterDialects(MlirDialectRegistry registry);

/// Makes the passes and pipelines known to mlirParsePassPipeline. It may be
/// called more than once.
MLIR_CAPI_EXPORTED void ingleRegisterPasses(void);

#ifdef __cplusplus
} // extern "C"
#endif

#endif // INGLE_C_MLIR_H

//===- ExternalModules.h - The user's code in a library ---------*- C++ -*-===//

#ifndef INGLE_LIB_DRIVER_EXTERNALMODULES_H
#define INGLE_LIB_DRIVER_EXTERNALMODULES_H

#include "ingle/Backend/Target.h"

#include "mlir/IR/BuiltinOps.h"

namespace ingle {

/// Gives an object or an archive for each file in `ingle.external_modules`, by
/// compiling those in C into `scratch`. A relative path starts from the folder
/// of `input`, the file that the module came from.
mlir::FailureOr<llvm::SmallVector<std::string>>
buildExternalModules(mlir::ModuleOp module, llvm::StringRef input,
                     const Target &target, llvm::StringRef scratch);

} // namespace ingle

#endif // INGLE_LIB_DRIVER_EXTERNALMODULES_H

//===- SharedLibrary.h - From the LLVM dialect to a .so ---------*- C++ -*-===//

#ifndef INGLE_LIB_TARGET_DRIVER_SHAREDLIBRARY_H
#define INGLE_LIB_TARGET_DRIVER_SHAREDLIBRARY_H

#include "ingle/Support/TargetDescription.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Support/Timing.h"

namespace ingle {

/// Writes a library for `target` at `path`, and scratch files beside it. With
/// `onlyEntryPoint`, the library is for `target` whatever its functions say,
/// and its other entry points must not be called.
mlir::LogicalResult
writeSharedLibrary(mlir::ModuleOp module, const TargetDescription &target,
                   llvm::StringRef path, mlir::TimingScope &timing,
                   std::optional<unsigned> onlyEntryPoint = std::nullopt);

} // namespace ingle

#endif // INGLE_LIB_TARGET_DRIVER_SHAREDLIBRARY_H

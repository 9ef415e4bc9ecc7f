//===- SharedLibrary.h - From the LLVM dialect to a .so ---------*- C++ -*-===//

#ifndef INGLE_LIB_DRIVER_SHAREDLIBRARY_H
#define INGLE_LIB_DRIVER_SHAREDLIBRARY_H

#include "MachineCode.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Support/Timing.h"

namespace ingle {

/// One function of a library, to be built for another target than its own.
struct Excerpt {
  unsigned entryPoint;
  /// Of that function alone.
  std::string description;
};

/// Writes a library for `target` at `path`, and the objects that it returns
/// beside it. `externals` are the user's objects and archives.
mlir::FailureOr<Objects>
writeSharedLibrary(mlir::ModuleOp module, const Target &target,
                   llvm::ArrayRef<std::string> externals, llvm::StringRef path,
                   mlir::TimingScope &timing,
                   const std::optional<Excerpt> &excerpt = std::nullopt);

} // namespace ingle

#endif // INGLE_LIB_DRIVER_SHAREDLIBRARY_H

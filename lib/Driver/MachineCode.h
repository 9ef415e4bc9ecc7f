//===- MachineCode.h - From LLVM IR to object files -------------*- C++ -*-===//

#ifndef INGLE_LIB_DRIVER_MACHINECODE_H
#define INGLE_LIB_DRIVER_MACHINECODE_H

#include "ingle/Backend/Target.h"

#include "mlir/IR/MLIRContext.h"
#include "mlir/Support/Timing.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/Error.h"

namespace ingle {

/// The paths of a library's object files.
struct Objects {
  llvm::SmallVector<std::string> parts;
  /// To be linked only if a part calls one.
  std::string builtins;
  /// The user's objects and archives.
  llvm::SmallVector<std::string> externals = {};
};

/// Optimizes `code`, and compiles it in parts on the threads of `context`. The
/// files' names start with `prefix`.
llvm::Expected<Objects> writeObjects(mlir::MLIRContext *context,
                                     llvm::Module &code, const Target &target,
                                     llvm::StringRef prefix,
                                     mlir::TimingScope &timing);

/// Compiles a small module as it is, after `writeObjects` has run.
llvm::Error writeObject(llvm::Module &module, const Target &target,
                        llvm::StringRef path);

} // namespace ingle

#endif // INGLE_LIB_DRIVER_MACHINECODE_H

//===- Linker.h - From object files to a shared library ---------*- C++ -*-===//

#ifndef INGLE_LIB_TARGET_DRIVER_LINKER_H
#define INGLE_LIB_TARGET_DRIVER_LINKER_H

#include "MachineCode.h"

namespace ingle {

/// Writes a library at `path` that needs only libc and libm, and scratch files
/// beside it. Another architecture than the host's needs nothing installed.
llvm::Error linkObjects(const Objects &objects, const TargetDescription &target,
                        const std::string &path);

} // namespace ingle

#endif // INGLE_LIB_TARGET_DRIVER_LINKER_H

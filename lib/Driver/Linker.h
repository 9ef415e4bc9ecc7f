//===- Linker.h - From object files to a library ----------------*- C++ -*-===//

#ifndef INGLE_LIB_DRIVER_LINKER_H
#define INGLE_LIB_DRIVER_LINKER_H

#include "MachineCode.h"

namespace ingle {

/// Writes a library at `path` that needs only libc and libm, and scratch files
/// beside it. Another architecture than the host's needs nothing installed.
llvm::Error linkObjects(const Objects &objects, const Target &target,
                        const std::string &path);

/// The one symbol of a static library, and the values of its abi::Linked.
struct LinkedModel {
  std::string symbol;
  uint64_t signature;
  std::string digest;
};

/// Writes a static library at `path`, and scratch files beside it. Its other
/// symbols are local, so that a program can have several.
llvm::Error archiveObjects(const Objects &objects, const LinkedModel &model,
                           const Target &target, const std::string &path);

} // namespace ingle

#endif // INGLE_LIB_DRIVER_LINKER_H

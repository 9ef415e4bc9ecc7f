//===- Source.h - Reading a file of IR --------------------------*- C++ -*-===//

#ifndef INGLE_SUPPORT_SOURCE_H
#define INGLE_SUPPORT_SOURCE_H

#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace ingle {

/// Reads text or bytecode for MLIR's parser, from standard input for "-".
/// Refuses text that nests too deeply to be parsed.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
readSource(llvm::StringRef path);

} // namespace ingle

#endif // INGLE_SUPPORT_SOURCE_H

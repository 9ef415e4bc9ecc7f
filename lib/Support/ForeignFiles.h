//===- ForeignFiles.h - Files that are mistaken for IR ----------*- C++ -*-===//

#ifndef INGLE_LIB_SUPPORT_FOREIGNFILES_H
#define INGLE_LIB_SUPPORT_FOREIGNFILES_H

#include "llvm/Support/MemoryBufferRef.h"

#include <string>

namespace ingle {

/// What the file is and what to do with it, if it is a model in a format other
/// than MLIR's. Otherwise "".
llvm::StringRef describeForeignFile(llvm::StringRef content);

/// The same for bytecode that this MLIR need not be able to read.
std::string describeForeignBytecode(llvm::MemoryBufferRef source);

} // namespace ingle

#endif // INGLE_LIB_SUPPORT_FOREIGNFILES_H

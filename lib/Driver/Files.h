//===- Files.h - Writing into the scratch folder ----------------*- C++ -*-===//

#ifndef INGLE_LIB_DRIVER_FILES_H
#define INGLE_LIB_DRIVER_FILES_H

#include "llvm/Support/Error.h"
#include "llvm/Support/raw_ostream.h"

namespace ingle {

/// llvm::writeToOutput would end the process on a full disk.
inline llvm::Error writeFile(llvm::StringRef path, llvm::StringRef bytes) {
  std::error_code error;
  llvm::raw_fd_ostream file(path, error);
  if (!error) {
    file << bytes;
    file.close();
    error = file.error();
    file.clear_error();
  }
  return llvm::errorCodeToError(error);
}

} // namespace ingle

#endif // INGLE_LIB_DRIVER_FILES_H

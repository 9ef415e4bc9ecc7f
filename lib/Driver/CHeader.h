//===- CHeader.h - The typed C interface of a model -------------*- C++ -*-===//

#ifndef INGLE_LIB_DRIVER_CHEADER_H
#define INGLE_LIB_DRIVER_CHEADER_H

#include "ingle/Dialect/Ingle/IR/FunctionInfo.h"

namespace ingle {

inline constexpr size_t kMaxModelName = 64;

/// Whether the name can start a C identifier, and be part of a file's name.
bool isModelName(llvm::StringRef name);

struct CHeader {
  std::string text;
  /// What the static library must define.
  std::string symbol;
  /// Stands for the methods' names and types.
  uint64_t signature;
};

CHeader makeCHeader(llvm::StringRef name,
                    llvm::ArrayRef<FunctionInfo> functions);

} // namespace ingle

#endif // INGLE_LIB_DRIVER_CHEADER_H

//===- Workarounds.h - Advice for what cannot be compiled -------*- C++ -*-===//

#ifndef INGLE_CONVERSION_TORCHTOTE_WORKAROUNDS_H
#define INGLE_CONVERSION_TORCHTOTE_WORKAROUNDS_H

#include "llvm/ADT/StringRef.h"

namespace ingle::lowering {

inline constexpr llvm::StringLiteral kUseSupportedDType =
    "use a float type of 16 bits or more, bool, uint8 or a signed integer "
    "type; .float() "
    "converts a module or a tensor";

inline constexpr llvm::StringLiteral kUseFixedSize =
    "give the tensor a fixed size there, by padding it or writing to its parts";

struct Advice {
  llvm::StringRef cause, workaround;
};

/// Why the op of this name has no lowering, and what a user can do about it.
/// `isOperator` says that it is an op of PyTorch's registry with no record.
Advice adviseOnUnsupportedOp(llvm::StringRef name, bool isOperator);

} // namespace ingle::lowering

#endif // INGLE_CONVERSION_TORCHTOTE_WORKAROUNDS_H

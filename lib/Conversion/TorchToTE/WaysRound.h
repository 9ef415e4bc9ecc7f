//===- WaysRound.h - Advice for what cannot be compiled ---------*- C++ -*-===//

#ifndef INGLE_CONVERSION_TORCHTOTE_WAYSROUND_H
#define INGLE_CONVERSION_TORCHTOTE_WAYSROUND_H

#include "llvm/ADT/StringRef.h"

namespace ingle::lowering {

inline constexpr llvm::StringLiteral kUseSupportedDType =
    "use float32, float64, bool, uint8 or a signed integer type; .float() "
    "converts a module or a tensor";

struct Advice {
  llvm::StringRef cause, wayRound;
};

/// Why the op of this name has no lowering, and what a user can do about it.
Advice adviseOnUnsupportedOp(llvm::StringRef name);

} // namespace ingle::lowering

#endif // INGLE_CONVERSION_TORCHTOTE_WAYSROUND_H

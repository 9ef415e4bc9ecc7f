//===- TorchAttributes.h - What torch passes note on ops --------*- C++ -*-===//

#ifndef INGLE_DIALECT_TORCH_IR_TORCHATTRIBUTES_H
#define INGLE_DIALECT_TORCH_IR_TORCHATTRIBUTES_H

#include "llvm/ADT/StringRef.h"

namespace ingle::torch {

/// On an `aten.copy`: the name of the in-place op whose result it stores. Such
/// an op casts less freely than a copy does.
inline constexpr llvm::StringLiteral kInPlaceAttr = "torch.in_place";

/// On a `torch.operator` that was written in the syntax of PyTorch's registry:
/// a bool, which says whether its operands were in parentheses.
inline constexpr llvm::StringLiteral kSchemaSyntaxAttr = "torch.schema_syntax";

} // namespace ingle::torch

#endif // INGLE_DIALECT_TORCH_IR_TORCHATTRIBUTES_H

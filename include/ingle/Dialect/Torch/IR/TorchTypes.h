//===- TorchTypes.h - Types of the torch dialect ----------------*- C++ -*-===//

#ifndef INGLE_DIALECT_TORCH_IR_TORCHTYPES_H
#define INGLE_DIALECT_TORCH_IR_TORCHTYPES_H

#include "ingle/Dialect/Torch/IR/TorchDialect.h"
#include "mlir/IR/BuiltinTypes.h"

namespace ingle::torch {

/// A `!torch.tensor` or a `!torch.vtensor`.
class BaseTensorType : public mlir::Type {
public:
  using Type::Type;
  static bool classof(mlir::Type type);

  /// Whether the rank is known. If not, there are no sizes.
  bool hasSizes() const;
  /// An unknown size is ShapedType::kDynamic.
  llvm::ArrayRef<int64_t> getSizes() const;
  /// Null if unknown.
  mlir::Type getDtype() const;
  /// Null unless the tensor is sparse.
  mlir::Attribute getEncoding() const;

  /// The `!torch.vtensor`, or the `!torch.tensor`, that knows as much as this.
  BaseTensorType withValueSemantics() const;
  BaseTensorType withoutValueSemantics() const;

  /// Whether one tensor could have the sizes and dtype of both types.
  bool agreesWith(BaseTensorType other) const;
};

} // namespace ingle::torch

#define GET_TYPEDEF_CLASSES
#include "ingle/Dialect/Torch/IR/TorchTypes.h.inc"

namespace ingle::torch {

/// Whether a value of type `sub` may stand where `super` is declared.
bool isSubtype(mlir::Type sub, mlir::Type super);

/// The type of a literal with these elements, or null if PyTorch has no such
/// dtype. Signless integers count as signed.
ValueTensorType getLiteralType(mlir::ShapedType elements);

} // namespace ingle::torch

#endif // INGLE_DIALECT_TORCH_IR_TORCHTYPES_H

//===- Aliases.h - Which objects may be one, and who changes them -*- C++ -*-=//

#ifndef INGLE_LIB_DIALECT_TORCH_TRANSFORMS_ALIASES_H
#define INGLE_LIB_DIALECT_TORCH_TRANSFORMS_ALIASES_H

#include "ingle/Dialect/Torch/IR/TorchOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/EquivalenceClasses.h"

namespace ingle::torch {

/// Whether a value of this type is, or holds, a `!torch.tensor`.
bool holdsMutableTensor(mlir::Type type);

/// Sorts the mutable values and the slots of a module into groups, so that two
/// of different groups never share memory, whatever the order of ops and calls.
class Aliases {
public:
  /// Stands for a group. Every immutable value is in one of its own.
  using Group = const void *;

  explicit Aliases(mlir::ModuleOp module);

  Group getGroup(mlir::Value value) const;
  Group getGroup(GlobalSlotOp slot) const;

  /// Whether an op, or code that is not in sight, may change a member. To
  /// assign to a slot changes no object.
  bool mayChange(Group group) const { return changed.contains(group); }

  /// The ops that may change an object, each with that object's group.
  llvm::ArrayRef<std::pair<mlir::Operation *, Group>> getWriters() const {
    return writers;
  }

private:
  /// A value, or a slot's symbol. Null for an immutable value.
  using Node = const void *;

  void visit(mlir::Operation *op);
  void visitFunction(mlir::func::FuncOp function);
  void visitUnknown(mlir::Operation *op);
  Node join(Node first, Node second);
  Node joinAll(Node first, mlir::ValueRange values);
  void joinPairs(mlir::ValueRange first, mlir::ValueRange second);
  Group find(Node node) const;

  llvm::DenseSet<mlir::StringAttr> referencedSymbols;
  llvm::EquivalenceClasses<Node> groups;
  llvm::SmallVector<Node> escaped;
  llvm::SmallVector<std::pair<mlir::Operation *, Group>> writers;
  llvm::DenseSet<Group> changed;
};

} // namespace ingle::torch

#endif // INGLE_LIB_DIALECT_TORCH_TRANSFORMS_ALIASES_H

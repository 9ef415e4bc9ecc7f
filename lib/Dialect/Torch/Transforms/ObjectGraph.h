//===- ObjectGraph.h - An index of classes and instances --------*- C++ -*-===//

#ifndef INGLE_LIB_DIALECT_TORCH_TRANSFORMS_OBJECTGRAPH_H
#define INGLE_LIB_DIALECT_TORCH_TRANSFORMS_OBJECTGRAPH_H

#include "ingle/Dialect/Torch/IR/TorchOps.h"

#include <deque>

namespace ingle::torch {

struct Instance;

struct Class {
  llvm::SmallVector<AttrOp> attrs;
  /// The place of each attribute in `attrs`, by name.
  llvm::DenseMap<mlir::StringAttr, unsigned> attrIndices;
  /// The methods, by the name of their function.
  llvm::DenseMap<mlir::StringAttr, llvm::SmallVector<MethodOp, 1>> methods;
  llvm::SmallVector<Instance *, 1> instances;
};

struct Slot {
  AttrOp attr;
  SlotOp op;
  /// The submodule in the slot, if it holds one.
  Instance *child = nullptr;
  std::string path;
};

struct Instance {
  NnModuleOp op;
  Class *type = nullptr;
  /// One for each of the class's attributes.
  llvm::SmallVector<Slot, 0> slots;
  /// The first path that leads here, and a dot. Empty for the root.
  std::string prefix;
};

/// The instances of a module, checked to hang from one root without a cycle.
class ObjectGraph {
public:
  mlir::LogicalResult read(mlir::ModuleOp module);

  Instance &getRoot() { return *root; }
  /// Null if no such class is declared.
  Class *getClass(NnModuleType type);
  /// The slots that hold no submodule, depth first from the root.
  llvm::ArrayRef<Slot *> getDataSlots() const { return dataSlots; }

private:
  mlir::LogicalResult readInstances(mlir::ModuleOp module);
  mlir::LogicalResult findRoot(mlir::ModuleOp module);
  mlir::LogicalResult visit(Instance &instance, unsigned depth);

  enum class Visit { Started, Finished };

  llvm::StringMap<Class> classes;
  std::deque<Instance> instances;
  Instance *root = nullptr;
  llvm::SmallVector<Slot *> dataSlots;
  llvm::DenseMap<Instance *, Visit> visits;
};

} // namespace ingle::torch

#endif // INGLE_LIB_DIALECT_TORCH_TRANSFORMS_OBJECTGRAPH_H

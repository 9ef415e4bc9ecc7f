//===- Interpreter.h - Runs code on objects, and writes it anew -*- C++ -*-===//

#ifndef INGLE_LIB_DIALECT_TORCH_TRANSFORMS_INTERPRETER_H
#define INGLE_LIB_DIALECT_TORCH_TRANSFORMS_INTERPRETER_H

#include "Heap.h"

namespace ingle::torch {

/// Follows old code op by op, and appends to a new block the ops that compute
/// the same without slots or mutable tensors. The old code stays as it is.
class Interpreter {
public:
  Interpreter(Heap &heap, mlir::Block &entry) : heap(heap), entry(entry) {}

  void bind(mlir::Value old, Object *object) { objects[old] = object; }
  void bindSlot(mlir::StringAttr symbol, Cell *cell) { slots[symbol] = cell; }
  Object *lookup(mlir::Value old) const;

  void run(mlir::Operation *op);
  /// Runs an op of one result on these objects, and gives the result.
  Object *run(mlir::Operation *op, llvm::ArrayRef<Object *> operands);
  /// Runs all but the terminator.
  void run(mlir::Block &block);

  /// The object for a new value that stands for one of type `oldType`.
  Object *wrap(mlir::Value value, mlir::Type oldType,
               llvm::ArrayRef<Cell *> sources = {});

private:
  /// What a branch or a loop changes.
  struct Flow;

  void runIf(PrimIfOp op);
  void runLoop(PrimLoopOp op);
  CellStates runRegion(mlir::Block &block, llvm::ArrayRef<Cell *> variables);
  void runSlotGet(GlobalSlotGetOp op);
  void runConstant(mlir::Operation *op);
  void runInPlace(mlir::Operation *op);
  void runContainerChange(mlir::Operation *op);
  void runOther(mlir::Operation *op);

  // Each of these returns whether it has dealt with the op.
  bool foldCondition(mlir::Operation *op);
  bool construct(mlir::Operation *op);
  bool takeParts(mlir::Operation *op);
  bool takePieces(mlir::Operation *op);
  bool changeList(mlir::Operation *op);

  mlir::Value read(mlir::Value old, mlir::Location loc);
  mlir::Operation *copy(mlir::Operation *op);
  Cells findSources(mlir::OpResult result);
  std::optional<llvm::SmallVector<Object *>> copyParts(mlir::Operation *op);
  std::optional<bool> getBool(mlir::Value old) const;
  std::optional<size_t> getIndex(mlir::Value old, size_t size) const;
  llvm::SmallVector<Object *> lookup(mlir::ValueRange old) const;

  Heap &heap;
  mlir::Block &entry;
  llvm::DenseMap<mlir::Value, Object *> objects;
  llvm::DenseMap<mlir::StringAttr, Cell *> slots;
  /// The one object for None, and for each string and device.
  llvm::DenseMap<std::pair<mlir::Type, mlir::Attribute>, Object *> constants;
  /// For a list that an op has cut a tensor into: the tensor, and how.
  llvm::DenseMap<mlir::Value, std::pair<Object *, View>> splits;
};

} // namespace ingle::torch

#endif // INGLE_LIB_DIALECT_TORCH_TRANSFORMS_INTERPRETER_H

//===- Utils.h - What the torch passes share --------------------*- C++ -*-===//

#ifndef INGLE_LIB_DIALECT_TORCH_TRANSFORMS_UTILS_H
#define INGLE_LIB_DIALECT_TORCH_TRANSFORMS_UTILS_H

#include "ingle/Dialect/Ingle/IR/Inlining.h"
#include "ingle/Dialect/Torch/IR/TorchOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringMap.h"

namespace ingle::torch {

/// How deep modules, containers and views may nest.
inline constexpr unsigned kMaxDepth = 500;

/// On an argument: the type that it really has.
inline constexpr llvm::StringLiteral kTypeBoundAttr = "torch.type_bound";

/// Hands out names that are all different and never empty.
class UniqueNames {
public:
  /// Gives `wanted` if it is free, or else that with a suffix.
  std::string take(llvm::StringRef wanted);

private:
  /// Each name that is taken, with the last suffix that was tried for it.
  llvm::StringMap<unsigned> taken = {{"", 0}};
};

/// Makes the op of that name, or a `torch.operator` if it has no record.
mlir::Value createTorchOp(mlir::OpBuilder &builder, mlir::Location loc,
                          llvm::StringRef name, mlir::ValueRange operands,
                          mlir::Type resultType);

std::optional<int64_t> getConstantInt(mlir::Value value);

/// Whether `type` is one of `Types`, or has one inside.
template <typename... Types>
bool holds(mlir::Type type) {
  mlir::WalkResult result = type.walk([](mlir::Type part) {
    return llvm::isa<Types...>(part) ? mlir::WalkResult::interrupt()
                                     : mlir::WalkResult::advance();
  });
  return result.wasInterrupted();
}

/// The names of the symbols that any op in `module` refers to.
llvm::DenseSet<mlir::StringAttr> getReferencedSymbols(mlir::ModuleOp module);

/// The terminator of the module's initializer, or null.
InitializeGlobalSlotsOp getSlotInitialization(mlir::ModuleOp module);

/// The slot's attribute path in PyTorch.
mlir::StringAttr getSlotPath(GlobalSlotOp slot);

/// Whether `op` changes no operand and hands none on but through its results.
bool onlyReads(mlir::Operation *op);

/// Gives `value` the type `type`. Null if the two types are unrelated.
mlir::Value castValue(mlir::OpBuilder &builder, mlir::Location loc,
                      mlir::Value value, mlir::Type type);

/// Sets the type of a function of one block to what it takes and returns.
void updateFunctionType(mlir::func::FuncOp function);

} // namespace ingle::torch

#endif // INGLE_LIB_DIALECT_TORCH_TRANSFORMS_UTILS_H

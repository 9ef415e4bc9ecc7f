//===- Weights.h - The weights of all methods, by name ----------*- C++ -*-===//

#ifndef INGLE_LIB_OPTIMIZE_WEIGHTS_H
#define INGLE_LIB_OPTIMIZE_WEIGHTS_H

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/MapVector.h"

namespace ingle::te {

/// The arguments that stand for each weight of static shape, one in each public
/// function that reads it. Weights are known by their name and type.
using WeightArguments =
    llvm::MapVector<std::pair<mlir::Attribute, mlir::Type>,
                    llvm::SmallVector<mlir::BlockArgument, 1>>;

/// Gives none for a module whose weights are prepared or fetched already.
WeightArguments findWeights(mlir::ModuleOp module);

/// Adds the results of `op` to `constants`, the values that no run-time input
/// affects, if it reads only those.
void noteIfConstant(mlir::Operation *op,
                    llvm::DenseSet<mlir::Value> &constants);

/// The weights, and the tensors that follow from them alone.
llvm::DenseSet<mlir::Value> findConstants(mlir::ModuleOp module,
                                          const WeightArguments &weights);

} // namespace ingle::te

#endif // INGLE_LIB_OPTIMIZE_WEIGHTS_H

//===- KeptLayers.h - The weights that keep all their bits ------*- C++ -*-===//

#ifndef INGLE_LIB_OPTIMIZE_KEPTLAYERS_H
#define INGLE_LIB_OPTIMIZE_KEPTLAYERS_H

#include "mlir/IR/BuiltinOps.h"

namespace ingle::te {

/// Whether the module's `ingle.full_precision` lists this weight.
bool keepsPrecision(mlir::BlockArgument weight);

/// Adds the names of some weights to that list.
void keepPrecision(mlir::ModuleOp module,
                   llvm::ArrayRef<mlir::Attribute> names);

} // namespace ingle::te

#endif // INGLE_LIB_OPTIMIZE_KEPTLAYERS_H

//===- WeightKey.h - The same constant in several methods -------*- C++ -*-===//

#ifndef INGLE_LIB_OPTIMIZE_WEIGHTKEY_H
#define INGLE_LIB_OPTIMIZE_WEIGHTKEY_H

#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/TE/Analysis/Accesses.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace ingle::te {

/// The name of the first weight that a constant is made from, which may be
/// null, and the constant's type. It is a hint: constants with one key are
/// likely to be equal, and are then stored once if they are packed alike.
using WeightKey = std::pair<mlir::Attribute, mlir::Type>;

inline WeightKey getWeightKey(mlir::Value constant) {
  mlir::Value source = constant;
  while (mlir::Operation *op = source.getDefiningOp()) {
    llvm::SmallVector<LoadOp> loads = getLoads(op);
    if (loads.empty())
      return {nullptr, constant.getType()};
    source = loads.front().getTensor();
  }
  auto weight = mlir::cast<mlir::BlockArgument>(source);
  auto method =
      mlir::cast<mlir::func::FuncOp>(weight.getOwner()->getParentOp());
  return {method.getArgAttr(weight.getArgNumber(), kNameAttr),
          constant.getType()};
}

} // namespace ingle::te

#endif // INGLE_LIB_OPTIMIZE_WEIGHTKEY_H

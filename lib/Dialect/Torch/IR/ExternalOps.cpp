//===- ExternalOps.cpp - Calls of users' C functions ----------------------===//

#include "ingle/Dialect/Ingle/IR/Symbols.h"
#include "ingle/Dialect/Torch/IR/TorchOps.h"

using namespace mlir;

LogicalResult ingle::torch::ExternalOp::verify() {
  if (getNumResults() == 0)
    return emitOpError("must have a result");
  size_t open = 0;
  for (Type result : getResultTypes()) {
    auto type = cast<BaseTensorType>(result);
    if (!type.hasSizes() || !type.getDtype())
      return emitOpError("results must have a known rank and dtype");
    open += llvm::count(type.getSizes(), ShapedType::kDynamic);
  }
  if (getSizes().size() != open)
    return emitOpError() << "has " << getSizes().size() << " sizes for " << open
                         << " dynamic axes";
  return verifyExternalSymbol(*this, getSymbol());
}

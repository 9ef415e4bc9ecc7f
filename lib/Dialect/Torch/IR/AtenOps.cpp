//===- AtenOps.cpp - Generated code of the supported ATen ops -------------===//

#include "ingle/Dialect/Torch/IR/AtenOps.h"

#define GET_OP_CLASSES
#include "ingle/Dialect/Torch/IR/AtenOps.cpp.inc"

void ingle::torch::TorchDialect::registerAtenOps() {
  addOperations<
#define GET_OP_LIST
#include "ingle/Dialect/Torch/IR/AtenOps.cpp.inc"
      >();
}

//===- Types.cpp - Types, and the ops that have them ----------------------===//

#include "ingle/Support/Types.h"

#include "mlir/IR/Dialect.h"

using namespace mlir;

Type ingle::withElement(Type type, Type element) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.clone(element) : element;
}

bool ingle::isDense(MemRefType type) {
  return type.getLayout().isIdentity() && !type.getMemorySpace();
}

bool ingle::isTorchType(Type type) {
  return type.getDialect().getNamespace() == "torch";
}

static bool hasTensorType(TypeRange types) {
  return llvm::any_of(types, llvm::IsaPred<TensorType>);
}

bool ingle::hasTensors(Operation *op) {
  return hasTensorType(op->getOperandTypes()) ||
         hasTensorType(op->getResultTypes());
}

bool ingle::worksOnTensors(Operation *op) {
  return hasTensors(op) || llvm::any_of(op->getRegions(), [](Region &region) {
           return hasTensorType(ValueRange(region.getArguments()));
         });
}

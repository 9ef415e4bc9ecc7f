//===- Attributes.cpp - The ingle.* attributes ----------------------------===//

#include "ingle/Dialect/Ingle/IR/Attributes.h"

using namespace mlir;

unsigned ingle::getNumInputs(FunctionOpInterface function, unsigned ifAbsent) {
  auto count = function->getAttrOfType<IntegerAttr>(kNumInputsAttr);
  return count ? count.getValue().getLimitedValue(function.getNumArguments())
               : ifAbsent;
}

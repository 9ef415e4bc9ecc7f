//===- TorchOps.cpp - Generated code of the structural ops ----------------===//

#include "ingle/Dialect/Torch/IR/TorchOps.h"

#include "ingle/Dialect/Torch/IR/TorchCOps.h"

using namespace mlir;

/// Unlike a plain `type` directive, this takes an empty list.
static ParseResult parseTypes(OpAsmParser &parser,
                              SmallVectorImpl<Type> &types) {
  Type first;
  OptionalParseResult result = parser.parseOptionalType(first);
  if (!result.has_value() || failed(*result))
    return failure(result.has_value());
  types.push_back(first);
  if (failed(parser.parseOptionalComma()))
    return success();
  return parser.parseTypeList(types);
}

static void printTypes(OpAsmPrinter &printer, Operation *, TypeRange types) {
  printer << types;
}

static ParseResult parseInlineMap(OpAsmParser &parser, AffineMapAttr &map) {
  return parser.parseAttribute(map);
}

/// Printing the attribute would give an alias, `#map`.
static void printInlineMap(OpAsmPrinter &printer, Operation *,
                           AffineMapAttr map) {
  printer << "affine_map<" << map.getValue() << ">";
}

#define GET_OP_CLASSES
#include "ingle/Dialect/Torch/IR/TorchOps.cpp.inc"

void ingle::torch::TorchDialect::registerStructuralOps() {
  addOperations<
#define GET_OP_LIST
#include "ingle/Dialect/Torch/IR/TorchOps.cpp.inc"
      >();
}

bool ingle::torch::isTorchOp(Operation *op) {
  return isa_and_present<TorchDialect>(op->getDialect());
}

StringRef ingle::torch::getTorchName(Operation *op) {
  auto unknown = dyn_cast<OperatorOp>(op);
  StringRef name = unknown ? unknown.getName() : op->getName().getStringRef();
  name.consume_front("torch.");
  return name;
}

#include "ingle/Dialect/Torch/IR/TorchCDialect.cpp.inc"

#define GET_OP_CLASSES
#include "ingle/Dialect/Torch/IR/TorchCOps.cpp.inc"

void ingle::torch_c::TorchCDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "ingle/Dialect/Torch/IR/TorchCOps.cpp.inc"
      >();
}

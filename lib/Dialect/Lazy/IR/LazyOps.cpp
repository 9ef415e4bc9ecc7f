//===- LazyOps.cpp - The lazy dialect, its types and its ops --------------===//

#include "ingle/Dialect/Lazy/IR/LazyOps.h"

#include "ingle/Dialect/Ingle/IR/IngleDialect.h"
#include "ingle/Support/AttributeRules.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace ingle::lazy;

#include "ingle/Dialect/Lazy/IR/LazyDialect.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "ingle/Dialect/Lazy/IR/LazyTypes.cpp.inc"

#define GET_OP_CLASSES
#include "ingle/Dialect/Lazy/IR/LazyOps.cpp.inc"

void LazyDialect::initialize() {
  addTypes<SinkType, SourceType>();
  addOperations<
#define GET_OP_LIST
#include "ingle/Dialect/Lazy/IR/LazyOps.cpp.inc"
      >();
  // It has no attributes, so each `lazy.*` is a mistake.
  addInterface<AttributeRules>(std::vector<AttributeRule>());
}

INGLE_VERIFY_ATTRIBUTES_BY_RULES(LazyDialect)

LogicalResult ReleaseOp::verify() {
  auto get = getValue().getDefiningOp<GetOp>();
  if (!get || (get.getSource() == getSource() && get.getIndex() == getIndex()))
    return success();
  InFlightDiagnostic diag =
      emitOpError("must name the source and the index that gave its value");
  diag.attachNote(get.getLoc()) << "the value was fetched here";
  return diag;
}

mlir::LogicalResult ingle::lazy::ReserveOp::verify() {
  if (getDynamicExtents().size() != getType().getNumDynamicDims())
    return emitOpError("must have an extent for each dynamic axis");
  return mlir::success();
}

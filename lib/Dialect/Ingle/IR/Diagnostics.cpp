//===- Diagnostics.cpp - Messages about the user's model ------------------===//

#include "ingle/Dialect/Ingle/IR/Diagnostics.h"

#include "ingle/Dialect/Ingle/IR/Locations.h"

using namespace mlir;

static InFlightDiagnostic withModulePath(InFlightDiagnostic diag,
                                         Location loc) {
  if (StringRef path = ingle::getModulePath(loc); !path.empty())
    diag.attachNote() << "in module '" << path << "'";
  return diag;
}

InFlightDiagnostic ingle::emitModelError(Location loc) {
  return withModulePath(emitError(loc), loc);
}

InFlightDiagnostic ingle::emitModelRemark(Location loc) {
  return withModulePath(emitRemark(loc), loc);
}

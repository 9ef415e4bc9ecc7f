//===- Locations.h - Where in a model an op came from -----------*- C++ -*-===//

#ifndef INGLE_DIALECT_INGLE_IR_LOCATIONS_H
#define INGLE_DIALECT_INGLE_IR_LOCATIONS_H

#include "mlir/IR/Location.h"

#include <string>

namespace ingle {

/// The path of the module that an op came from, or "" for the root. A frontend
/// gives it as a name around the source line: `loc("a.fc"("model.py":4:0))`.
llvm::StringRef getModulePath(mlir::Location loc);
/// For a fused location: the paths of all its parts, as in "a.fc + a.norm".
std::string joinModulePaths(mlir::Location loc);

/// Says where an op came from, for errors at run time: "module 'a.fc'
/// (model.py:4)". Empty if the location says neither.
std::string describePlace(mlir::Location loc);

} // namespace ingle

#endif // INGLE_DIALECT_INGLE_IR_LOCATIONS_H

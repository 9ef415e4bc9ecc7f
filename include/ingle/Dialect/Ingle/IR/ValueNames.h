//===- ValueNames.h - The names under which values print --------*- C++ -*-===//
//
// A value prints under the first name in its location. That is usually its
// layer's. A value name is one that is only for printing, and names no layer.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_DIALECT_INGLE_IR_VALUENAMES_H
#define INGLE_DIALECT_INGLE_IR_VALUENAMES_H

#include "mlir/Pass/PassManager.h"

namespace ingle {

mlir::Location addValueName(mlir::Location loc, llvm::StringRef name);
bool isValueName(mlir::NameLoc loc);

/// Whether `op` is a constant other than a tensor. Those print under names that
/// tell their values, such as %c0.
bool namesItself(mlir::Operation *op);

/// Makes values print under their locations' names, unless the command line
/// says otherwise. Call it before that is parsed.
void printNamesByDefault();

/// After each pass, takes the layers' names off the constants and loop indices
/// that it made, since a pass gives all that it makes one location.
void keepNamesReadable(mlir::PassManager &passes);

} // namespace ingle

#endif // INGLE_DIALECT_INGLE_IR_VALUENAMES_H

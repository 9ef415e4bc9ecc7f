//===- SavedModel.h - From the LLVM dialect to a folder ---------*- C++ -*-===//

#ifndef INGLE_LIB_DRIVER_SAVEDMODEL_H
#define INGLE_LIB_DRIVER_SAVEDMODEL_H

#include "StatusLine.h"
#include "ingle/Driver/Driver.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Support/Timing.h"

namespace ingle {

/// Fails if the model would replace a file that Ingle did not write.
mlir::LogicalResult checkOutputFolder(const CompileOptions &options,
                                      mlir::Location loc);

/// A failure leaves the output folder as it was.
mlir::LogicalResult writeSavedModel(mlir::ModuleOp module,
                                    const CompileOptions &options,
                                    mlir::TimingScope &timing,
                                    StatusLine &status);

} // namespace ingle

#endif // INGLE_LIB_DRIVER_SAVEDMODEL_H

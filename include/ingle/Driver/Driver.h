//===- Driver.h - From a file of IR to a saved model ------------*- C++ -*-===//

#ifndef INGLE_DRIVER_DRIVER_H
#define INGLE_DRIVER_DRIVER_H

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Pass/PassManager.h"

#include <optional>
#include <string>

namespace ingle {

struct CompileOptions {
  /// A file of IR, or "-" for standard input.
  std::string input;
  std::string outputFolder;
  /// A checkpoint of the original weights, or "" for none.
  std::string weights;
  /// If absent: the target that the IR names, or else the host.
  std::optional<std::string> target;
  /// Whether to print the time that each step took.
  bool printTimes = false;
  /// Whether to print each step to standard output as it begins.
  bool printSteps = false;
  /// Whether to leave the host's build of `prepare` in the folder, if the host
  /// cannot run the library, so that another process can pack its weights.
  bool keepsHostPrepare = false;
  /// The NAME of a libNAME.a and a NAME.h to write as well, or "" for none.
  std::string staticLibrary = "";
  /// Whether to refuse `weights` if it has tensors that the module lacks.
  bool isStrict = true;
  /// A regular expression for the categories of remarks to print, or "".
  std::string remarksFilter = "";
  /// Whether to follow MLIR's options for printing IR, which must have been
  /// registered and parsed.
  bool printsIR = false;
};

/// Prints `file.py:12: error: ...` to standard error, and the notes likewise.
void printDiagnostic(const mlir::Diagnostic &diag);

/// Adds the passes that take IR of any stage to the LLVM dialect.
using PipelineBuilder =
    llvm::function_ref<void(mlir::OpPassManager &, llvm::StringRef target)>;

/// Writes model.so and, given the weights' data, weights.safetensors. Prints
/// diagnostics to standard error, and on a terminal the progress of a long run.
/// A failure leaves the folder as it was.
mlir::LogicalResult compile(const CompileOptions &options,
                            const mlir::DialectRegistry &registry,
                            PipelineBuilder buildPipeline);

} // namespace ingle

#endif // INGLE_DRIVER_DRIVER_H

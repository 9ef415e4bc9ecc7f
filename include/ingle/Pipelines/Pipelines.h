//===- Pipelines.h - The passes in the order that they run ------*- C++ -*-===//
//
// A pipeline takes IR of any stage up to its own: a pass leaves alone what is
// not, or no longer, its business.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_PIPELINES_PIPELINES_H
#define INGLE_PIPELINES_PIPELINES_H

#include "mlir/Pass/PassManager.h"

namespace ingle {

/// `--ingle-to-te`: from the object graph, or linalg, to tensor expressions.
void buildToTEPipeline(mlir::OpPassManager &pm);

struct PipelineOptions {
  /// For the functions that have no `ingle.target` yet.
  std::string target;
  /// A file of tuning records, or "" for none.
  std::string tuning;
  /// "bf16", "int8", "int4", "tf32", or "" to keep the weights as they are.
  std::string precision;
  /// The layers that `precision` leaves alone, as for `--te-keep-precision`.
  llvm::SmallVector<std::string> fullPrecision = {};
  /// Whether to run `--te-switch-precision`.
  bool switchesPrecision = false;
};

/// `--ingle-to-tasks`: as far as tasks that have their schedules.
void buildToTasksPipeline(mlir::OpPassManager &pm,
                          const PipelineOptions &options);

/// `--ingle-to-llvm` and `--ingle-to-nvvm`: the whole way to the LLVM dialect,
/// and to NVVM for the kernels of a GPU.
void buildToLLVMPipeline(mlir::OpPassManager &pm,
                         const PipelineOptions &options);

void registerPipelines();

} // namespace ingle

#endif // INGLE_PIPELINES_PIPELINES_H

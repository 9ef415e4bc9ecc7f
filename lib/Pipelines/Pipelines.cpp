//===- Pipelines.cpp - The passes in the order that they run --------------===//

#include "ingle/Pipelines/Pipelines.h"

#include "ingle/Backend/Passes.h"
#include "ingle/Conversion/Input/Passes.h"
#include "ingle/Conversion/LinalgToTE/Passes.h"
#include "ingle/Conversion/TMTensorToTE/Passes.h"
#include "ingle/Conversion/TorchToTE/Passes.h"
#include "ingle/Dialect/Lazy/Transforms/Passes.h"
#include "ingle/Dialect/TE/Transforms/Passes.h"
#include "ingle/Dialect/Torch/Transforms/Passes.h"
#include "ingle/Optimize/Passes.h"
#include "ingle/Program/Passes.h"

#include "mlir/Pass/PassRegistry.h"

using namespace mlir;

void ingle::buildToTEPipeline(OpPassManager &pm) {
  pm.addPass(createVerifyInput());
  torch::buildFlatteningPipeline(pm);
  pm.addPass(createConvertTorchToTE());
  pm.addPass(createInlineUpstreamCalls());
  pm.addPass(createLowerTosa());
  pm.addPass(createGlobalsToArguments());
  pm.addPass(createDropSigns());
  pm.addPass(createWrapScalars());
  pm.addPass(createConvertLinalgToTE());
  pm.addPass(createConvertTMTensorToTE());
}

void ingle::buildToTasksPipeline(OpPassManager &pm,
                                 const PipelineOptions &options) {
  buildToTEPipeline(pm);
  pm.addPass(createSetTarget({options.target}));
  pm.addNestedPass<func::FuncOp>(te::createVerifySupported());

  pm.addNestedPass<func::FuncOp>(te::createCollapseScatters());
  pm.addPass(te::createRecognizeAttention());
  pm.addNestedPass<func::FuncOp>(te::createExpandAttention());
  pm.addNestedPass<func::FuncOp>(te::createFoldDequantization());
  pm.addNestedPass<func::FuncOp>(te::createWidenSums());
  pm.addNestedPass<func::FuncOp>(te::createFoldGathers());
  pm.addPass(te::createKeepPrecision({options.fullPrecision}));
  if (options.switchesPrecision)
    pm.addPass(te::createSwitchPrecision());
  pm.addPass(te::createUseWinograd({options.precision}));
  pm.addPass(te::createLowerPrecision({options.precision}));
  pm.addPass(te::createUseDotProducts());
  pm.addNestedPass<func::FuncOp>(te::createChooseLayouts());
  pm.addNestedPass<func::FuncOp>(te::createGroupRows());
  pm.addNestedPass<func::FuncOp>(te::createBoundAttention());
  // Layers often compute the same mask or the same positions.
  pm.addNestedPass<func::FuncOp>(te::createMergeDuplicates());
  pm.addPass(te::createLiftWeightTransforms());
  pm.addNestedPass<func::FuncOp>(te::createFuse());
  pm.addNestedPass<func::FuncOp>(te::createSplitReductions());
  pm.addNestedPass<func::FuncOp>(te::createOrderUpdates());
  pm.addPass(te::createOutlineTasks());
  pm.addNestedPass<func::FuncOp>(createScheduleTasks({options.tuning}));
  pm.addPass(createExplainSchedules());
}

void ingle::buildToLLVMPipeline(OpPassManager &pm,
                                const PipelineOptions &options) {
  buildToTasksPipeline(pm, options);
  pm.addPass(createDropCopiedWeights());
  pm.addPass(createDescribeFunctions());
  pm.addNestedPass<func::FuncOp>(createDelayChecks());
  pm.addPass(lazy::createGetInput());
  pm.addPass(lazy::createSetOutput());
  pm.addPass(createShortenLiveRanges());
  pm.addPass(createMarkSteps());
  buildToLoopsPipeline(pm);
  pm.addPass(lazy::createVerifyReleases());

  pm.addPass(createPlanWorkspace());
  pm.addPass(createOutlineWorkItems());
  pm.addNestedPass<func::FuncOp>(createExpandMath());
  pm.addPass(createOutlineKernels());
  pm.addPass(createLowerToABI());
  pm.addPass(createConvertKernelsToNVVM());
  pm.addPass(createConvertLibraryToLLVM());
  pm.addPass(createVerifyLibrary());
}

namespace {
struct CommonFlags : PassPipelineOptions<CommonFlags> {
  Option<std::string> tuning{*this, "tuning",
                             llvm::cl::desc("A file of tuning records")};
  Option<std::string> precision{*this, "precision",
                                llvm::cl::desc("bf16, int8, int4 or tf32")};
  ListOption<std::string> fullPrecision{
      *this, "full-precision",
      llvm::cl::desc("The layers whose precision is not lowered")};

  ingle::PipelineOptions getFor(std::string target) const {
    return {std::move(target), tuning, precision,
            llvm::to_vector(fullPrecision)};
  }
};

struct PipelineFlags : CommonFlags {
  Option<std::string> target{*this, "target",
                             llvm::cl::desc("The CPU or GPU to compile for"),
                             llvm::cl::init("host")};

  ingle::PipelineOptions get() const { return getFor(target); }
};

struct GPUFlags : CommonFlags {
  Option<std::string> chip{*this, "chip",
                           llvm::cl::desc("The GPU to compile for"),
                           llvm::cl::init("sm_80")};

  ingle::PipelineOptions get() const {
    return getFor("cuda:" + chip.getValue());
  }
};
} // namespace

void ingle::registerPipelines() {
  PassPipelineRegistration<>("ingle-to-te",
                             "Lower a PyTorch module to tensor expressions",
                             buildToTEPipeline);
  PassPipelineRegistration<PipelineFlags>(
      "ingle-to-tasks", "Compile as far as tasks that have their schedules",
      [](OpPassManager &pm, const PipelineFlags &flags) {
        buildToTasksPipeline(pm, flags.get());
      });
  PassPipelineRegistration<PipelineFlags>(
      "ingle-to-llvm", "Compile IR of any stage to the LLVM dialect",
      [](OpPassManager &pm, const PipelineFlags &flags) {
        buildToLLVMPipeline(pm, flags.get());
      });
  PassPipelineRegistration<GPUFlags>(
      "ingle-to-nvvm",
      "Compile IR of any stage to the LLVM dialect and kernels of NVVM",
      [](OpPassManager &pm, const GPUFlags &flags) {
        buildToLLVMPipeline(pm, flags.get());
      });
}

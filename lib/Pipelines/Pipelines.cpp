//===- Pipelines.cpp - The passes in the order that they run --------------===//

#include "ingle/Pipelines/Pipelines.h"

#ifdef HAVE_TorchToTE
#include "ingle/Conversion/TorchToTE/Passes.h"
#endif
#ifdef HAVE_LazyTransforms
#include "ingle/Dialect/Lazy/Transforms/Passes.h"
#endif
#ifdef HAVE_TorchTransforms
#include "ingle/Dialect/Torch/Transforms/Passes.h"
#endif
#ifdef HAVE_Target
#include "ingle/Target/Passes.h"
#endif
#include "mlir/Pass/PassRegistry.h"

using namespace mlir;

void ingle::buildToTEPipeline(OpPassManager &pm) {
#ifdef HAVE_TorchTransforms
  torch::buildFlatteningPipeline(pm);
#endif
#ifdef HAVE_TorchToTE
  pm.addPass(createConvertTorchToTE());
#endif
}

void ingle::buildToLLVMPipeline(OpPassManager &pm, StringRef target) {
  buildToTEPipeline(pm);
#ifdef HAVE_Target
  pm.addPass(createSetTarget({target.str()}));
  pm.addPass(createDescribeFunctions());
#endif
#ifdef HAVE_LazyTransforms
  pm.addNestedPass<func::FuncOp>(lazy::createGetInput());
  pm.addNestedPass<func::FuncOp>(lazy::createSetOutput());
#endif
#ifdef HAVE_Target
  buildLoopsToLLVMPipeline(pm);
#endif
}

namespace {
struct TargetOptions : PassPipelineOptions<TargetOptions> {
  Option<std::string> target{*this, "target",
                             llvm::cl::desc("The CPU to compile for"),
                             llvm::cl::init("host")};
};
} // namespace

void ingle::registerPipelines() {
  PassPipelineRegistration<>("ingle-to-te",
                             "Lower a PyTorch module to tensor expressions",
                             buildToTEPipeline);
  PassPipelineRegistration<TargetOptions>(
      "ingle-to-llvm", "Compile IR of any stage to the LLVM dialect",
      [](OpPassManager &pm, const TargetOptions &options) {
        buildToLLVMPipeline(pm, options.target);
      });
}

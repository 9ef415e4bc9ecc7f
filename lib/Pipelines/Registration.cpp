//===- Registration.cpp - Everything that a tool registers ----------------===//

#include "ingle/Pipelines/Registration.h"

#include "ingle/Backend/Passes.h"
#include "ingle/Conversion/Input/Passes.h"
#include "ingle/Conversion/LinalgToTE/Passes.h"
#include "ingle/Conversion/TEToLinalg/Passes.h"
#include "ingle/Conversion/TMTensorToTE/Passes.h"
#include "ingle/Conversion/TorchToTE/Passes.h"
#include "ingle/Dialect/Ingle/IR/IngleDialect.h"
#include "ingle/Dialect/Lazy/IR/LazyDialect.h"
#include "ingle/Dialect/Lazy/Transforms/Passes.h"
#include "ingle/Dialect/TE/IR/TEDialect.h"
#include "ingle/Dialect/TE/Transforms/Passes.h"
#include "ingle/Dialect/TMTensor/IR/TMTensorOps.h"
#include "ingle/Dialect/Torch/IR/TorchCOps.h"
#include "ingle/Dialect/Torch/IR/TorchDialect.h"
#include "ingle/Dialect/Torch/Transforms/Passes.h"
#include "ingle/Optimize/Passes.h"
#include "ingle/Pipelines/Pipelines.h"
#include "ingle/Program/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/Extensions/InlinerExtension.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/BuiltinDialect.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

void ingle::registerDialects(DialectRegistry &registry) {
  registry
      .insert<arith::ArithDialect, cf::ControlFlowDialect, func::FuncDialect,
              LLVM::LLVMDialect, math::MathDialect, memref::MemRefDialect,
              scf::SCFDialect, tensor::TensorDialect, vector::VectorDialect>();
  registry.insert<gpu::GPUDialect, nvgpu::NVGPUDialect>();
  registry.insert<IngleDialect, lazy::LazyDialect, te::TEDialect,
                  tm_tensor::TMTensorDialect, torch::TorchDialect,
                  torch_c::TorchCDialect>();
  // Only a loaded dialect verifies its attributes, and neither bytecode nor a
  // builder loads one for an attribute's name. Dialects that have ops cannot be
  // loaded with the builtin one, since the context is not complete by then.
  registry.addExtension(+[](MLIRContext *context, BuiltinDialect *) {
    context->loadDialect<IngleDialect>();
  });
  registry.addExtension(+[](MLIRContext *context, func::FuncDialect *) {
    context->loadDialect<lazy::LazyDialect, te::TEDialect>();
  });
  registerInputDialects(registry);
  registerLinalgDialects(registry);
  registerLLVMDependencies(registry);
  func::registerInlinerExtension(registry);
}

void ingle::registerPasses() {
  registerTransformsPasses();
  torch::registerTorchPasses();
  registerTorchToTEPasses();
  registerTMTensorToTEPasses();
  registerInputPasses();
  registerLinalgToTEPasses();
  te::registerTEPasses();
  registerBackendPasses();
  lazy::registerLazyPasses();
  te::registerOptimizePasses();
  registerProgramPasses();
  registerTEToLinalgPasses();
  registerPipelines();
}

//===- Registration.cpp - Everything that a tool registers ----------------===//

#include "ingle/Pipelines/Registration.h"

#include "ingle/Pipelines/Pipelines.h"
#ifdef HAVE_TorchToTE
#include "ingle/Conversion/TorchToTE/Passes.h"
#endif
#ifdef HAVE_Lazy
#include "ingle/Dialect/Lazy/IR/LazyDialect.h"
#endif
#ifdef HAVE_LazyTransforms
#include "ingle/Dialect/Lazy/Transforms/Passes.h"
#endif
#ifdef HAVE_TE
#include "ingle/Dialect/TE/IR/TEDialect.h"
#endif
#ifdef HAVE_Torch
#include "ingle/Dialect/Torch/IR/TorchDialect.h"
#endif
#ifdef HAVE_TorchTransforms
#include "ingle/Dialect/Torch/Transforms/Passes.h"
#endif
#ifdef HAVE_Target
#include "ingle/Target/Passes.h"
#endif
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/Extensions/InlinerExtension.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

void ingle::registerDialects(DialectRegistry &registry) {
  registry.insert<arith::ArithDialect, cf::ControlFlowDialect,
                  func::FuncDialect, LLVM::LLVMDialect, math::MathDialect,
                  memref::MemRefDialect, scf::SCFDialect, tensor::TensorDialect,
                  vector::VectorDialect>();
#ifdef HAVE_Lazy
  registry.insert<lazy::LazyDialect>();
#endif
#ifdef HAVE_TE
  registry.insert<te::TEDialect>();
#endif
#ifdef HAVE_Torch
  registry.insert<torch::TorchDialect>();
#endif
#ifdef HAVE_Target
  registerTargetDependencies(registry);
#endif
  func::registerInlinerExtension(registry);
}

void ingle::registerPasses() {
  registerTransformsPasses();
#ifdef HAVE_TorchTransforms
  torch::registerTorchPasses();
#endif
#ifdef HAVE_TorchToTE
  registerTorchToTEPasses();
#endif
#ifdef HAVE_LazyTransforms
  lazy::registerLazyPasses();
#endif
#ifdef HAVE_Target
  registerTargetPasses();
#endif
  registerPipelines();
}

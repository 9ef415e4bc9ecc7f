//===- ConvertToNVVM.cpp - The last steps to the NVVM dialect -------------===//

#include "ScheduleLimits.h"
#include "ingle/Backend/Passes.h"
#include "ingle/Dialect/Ingle/IR/Diagnostics.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/NVGPUToNVVM/NVGPUToNVVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/IR/Threading.h"
#include "mlir/Transforms/DialectConversion.h"

namespace ingle {
#define GEN_PASS_DEF_CONVERTKERNELSTONVVM
#include "ingle/Backend/Passes.h.inc"
} // namespace ingle

using namespace mlir;
using namespace ingle;

static LogicalResult convertToNVVM(gpu::GPUModuleOp module) {
  if (Operation *op = te::findCPUOnlyOp(module))
    return emitModelError(op->getLoc())
           << "cannot compile " << op->getName().getStringRef() << " of "
           << op->getResult(0).getType()
           << " for a GPU: put it in a task, which can run on the CPU";

  MLIRContext *context = module.getContext();
  LLVMTypeConverter converter(context);
  configureGpuToNVVMTypeConverter(converter);
  // Nothing waits for a token: groups of copies are counted.
  converter.addConversion([&](nvgpu::DeviceAsyncTokenType) {
    return IntegerType::get(context, 32);
  });
  LLVMConversionTarget target(*context);
  target.addLegalDialect<NVVM::NVVMDialect>();

  // Arithmetic goes first, since the GPU's patterns would call libdevice.
  RewritePatternSet arithmetic(context);
  arith::populateCeilFloorDivExpandOpsPatterns(arithmetic);
  arith::populateArithToLLVMConversionPatterns(converter, arithmetic);
  populateMathToLLVMConversionPatterns(converter, arithmetic);
  if (failed(applyPartialConversion(module, target, std::move(arithmetic))))
    return failure();

  RewritePatternSet rest(context);
  populateSCFToControlFlowConversionPatterns(rest);
  vector::populateVectorBroadcastLoweringPatterns(rest);
  arith::populateArithToLLVMConversionPatterns(converter, rest);
  cf::populateControlFlowToLLVMConversionPatterns(converter, rest);
  populateFinalizeMemRefToLLVMConversionPatterns(converter, rest);
  ub::populateUBToLLVMConversionPatterns(converter, rest);
  populateVectorToLLVMConversionPatterns(converter, rest,
                                         /*reassociateFPReductions=*/true);
  populateNVGPUToNVVMConversionPatterns(converter, rest);
  populateGpuToNVVMConversionPatterns(converter, rest);
  if (failed(applyPartialConversion(module, target, std::move(rest))))
    return failure();

  // Upstream leaves dynamic shared memory a static variable of no size.
  for (auto global : module.getOps<LLVM::GlobalOp>())
    if (global.getAddrSpace() == unsigned(NVVM::NVVMMemorySpace::Shared) &&
        !global.getValueOrNull())
      global.setLinkage(LLVM::Linkage::External);

  SmallVector<UnrealizedConversionCastOp> casts;
  module.walk([&](UnrealizedConversionCastOp cast) { casts.push_back(cast); });
  reconcileUnrealizedCasts(casts);
  return success();
}

namespace {
struct ConvertKernelsToNVVMPass
    : ingle::impl::ConvertKernelsToNVVMBase<ConvertKernelsToNVVMPass> {
  void runOnOperation() override {
    if (failed(failableParallelForEach(
            &getContext(),
            llvm::to_vector(getOperation().getOps<gpu::GPUModuleOp>()),
            convertToNVVM)))
      signalPassFailure();
  }
};
} // namespace

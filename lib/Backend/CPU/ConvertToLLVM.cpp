//===- ConvertToLLVM.cpp - The last steps to the LLVM dialect -------------===//

#include "BFloat16.h"
#include "ingle/Backend/Passes.h"
#include "ingle/Backend/Target.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Phase.h"
#include "ingle/Dialect/Ingle/IR/Symbols.h"
#include "ingle/Runtime/ABI.h"
#include "ingle/Support/Walks.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToFuncs/MathToFuncs.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Transforms/BufferViewFlowOpInterfaceImpl.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Dialect/Vector/Transforms/VectorRewritePatterns.h"
#include "mlir/Dialect/X86Vector/Transforms.h"
#include "mlir/Dialect/X86Vector/X86VectorDialect.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Transforms/DialectConversion.h"

namespace ingle {
#define GEN_PASS_DEF_CONVERTLIBRARYTOLLVM
#include "ingle/Backend/Passes.h.inc"
} // namespace ingle

using namespace mlir;
using namespace ingle;

/// Converts the ops that become calls: of libm, where LLVM has no intrinsic or
/// upstream's formula would cancel, and of x86's intrinsics, which need their
/// bf16 as it is.
static LogicalResult convertToCalls(ModuleOp module) {
  SmallVector<Operation *> ops;
  module.walk([&](Operation *op) {
    if (isa<math::AcoshOp, math::AsinhOp, math::AtanhOp, math::CbrtOp,
            math::ErfOp, math::ErfcOp, math::ExpM1Op, math::Log1pOp,
            x86vector::X86IntrinsicOp>(op))
      ops.push_back(op);
  });
  if (ops.empty())
    return success();
  RewritePatternSet patterns(module.getContext());
  populateMathToLibmConversionPatterns(patterns);
  LLVMTypeConverter converter(module.getContext());
  populateX86VectorLegalizeForLLVMExportPatterns(converter, patterns);
  ConversionTarget target(*module.getContext());
  target.addLegalDialect<arith::ArithDialect, func::FuncDialect,
                         LLVM::LLVMDialect, vector::VectorDialect>();
  return applyPartialConversion(ops, target, std::move(patterns));
}

static LogicalResult convertToLLVM(ModuleOp module) {
  MLIRContext *context = module.getContext();
  LowerToLLVMOptions options(context);
  // Nothing would free such memory, so an allocation is left to be reported.
  options.allocLowering = LowerToLLVMOptions::AllocLowering::None;
  LLVMTypeConverter converter(context, options);
  keepBF16AsBits(converter);
  SymbolTableCollection symbols;

  RewritePatternSet patterns(context);
  populateSCFToControlFlowConversionPatterns(patterns);
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);

  vector::populateVectorBroadcastLoweringPatterns(patterns);
  vector::populateVectorMaskOpLoweringPatterns(patterns);
  vector::populateVectorMaskMaterializationPatterns(
      patterns, /*force32BitVectorIndices=*/false);
  vector::populateVectorStepLoweringPatterns(patterns);

  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  populateFuncToLLVMConversionPatterns(converter, patterns, &symbols);
  populateMathToLLVMConversionPatterns(converter, patterns,
                                       /*approximateLog1p=*/false);
  populateFinalizeMemRefToLLVMConversionPatterns(converter, patterns, &symbols);
  ub::populateUBToLLVMConversionPatterns(converter, patterns);
  populateVectorToLLVMConversionPatterns(converter, patterns,
                                         /*reassociateFPReductions=*/true);
  if (failed(applyPartialConversion(module, LLVMConversionTarget(*context),
                                    std::move(patterns))))
    return failure();

  SmallVector<UnrealizedConversionCastOp> casts;
  module.walk([&](UnrealizedConversionCastOp cast) { casts.push_back(cast); });
  reconcileUnrealizedCasts(casts);
  return success();
}

static LogicalResult setAttributes(LLVM::LLVMFuncOp function) {
  function.setLinkage(LLVM::Linkage::Internal);
  function.setNoInline(true);
  // The helpers that upstream's conversions add are scalar code.
  if (!function->hasAttr(kTargetAttr))
    return success();
  FailureOr<Target> target = getTarget(function);
  if (failed(target))
    return failure();
  const Target &host = target->getHost();
  function.setTargetCpu(host.codegen.cpu);
  if (!host.codegen.features.empty())
    function.setTargetFeaturesAttr(LLVM::TargetFeaturesAttr::get(
        function.getContext(), host.codegen.features));
  function.setTuneCpu(host.codegen.tuneCpu);
  Builder builder(function.getContext());
  function.setPassthroughAttr(builder.getArrayAttr(builder.getStrArrayAttr(
      {"prefer-vector-width", std::to_string(host.vectorBytes * 8)})));
  return success();
}

namespace {
struct ConvertLibraryToLLVMPass
    : ingle::impl::ConvertLibraryToLLVMBase<ConvertLibraryToLLVMPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (!isLibrary(module))
      return;
    OpPassManager first(ModuleOp::getOperationName());
    // LLVM's powi would call a function that libm does not have.
    if (containsOp<math::IPowIOp, math::FPowIOp>(module))
      first.addPass(createConvertMathToFuncs());
    // Among the other patterns, the one for a parallel loop that runs on one
    // thread can fail, and leave its body converted.
    if (containsOp<scf::ParallelOp>(module))
      first.addPass(createSCFToControlFlowPass());
    if (!first.empty() && failed(runPipeline(first, module)))
      return signalPassFailure();
    expandBF16Arithmetic(module);
    if (failed(convertToCalls(module)) || failed(convertToLLVM(module)))
      return signalPassFailure();
    for (auto function : module.getOps<LLVM::LLVMFuncOp>())
      if (!function.isExternal() && failed(setAttributes(function)))
        return signalPassFailure();
    for (auto global : module.getOps<LLVM::GlobalOp>()) {
      if (!global.getConstant()) {
        emitError(global.getLoc())
            << "@" << global.getName()
            << " is a mutable global, which instances would share";
        return signalPassFailure();
      }
      if (global.getName() != abi::kLibrarySymbol &&
          !global.getName().ends_with(kPTXSuffix))
        global.setLinkage(LLVM::Linkage::Private);
    }
  }
};

} // namespace

void ingle::registerLLVMDependencies(DialectRegistry &registry) {
  registry.insert<ub::UBDialect, x86vector::X86VectorDialect>();
  arith::registerBufferViewFlowOpInterfaceExternalModels(registry);
  registerBuiltinDialectTranslation(registry);
  registerGPUDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
}

//===- LowerTosa.cpp - From TOSA to linalg, by upstream's passes ----------===//

#include "Signs.h"

#include "ingle/Conversion/Input/Passes.h"
#include "ingle/Dialect/Ingle/IR/Diagnostics.h"
#include "ingle/Support/Walks.h"

#include "mlir/Conversion/TosaToArith/TosaToArith.h"
#include "mlir/Conversion/TosaToLinalg/TosaToLinalg.h"
#include "mlir/Conversion/TosaToMLProgram/TosaToMLProgram.h"
#include "mlir/Conversion/TosaToSCF/TosaToSCF.h"
#include "mlir/Conversion/TosaToTensor/TosaToTensor.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Index/IR/IndexDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

namespace ingle {
#define GEN_PASS_DEF_LOWERTOSA
#include "ingle/Conversion/Input/Passes.h.inc"
} // namespace ingle

using namespace mlir;
using namespace ingle;

void ingle::registerInputDialects(DialectRegistry &registry) {
  registry.insert<ml_program::MLProgramDialect, tosa::TosaDialect>();
  // As dependencies of the pass, these would be loaded for every program.
  registry.addExtension(+[](MLIRContext *context, tosa::TosaDialect *) {
    context->loadDialect<arith::ArithDialect, index::IndexDialect,
                         linalg::LinalgDialect, math::MathDialect,
                         ml_program::MLProgramDialect, scf::SCFDialect,
                         tensor::TensorDialect>();
  });
}

static bool isTosaOp(Operation *op) {
  return isa_and_present<tosa::TosaDialect>(op->getDialect());
}

static bool canTakeUnsigned(Operation *op) {
  using namespace tosa;
  if (auto cast = dyn_cast<CastOp>(op))
    return isa<FloatType>(getElementTypeOrSelf(cast.getType()));
  return isa<ConcatOp, ConstOp, GatherOp, IdentityOp, IfOp, MaxPool2dOp, PadOp,
             RescaleOp, ReshapeOp, ReverseOp, ScatterOp, SelectOp, SliceOp,
             TileOp, TransposeOp, VariableReadOp, VariableWriteOp, WhileOp,
             tosa::YieldOp>(op);
}

/// TOSA has no arithmetic on unsigned types. Its verifier lets them pass, and
/// upstream's lowerings of a cast or a clamp then read them as signed.
static LogicalResult verifyNoUnsignedArithmetic(ModuleOp module) {
  bool ok = true;
  module.walk([&](Operation *op) {
    if (!isTosaOp(op) || canTakeUnsigned(op))
      return;
    SmallVector<Type> types(op->getOperandTypes());
    llvm::append_range(types, op->getResultTypes());
    const Type *found = llvm::find_if(types, [](Type type) {
      return getElementTypeOrSelf(type).isUnsignedInteger();
    });
    if (found == types.end())
      return;
    InFlightDiagnostic diag =
        emitModelError(op->getLoc())
        << "cannot compile " << op->getName().getStringRef() << " with "
        << *found << ": TOSA does not define it for unsigned integers";
    diag.attachNote() << "convert to and from them with tosa.rescale";
    ok = false;
  });
  return success(ok);
}

/// Upstream's lowerings of these ops make invalid IR of unsigned tensors.
static void hideSigns(Operation *op) {
  if (!isa<tosa::ConcatOp, tosa::SliceOp>(op))
    return;
  Value result = op->getResult(0);
  Type type = result.getType();
  if (dropSign(type) == type)
    return;
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  for (OpOperand &operand : op->getOpOperands())
    if (Value old = operand.get(); isa<TensorType>(old.getType()))
      operand.set(UnrealizedConversionCastOp::create(
                      builder, dropSign(old.getType()), old)
                      .getResult(0));
  result.setType(dropSign(type));
  builder.setInsertionPointAfter(op);
  auto back = UnrealizedConversionCastOp::create(builder, type, result);
  result.replaceAllUsesExcept(back.getResult(0), back);
}

/// Upstream's own pipeline stops at linalg, and validates against a profile.
static void buildTosaPipeline(OpPassManager &pm) {
  pm.addPass(tosa::createTosaInferShapesPass());
  pm.addPass(tosa::createTosaOptionalDecompositionsPass());
  pm.addPass(createTosaToSCFPass());
  pm.addPass(tosa::createTosaToLinalgNamed());
  pm.addPass(tosa::createTosaToLinalg());
  pm.addPass(createTosaToArithPass({/*includeApplyRescale=*/true}));
  pm.addPass(createTosaToTensorPass());
  pm.addPass(createCanonicalizerPass());
}

namespace {
struct LowerTosaPass : ingle::impl::LowerTosaBase<LowerTosaPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (!getContext().getLoadedDialect<tosa::TosaDialect>() ||
        !containsOp(module, isTosaOp))
      return markAllAnalysesPreserved();
    if (failed(verifyNoUnsignedArithmetic(module)))
      return signalPassFailure();
    module.walk(hideSigns);

    RewritePatternSet variables(&getContext());
    tosa::populateTosaToMLProgramConversionPatterns(&variables);
    walkAndApplyPatterns(module, std::move(variables));

    OpPassManager pipeline(func::FuncOp::getOperationName());
    buildTosaPipeline(pipeline);
    for (auto function : module.getOps<func::FuncOp>())
      if (containsOp(function, isTosaOp) &&
          failed(runPipeline(pipeline, function)))
        signalPassFailure();
  }
};
} // namespace

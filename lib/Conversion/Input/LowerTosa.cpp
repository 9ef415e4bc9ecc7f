//===- LowerTosa.cpp - From TOSA to linalg, by upstream's patterns --------===//
//
// Upstream's passes would also run TOSA's folders, and several of those change
// a result: a cast of a constant to or from bool, NaN times 0, and a sum with
// zeros that broadcasts. So no TOSA op is folded here.
//
//===----------------------------------------------------------------------===//

#include "Tosa.h"

#include "ingle/Conversion/Input/Passes.h"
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
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/DialectConversion.h"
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

/// Lowers the ops that have a pattern and are `wanted`. One that no pattern
/// matches stays, for refuseUnlowered to report.
static LogicalResult
applyTosaPatterns(Operation *root,
                  function_ref<void(RewritePatternSet *)> populate,
                  function_ref<bool(Operation *)> wanted = isTosaOp) {
  RewritePatternSet patterns(root->getContext());
  populate(&patterns);
  DenseSet<OperationName> kinds;
  for (const auto &pattern : patterns.getNativePatterns())
    kinds.insert(*pattern->getRootKind());
  ConversionTarget target(*root->getContext());
  target.markUnknownOpDynamicallyLegal([&](Operation *op) {
    return kinds.contains(op->getName()) && wanted(op) ? std::nullopt
                                                       : std::optional(true);
  });
  ConversionConfig config;
  config.foldingMode = DialectConversionFoldingMode::Never;
  return applyPartialConversion(root, target, std::move(patterns), config);
}

/// Lowers the ops that need repairs by themselves, to learn what they become.
static LogicalResult
lowerAndRepair(func::FuncOp function,
               function_ref<void(RewritePatternSet *)> populate) {
  DenseSet<Operation *> old;
  function.walk([&](Operation *op) {
    if (!isTosaOp(op))
      old.insert(op);
  });
  if (failed(applyTosaPatterns(function, populate, needsRepairOnceLowered)))
    return failure();
  function.walk([&](Operation *op) {
    if (!old.contains(op))
      repairLoweredOp(op);
  });
  return success();
}

static LogicalResult
verifyEachTosaOp(func::FuncOp function,
                 function_ref<LogicalResult(Operation *)> verify) {
  bool ok = true;
  function.walk(
      [&](Operation *op) { ok &= !isTosaOp(op) || succeeded(verify(op)); });
  return success(ok);
}

static LogicalResult lowerTosaOps(func::FuncOp function) {
  using namespace tosa;
  if (failed(verifyEachTosaOp(function, verifyTosaOp)))
    return failure();
  function.walk(restateTosaOp);
  RewritePatternSet transposedConvolutions(function.getContext());
  populateTosaDecomposeTransposeConv(function.getContext(),
                                     transposedConvolutions);
  walkAndApplyPatterns(function, std::move(transposedConvolutions));

  TypeConverter types;
  populateTosaTypeConversion(types);
  auto toLinalg = [&](RewritePatternSet *patterns) {
    populateTosaToLinalgNamedConversionPatterns(types, patterns, {});
    populateTosaToLinalgConversionPatterns(types, patterns);
  };
  auto toArith = [](RewritePatternSet *patterns) {
    populateTosaToArithConversionPatterns(patterns);
    populateTosaRescaleToArithConversionPatterns(patterns);
  };
  auto toTensor = [&](RewritePatternSet *patterns) {
    populateTosaToTensorConversionPatterns(types, patterns);
  };
  return success(succeeded(applyTosaPatterns(
                     function, populateTosaToSCFConversionPatterns)) &&
                 succeeded(lowerAndRepair(function, toLinalg)) &&
                 succeeded(applyTosaPatterns(function, toLinalg)) &&
                 succeeded(applyTosaPatterns(function, toArith)) &&
                 succeeded(applyTosaPatterns(function, toTensor)) &&
                 succeeded(verifyEachTosaOp(function, refuseUnlowered)));
}

namespace {
struct LowerTosaPass : ingle::impl::LowerTosaBase<LowerTosaPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (!getContext().getLoadedDialect<tosa::TosaDialect>() ||
        !containsOp(module, isTosaOp))
      return markAllAnalysesPreserved();

    RewritePatternSet variables(&getContext());
    tosa::populateTosaToMLProgramConversionPatterns(&variables);
    walkAndApplyPatterns(module, std::move(variables));

    OpPassManager before(func::FuncOp::getOperationName());
    OpPassManager after(func::FuncOp::getOperationName());
    before.addPass(tosa::createTosaInferShapesPass());
    after.addPass(createCanonicalizerPass());
    for (auto function : module.getOps<func::FuncOp>())
      if (containsOp(function, isTosaOp) &&
          (failed(runPipeline(before, function)) ||
           failed(lowerTosaOps(function)) ||
           failed(runPipeline(after, function))))
        signalPassFailure();
  }
};
} // namespace

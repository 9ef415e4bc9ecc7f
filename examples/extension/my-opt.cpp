// ingle-opt with one more op and one more pass, built outside Ingle's tree.

#include "ingle/Conversion/TorchToTE/Arguments.h"
#include "ingle/Pipelines/Registration.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

namespace my {
using namespace ingle::lowering;

/// mine::squareplus(Tensor x, float b) -> Tensor
static FailureOr<Tensor> squareplus(Lowering &te, FloatTensor x, double b) {
  if (b < 0)
    return te.refuse() << "b is negative";
  return te.compute(x.extents(), [&](const Indices &i) {
    return (x[i] + sqrt(x[i] * x[i] + b)) / 2;
  });
}
} // namespace my

using namespace mlir;

namespace {
struct HardenTanh : PassWrapper<HardenTanh, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(HardenTanh)

  StringRef getArgument() const override { return "harden-tanh"; }
  StringRef getDescription() const override {
    return "Replace tanh with a clamp from -1 to 1";
  }
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<arith::ArithDialect>();
  }

  void runOnOperation() override {
    getOperation().walk([](math::TanhOp op) {
      ImplicitLocOpBuilder builder(op.getLoc(), op);
      auto constant = [&](double value) {
        return arith::ConstantOp::create(
            builder, builder.getFloatAttr(op.getType(), value));
      };
      Value low =
          arith::MaximumFOp::create(builder, op.getOperand(), constant(-1));
      op.replaceAllUsesWith(
          arith::MinimumFOp::create(builder, low, constant(1)).getResult());
      op.erase();
    });
  }
};
} // namespace

int main(int argc, char **argv) {
  DialectRegistry registry;
  ingle::registerDialects(registry);
  ingle::registerPasses();
  ingle::lowering::registerLowerings([](ingle::lowering::Lowerings &table) {
    table.add("mine.squareplus", my::squareplus);
  });
  PassRegistration<HardenTanh>();
  return asMainReturnCode(MlirOptMain(argc, argv, "my-opt\n", registry));
}

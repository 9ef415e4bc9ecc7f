//===- VerifySupported.cpp - What the passes after lowering cannot take ---===//

#include "ingle/Dialect/Ingle/IR/Diagnostics.h"
#include "ingle/Dialect/TE/Analysis/Accesses.h"
#include "ingle/Dialect/TE/Analysis/Limits.h"
#include "ingle/Dialect/TE/Transforms/Passes.h"
#include "ingle/Support/Types.h"
#include "ingle/Support/Walks.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace ingle::te {
#define GEN_PASS_DEF_VERIFYSUPPORTED
#include "ingle/Dialect/TE/Transforms/Passes.h.inc"
} // namespace ingle::te

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

/// The range of a subscript without quotients is exact, so one that is too wide
/// means a stray access whenever the loops around it run.
static bool isCertainlyOutOfBounds(LoadOp load) {
  for (Operation *op = load; op != getTensorOp(op); op = op->getParentOp())
    if (llvm::any_of(op->getBlock()->getArguments(), [](Value index) {
          return !isIndex(index) || !Size(1).isAtMost(getExtent(index));
        }))
      return false;
  for (auto [subscript, extent] :
       llvm::zip(getSubscripts(load), load.getShape()))
    if (extent > 0 && subscript.isStatic() && subscript.getRange() &&
        !subscript.isWithin(extent) &&
        llvm::all_of(subscript.getVariables(), [&](Value index) {
          return subscript.getStride(index).has_value();
        }))
      return true;
  return false;
}

static LogicalResult verifyOp(Operation *op) {
  StringRef dialect = op->getName().getDialectNamespace();
  auto refuse = [&] {
    return emitModelError(op->getLoc())
           << "cannot compile " << op->getName().getStringRef();
  };
  if (failed(verifyRangeLimits(op)))
    return failure();
  if (auto load = dyn_cast<LoadOp>(op);
      load && !load.getPad() && isCertainlyOutOfBounds(load))
    return refuse()
           << ": a subscript goes out of bounds; give the load an else value";
  if (getTensorOp(op) != op) {
    if (dialect == "te" || dialect == "arith" || dialect == "math")
      return success();
    return refuse() << " in a tensor expression: use arith and math ops";
  }

  if (hasTensors(op) && dialect != "te" && dialect != "lazy" &&
      !isa<func::CallOp, func::ReturnOp, scf::IfOp, scf::ForOp, scf::WhileOp,
           scf::ConditionOp, scf::YieldOp, tensor::DimOp>(op))
    return refuse() << " on tensors: state it as a te.compute";
  return verifyTensorTypes(op->getLoc(), op->getResultTypes());
}

namespace {
struct VerifySupportedPass
    : te::impl::VerifySupportedBase<VerifySupportedPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    markAllAnalysesPreserved();
    if (function.getBlocks().size() > 1 && containsOp(function, hasTensors)) {
      emitModelError(function.getLoc())
          << "cannot compile @" << function.getName()
          << ": a function of tensors needs one block; branch with scf ops";
      return signalPassFailure();
    }
    // The other checks work out sizes.
    if (failed(verifySizeLimits(function)))
      return signalPassFailure();
    bool ok = succeeded(
        verifyTensorTypes(function.getLoc(), function.getArgumentTypes()));
    function.getBody().walk<WalkOrder::PreOrder>(
        [&](Operation *op) { ok &= succeeded(verifyOp(op)); });
    if (!ok)
      signalPassFailure();
  }
};
} // namespace

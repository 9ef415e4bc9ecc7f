//===- DelayChecks.cpp - Check a GPU's results as late as is safe ---------===//

#include "ingle/Backend/Backend.h"
#include "ingle/Backend/Target.h"
#include "ingle/Dialect/TE/Analysis/Accesses.h"
#include "ingle/Program/Passes.h"
#include "ingle/Support/Types.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace ingle {
#define GEN_PASS_DEF_DELAYCHECKS
#include "ingle/Program/Passes.h.inc"
} // namespace ingle

using namespace mlir;
using namespace ingle;

/// Whether all earlier checks must have passed before `op` runs, be it that it
/// uses nothing that they do.
static bool waitsForChecks(Operation *op) {
  return op->hasTrait<OpTrait::IsTerminator>() ||
         isa<te::ScatterOp, te::BoundedOp, te::ExternalOp>(op) ||
         isa<scf::SCFDialect>(op->getDialect()) ||
         op->getName().getDialectNamespace() == "lazy";
}

static void delayChecks(Block &block) {
  SetVector<Operation *> delayed;
  for (Operation &op : llvm::make_early_inc_range(block)) {
    bool usesDelayed = llvm::any_of(te::getInputs(&op), [&](Value input) {
      return delayed.contains(input.getDefiningOp());
    });
    bool isScalar = !worksOnTensors(&op) && !isa<func::CallOp>(op);
    if (waitsForChecks(&op) ||
        (usesDelayed && !isScalar && !isa<te::LoadOp>(op))) {
      for (Operation *earlier : delayed.takeVector())
        earlier->moveBefore(&op);
    } else if (usesDelayed || isa<te::LoadOp>(op)) {
      delayed.insert(&op);
    }
  }
}

namespace {
struct DelayChecksPass : ingle::impl::DelayChecksBase<DelayChecksPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (getBackend(function).hasOwnMemory() && function.getBody().hasOneBlock())
      delayChecks(function.front());
  }
};
} // namespace

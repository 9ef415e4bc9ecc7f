//===- Calculations.cpp - Drops torch-mlir's type inference ---------------===//

#include "Utils.h"

#include "ingle/Dialect/Torch/Transforms/Passes.h"

using namespace mlir;

namespace ingle::torch {

#define GEN_PASS_DEF_DROPCALCULATIONS
#include "ingle/Dialect/Torch/Transforms/Passes.h.inc"

static LogicalResult replaceWithBody(Operation *calculation) {
  Block &body = calculation->getRegion(0).front();
  OpBuilder builder(&body.back());
  SmallVector<Value> results;
  for (auto [value, type] : llvm::zip_equal(body.back().getOperands(),
                                            calculation->getResultTypes())) {
    results.push_back(castValue(builder, calculation->getLoc(), value, type));
    if (!results.back())
      return calculation->emitOpError()
             << "yields " << value.getType() << ", which does not fit " << type;
  }
  body.back().erase();
  calculation->getBlock()->getOperations().splice(calculation->getIterator(),
                                                  body.getOperations());
  calculation->replaceAllUsesWith(results);
  calculation->erase();
  return success();
}

namespace {
struct DropCalculationsPass : impl::DropCalculationsBase<DropCalculationsPass> {
  void runOnOperation() override {
    getOperation().walk([&](Operation *op) {
      if (isa<ShapeCalculateOp, DtypeCalculateOp>(op) &&
          failed(replaceWithBody(op)))
        signalPassFailure();
    });
  }
};
} // namespace

} // namespace ingle::torch

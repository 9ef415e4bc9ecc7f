//===- InlineCalls.cpp - One function for each method ---------------------===//

#include "ingle/Conversion/Input/Passes.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Inlining.h"
#include "ingle/Support/Types.h"
#include "ingle/Support/Walks.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace ingle {
#define GEN_PASS_DEF_INLINEUPSTREAMCALLS
#include "ingle/Conversion/Input/Passes.h.inc"
} // namespace ingle

using namespace mlir;
using namespace ingle;

static bool isUpstreamOp(Operation *op) {
  StringRef dialect = op->getName().getDialectNamespace();
  if (llvm::is_contained({"arith", "math", "tensor"}, dialect))
    return hasTensors(op) && !isa<tensor::DimOp>(op);
  return llvm::is_contained({"linalg", "ml_program", "tm_tensor", "tosa"},
                            dialect);
}

/// A schedule, a task and a te.sized each mean something only in their own
/// function.
static bool isWrittenForTE(Operation *op) {
  return op->getName().getDialectNamespace() == "te" ||
         llvm::any_of(op->getDiscardableAttrs(), [](NamedAttribute attr) {
           return attr.getName() == kTaskAttr ||
                  attr.getName().strref().starts_with("te.");
         });
}

namespace {
struct InlineUpstreamCallsPass
    : ingle::impl::InlineUpstreamCallsBase<InlineUpstreamCallsPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (!containsOp(module, isUpstreamOp))
      return markAllAnalysesPreserved();
    DenseSet<Operation *> taken;
    for (auto function : module.getOps<func::FuncOp>())
      if (function.getBody().hasOneBlock() &&
          isa<func::ReturnOp>(function.front().back()) &&
          !containsOp(function, isWrittenForTE))
        taken.insert(function);
    if (failed(inlineCalls(module, [&](func::FuncOp callee) {
          return taken.contains(callee);
        })))
      signalPassFailure();
  }
};
} // namespace

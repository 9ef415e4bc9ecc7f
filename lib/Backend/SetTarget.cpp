//===- SetTarget.cpp - A target for each function -------------------------===//

#include "ingle/Backend/Passes.h"
#include "ingle/Backend/Target.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Phase.h"
#include "ingle/Dialect/Lazy/IR/LazyOps.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Builders.h"

namespace ingle {
#define GEN_PASS_DEF_SETTARGET
#include "ingle/Backend/Passes.h.inc"
} // namespace ingle

using namespace mlir;
using namespace ingle;

namespace {
struct SetTargetPass : ingle::impl::SetTargetBase<SetTargetPass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    FailureOr<Target> description = lookupTarget(target, module.getLoc());
    if (failed(description))
      return signalPassFailure();

    Builder builder(module.getContext());
    for (auto function : module.getOps<func::FuncOp>()) {
      if (!function->hasAttr(kTargetAttr))
        function->setAttr(
            kTargetAttr, builder.getStringAttr(function->hasAttr(kPrepareAttr)
                                                   ? description->getHost().name
                                                   : description->name));
      // A function with a source has given up its weights already.
      ArrayRef<Type> types = function.getArgumentTypes();
      if (!function.isPublic() || function->hasAttr(kNumInputsAttr) ||
          llvm::any_of(types, llvm::IsaPred<lazy::SourceType>) ||
          getPhase(function) == Phase::Torch)
        continue;
      size_t count = types.take_until(llvm::IsaPred<lazy::SinkType>).size();
      function->setAttr(kNumInputsAttr,
                        builder.getI64IntegerAttr(
                            function->hasAttr(kPrepareAttr) ? 0 : count));
    }
  }
};
} // namespace

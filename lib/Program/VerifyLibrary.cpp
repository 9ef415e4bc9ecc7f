//===- VerifyLibrary.cpp - What no pass has lowered -----------------------===//

#include "ingle/Dialect/Ingle/IR/Diagnostics.h"
#include "ingle/Dialect/Ingle/IR/Phase.h"
#include "ingle/Program/Passes.h"
#include "ingle/Runtime/ABI.h"
#include "ingle/Support/Types.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace ingle {
#define GEN_PASS_DEF_VERIFYLIBRARY
#include "ingle/Program/Passes.h.inc"
} // namespace ingle

using namespace mlir;
using namespace ingle;

namespace {
struct VerifyLibraryPass : ingle::impl::VerifyLibraryBase<VerifyLibraryPass> {
  void runOnOperation() override {
    markAllAnalysesPreserved();
    ModuleOp module = getOperation();
    auto isLeft = [&](Operation *op) {
      return op != module && !isa<gpu::GPUModuleOp>(op) &&
             !isa_and_present<LLVM::LLVMDialect>(op->getDialect()) &&
             !(op->getName().getDialectNamespace() == "nvvm" &&
               op->getParentOfType<gpu::GPUModuleOp>());
    };
    // Causes come first: what is left around them follows from them.
    bool converted = isLibrary(module);
    bool found = report([&](Operation *op) {
      if (converted)
        return isLeft(op) && !isa<UnrealizedConversionCastOp>(op);
      StringRef dialect = op->getName().getDialectNamespace();
      return dialect == "torch" ||
             (dialect != "func" && dialect != "lazy" && worksOnTensors(op));
    });
    if (found || report(isLeft))
      return signalPassFailure();
    if (!converted) {
      emitError(module.getLoc()) << "the module has no @" << abi::kLibrarySymbol
                                 << ", which --ingle-lower-to-abi makes";
      signalPassFailure();
    }
  }

  /// Reports the first op of each kind that matches. Returns whether any did.
  bool report(function_ref<bool(Operation *)> matches) {
    DenseSet<OperationName> reported;
    getOperation().walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (!matches(op))
        return WalkResult::advance();
      if (reported.insert(op->getName()).second)
        emitModelError(op->getLoc())
            << "cannot compile " << op->getName()
            << ": no pass lowers it to machine code in this form or place";
      return WalkResult::skip();
    });
    return !reported.empty();
  }
};
} // namespace

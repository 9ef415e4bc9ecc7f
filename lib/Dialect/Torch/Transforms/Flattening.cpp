//===- Flattening.cpp - The torch passes in order, and their last check ---===//

#include "Aliases.h"
#include "Utils.h"

#include "ingle/Dialect/Torch/Transforms/Passes.h"
#include "ingle/Support/Conventions.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;

namespace ingle::torch {

#define GEN_PASS_DEF_VERIFYFLATTENED
#include "ingle/Dialect/Torch/Transforms/Passes.h.inc"

void buildFlatteningPipeline(OpPassManager &pm) {
  pm.addPass(createPrepareForGlobalizeObjectGraph());
  pm.addPass(createGlobalizeObjectGraph());
  pm.addPass(createSealGlobalSlots());
  pm.addPass(createInlineCalls());
  pm.addPass(createFreezeTensors());
  // The slots that this leaves are the module's state.
  pm.addPass(createInlineGlobalSlots());
  pm.addPass(createEraseModuleInitializer());
  pm.addPass(createSimplifyValues());
  pm.addPass(createWeightsToArguments());
  pm.addPass(createVerifyFlattened());
}

/// The op's name in PyTorch: "aten.add_.Tensor".
static StringRef getTorchName(Operation *op) {
  auto unknown = dyn_cast<OperatorOp>(op);
  StringRef name = unknown ? unknown.getName() : op->getName().getStringRef();
  name.consume_front("torch.");
  return name;
}

/// PyTorch ends the name of an in-place op, before its overload, with one '_'.
static bool isInPlace(Operation *op) {
  StringRef name = getTorchName(op).split('.').second.split('.').first;
  return op->hasTrait<Mutates>() ||
         (name.ends_with("_") && !name.ends_with("__"));
}

static void reportState(Operation *writer, GlobalSlotOp slot, StringRef how) {
  InFlightDiagnostic diag = emitModelError(writer->getLoc())
                            << "the module changes itself: '"
                            << getSlotPath(slot).getValue() << "' is " << how
                            << ", and state is not supported yet";
  diag.attachNote()
      << "pass the value in as an input, and return its new value";
}

namespace {
/// What is known of the members of a group of aliases.
struct Members {
  GlobalSlotOp slot;
  bool isInput = false;
  bool hasTensor = false;
};

struct VerifyFlattenedPass : impl::VerifyFlattenedBase<VerifyFlattenedPass> {
  void runOnOperation() override {
    markAllAnalysesPreserved();
    // Each check's findings would only be repeated, less clearly, by the next.
    if (usesTorch(getOperation()) &&
        (failed(checkObjectGraph()) || failed(checkWrites()) ||
         failed(checkLeftovers())))
      signalPassFailure();
  }

  LogicalResult checkObjectGraph() {
    WalkResult result = getOperation().walk([](Operation *op) -> WalkResult {
      if (isa<ClassTypeOp, PrimGetAttrOp, PrimSetAttrOp, PrimCallMethodOp>(op))
        return emitModelError(op->getLoc())
               << "'" << op->getName()
               << "' is left over: its object graph is missing or was not "
                  "globalized";
      if (auto call = dyn_cast<func::CallOp>(op))
        return emitModelError(op->getLoc())
               << "cannot compile the call of '" << call.getCallee()
               << "', which was not inlined; the function needs a body";
      return WalkResult::advance();
    });
    return failure(result.wasInterrupted());
  }

  DenseMap<Aliases::Group, Members> findMembers(const Aliases &aliases) {
    DenseMap<Aliases::Group, Members> members;
    auto noteTensors = [&](ValueRange values) {
      for (Value value : values)
        if (holdsMutableTensor(value.getType()))
          members[aliases.getGroup(value)].hasTensor = true;
    };
    getOperation().walk([&](Operation *op) {
      noteTensors(op->getResults());
      if (auto slot = dyn_cast<GlobalSlotOp>(op))
        if (GlobalSlotOp &first = members[aliases.getGroup(slot)].slot; !first)
          first = slot;
      auto function = dyn_cast<func::FuncOp>(op);
      if (!function || function.isExternal())
        return;
      noteTensors(function.getArguments());
      for (BlockArgument input : function.getArguments())
        members[aliases.getGroup(input)].isInput = true;
    });
    return members;
  }

  LogicalResult checkWrites() {
    ModuleOp module = getOperation();
    SymbolTable symbols(module);
    bool valid = true;
    module.walk([&](GlobalSlotSetOp set) {
      reportState(set, symbols.lookup<GlobalSlotOp>(set.getSlot()),
                  "assigned to");
      valid = false;
    });

    Aliases aliases(module);
    DenseMap<Aliases::Group, Members> allMembers = findMembers(aliases);
    for (auto [op, group] : aliases.getWriters()) {
      Members members = allMembers.lookup(group);
      // An unknown op on values and local lists is for the lowering to report.
      if (!members.slot && !members.hasTensor)
        continue;
      valid = false;
      if (isInPlace(op) && members.slot) {
        reportState(op, members.slot, "changed in place");
        continue;
      }
      InFlightDiagnostic diag = emitModelError(op->getLoc())
                                << "cannot compile " << getTorchName(op);
      if (isInPlace(op))
        diag << ": changing " << (members.isInput ? "an input" : "a tensor")
             << " in place is not supported yet; compute a new tensor instead";
      else
        diag << ": it is not supported";
      if (members.slot)
        diag.attachNote() << "it may change '"
                          << getSlotPath(members.slot).getValue() << "'";
    }
    return success(valid);
  }

  LogicalResult checkLeftovers() {
    ModuleOp module = getOperation();
    bool valid = true;
    for (GlobalSlotOp slot : module.getOps<GlobalSlotOp>()) {
      emitError(slot.getLoc())
          << "cannot treat slot '" << getSlotPath(slot).getValue()
          << "' as a constant: "
          << (getSlotInitialization(module)
                  ? "it is public, or its container is returned or yielded"
                  : "no initializer gives it a value");
      valid = false;
    }
    if (!valid)
      return failure();

    WalkResult result = module.walk([](Operation *op) -> WalkResult {
      if (llvm::none_of(op->getOperandTypes(), holdsMutableTensor))
        return WalkResult::advance();
      return emitModelError(op->getLoc())
             << "cannot compile " << getTorchName(op)
             << " on a mutable tensor; use !torch.vtensor";
    });
    return failure(result.wasInterrupted());
  }
};
} // namespace

} // namespace ingle::torch

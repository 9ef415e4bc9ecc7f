//===- Calls.cpp - Makes calls direct, and inlines them -------------------===//

#include "Utils.h"

#include "ingle/Dialect/Ingle/IR/Diagnostics.h"
#include "ingle/Dialect/Ingle/IR/Phase.h"
#include "ingle/Dialect/Torch/Transforms/Passes.h"
#include "ingle/Support/Nesting.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;

namespace ingle::torch {

#define GEN_PASS_DEF_PREPAREFORGLOBALIZEOBJECTGRAPH
#define GEN_PASS_DEF_INLINECALLS
#include "ingle/Dialect/Torch/Transforms/Passes.h.inc"

//===----------------------------------------------------------------------===//
// Direct calls
//===----------------------------------------------------------------------===//

static LogicalResult makeDirect(PrimCallMethodOp call, func::FuncOp callee) {
  auto emitMismatch = [&] {
    InFlightDiagnostic diag = emitModelError(call.getLoc())
                              << "this call of method '" << call.getName()
                              << "' does not fit its type "
                              << callee.getFunctionType();
    diag.attachNote(callee.getLoc()) << "the method is defined here";
    return diag;
  };
  if (callee.getNumArguments() != call.getNumOperands() ||
      callee.getNumResults() != 1)
    return emitMismatch();

  OpBuilder builder(call);
  SmallVector<Value> operands;
  for (auto [value, type] :
       llvm::zip_equal(call.getOperands(), callee.getArgumentTypes())) {
    if (!isSubtype(value.getType(), type))
      return emitMismatch();
    operands.push_back(castValue(builder, call.getLoc(), value, type));
  }
  if (!isSubtype(callee.getResultTypes()[0], call.getType()))
    return emitMismatch();
  auto direct = func::CallOp::create(builder, call.getLoc(), callee, operands);
  call.replaceAllUsesWith(
      castValue(builder, call.getLoc(), direct.getResult(0), call.getType()));
  call.erase();
  return success();
}

static LogicalResult makeDirect(func::CallIndirectOp call) {
  auto callee = call.getCallee().getDefiningOp<func::ConstantOp>();
  if (!callee)
    return emitModelError(call.getLoc())
           << "the function that is called here is chosen at run time; call "
              "each candidate by name, in a branch of its own";
  OpBuilder builder(call);
  call.replaceAllUsesWith(
      func::CallOp::create(builder, call.getLoc(), callee.getValueAttr(),
                           call.getResultTypes(), call.getCalleeOperands()));
  call.erase();
  return success();
}

namespace {
struct PrepareForGlobalizeObjectGraphPass
    : impl::PrepareForGlobalizeObjectGraphBase<
          PrepareForGlobalizeObjectGraphPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (getPhase(module) != Phase::Torch)
      return;
    SymbolTable symbols(module);
    DenseMap<std::pair<StringRef, StringRef>, func::FuncOp> methods;
    for (ClassTypeOp classType : module.getOps<ClassTypeOp>())
      for (MethodOp method : classType.getOps<MethodOp>())
        methods[{classType.getSymName(), method.getName()}] =
            symbols.lookup<func::FuncOp>(method.getFunction());

    module.walk([&](PrimCallMethodOp call) {
      StringRef className = call.getReceiver().getType().getClassName();
      func::FuncOp callee = methods.lookup({className, call.getName()});
      if (!callee)
        emitModelError(call.getLoc())
            << "class '" << className << "' has no method '" << call.getName()
            << "'";
      if (!callee || failed(makeDirect(call, callee)))
        signalPassFailure();
    });
    module.walk([&](func::CallIndirectOp call) {
      if (failed(makeDirect(call)))
        signalPassFailure();
    });
    module.walk([&](func::ConstantOp constant) {
      if (constant.use_empty())
        return constant.erase();
      emitModelError(constant->user_begin()->getLoc())
          << "function '" << constant.getValue()
          << "' is used as a value; it can only be called";
      signalPassFailure();
    });
  }
};
} // namespace

//===----------------------------------------------------------------------===//
// Inlining
//===----------------------------------------------------------------------===//

namespace {
/// Works from the public functions down, so that each op is copied straight to
/// its last place. Upstream's inliner works upwards and canonicalizes as it
/// goes, and leaves recursion without a word.
class Inliner {
public:
  explicit Inliner(SymbolTable &symbols) : symbols(symbols) {}

  LogicalResult flatten(func::FuncOp function) {
    FailureOr<Extent> extent = measure(function, 0);
    if (failed(extent) ||
        failed(budget.spend(extent->inlinedOps, function.getLoc())))
      return failure();
    inlineCallsIn(function);
    return success();
  }

private:
  /// What inlining makes of a function. It is known before the first copy, so
  /// that too much is refused at once.
  struct Extent {
    uint64_t ownOps = 1;
    uint64_t inlinedOps = 0;
    unsigned callDepth = 0;
    /// The most regions that lie between the function and an op.
    unsigned regionDepth = 0;
  };

  /// Null unless `op` calls a function with a body.
  func::FuncOp getCallee(Operation *op) {
    auto call = dyn_cast<func::CallOp>(op);
    auto callee =
        call ? symbols.lookup<func::FuncOp>(call.getCallee()) : nullptr;
    return callee && !callee.isExternal() ? callee : nullptr;
  }

  FailureOr<Extent> measure(func::FuncOp function, unsigned depth) {
    if (auto known = extents.find(function); known != extents.end())
      return known->second;
    active.insert(function);
    Extent extent;
    // Calls are followed after the walk, whose stack would add to theirs.
    SmallVector<std::pair<Operation *, unsigned>> calls;
    function.getBody().walk([&](Block *block) {
      unsigned regions = 0;
      for (Operation *op = block->getParentOp(); op != function;
           op = op->getParentOp())
        ++regions;
      extent.regionDepth = std::max(extent.regionDepth, regions);
      for (Operation &op : *block) {
        ++extent.ownOps;
        if (getCallee(&op))
          calls.emplace_back(&op, regions);
      }
    });
    for (auto [call, regions] : calls)
      if (failed(addCall(extent, getCallee(call), depth + 1, regions,
                         call->getLoc())))
        return failure();
    active.erase(function);
    extents[function] = extent;
    return extent;
  }

  LogicalResult addCall(Extent &caller, func::FuncOp callee, unsigned depth,
                        unsigned regions, Location loc) {
    if (!callee.getBody().hasOneBlock() ||
        !isa<func::ReturnOp>(callee.front().back()))
      return emitModelError(loc)
             << "cannot inline '" << callee.getName()
             << "', which is not one block that ends with a return; branch "
                "with torch.prim.If and torch.prim.Loop";
    if (active.contains(callee))
      return emitModelError(loc)
             << "'" << callee.getName()
             << "' calls itself here; write the recursion as a loop";
    if (depth + extents.lookup(callee).callDepth > kMaxCallDepth)
      return emitModelError(loc)
             << "calls nest more than " << kMaxCallDepth << " deep here";
    FailureOr<Extent> extent = measure(callee, depth);
    if (failed(extent))
      return failure();
    caller.regionDepth =
        std::max(caller.regionDepth, regions + extent->regionDepth);
    // The module and the function count too.
    if (caller.regionDepth + 2 > kMaxNestingDepth)
      return emitModelError(loc) << "once inlined, regions nest more than "
                                 << kMaxNestingDepth << " deep here";
    caller.callDepth = std::max(caller.callDepth, extent->callDepth + 1);
    caller.inlinedOps = llvm::SaturatingAdd(caller.inlinedOps, extent->ownOps,
                                            extent->inlinedOps);
    return success();
  }

  void inlineCallsIn(Operation *root) {
    SmallVector<Operation *> calls;
    root->walk([&](func::CallOp call) { calls.push_back(call); });
    for (Operation *call : calls)
      if (func::FuncOp callee = getCallee(call))
        inlineCall(call, callee);
  }

  void inlineCall(Operation *call, func::FuncOp callee) {
    OpBuilder builder(call);
    IRMapping mapping;
    mapping.map(callee.getArguments(), call->getOperands());
    SmallVector<Operation *> copies;
    for (Operation &op : callee.front().without_terminator())
      copies.push_back(builder.clone(op, mapping));
    for (auto [result, returned] : llvm::zip_equal(
             call->getResults(), callee.front().back().getOperands()))
      result.replaceAllUsesWith(mapping.lookup(returned));
    call->erase();
    for (Operation *copy : copies)
      inlineCallsIn(copy);
  }

  SymbolTable &symbols;
  DenseMap<Operation *, Extent> extents;
  DenseSet<Operation *> active;
  CopyBudget budget;
};
} // namespace

static void eraseUnreachableFunctions(ModuleOp module, SymbolTable &symbols) {
  SetVector<Operation *> live;
  for (Operation &op : module.getOps()) {
    auto function = dyn_cast<func::FuncOp>(op);
    if (!function || !function.isPrivate())
      live.insert(&op);
  }
  for (size_t i = 0; i < live.size(); ++i) {
    auto uses = SymbolTable::getSymbolUses(live[i]);
    if (!uses)
      return;
    for (const SymbolTable::SymbolUse &use : *uses)
      if (Operation *op = symbols.lookup(use.getSymbolRef().getRootReference()))
        live.insert(op);
  }
  for (Operation &op : llvm::make_early_inc_range(module.getOps()))
    if (!live.contains(&op))
      op.erase();
}

namespace {
struct InlineCallsPass : impl::InlineCallsBase<InlineCallsPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (getPhase(module) != Phase::Torch)
      return;
    SymbolTable symbols(module);
    Inliner inliner(symbols);
    for (func::FuncOp function : module.getOps<func::FuncOp>())
      if (!function.isPrivate() && failed(inliner.flatten(function)))
        return signalPassFailure();
    eraseUnreachableFunctions(module, symbols);
  }
};
} // namespace

} // namespace ingle::torch

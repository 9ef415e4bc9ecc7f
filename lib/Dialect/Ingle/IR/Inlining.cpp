//===- Inlining.cpp - Copying ops, within limits --------------------------===//

#include "ingle/Dialect/Ingle/IR/Inlining.h"

#include "ingle/Dialect/Ingle/IR/Diagnostics.h"
#include "ingle/Support/Nesting.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace ingle;

LogicalResult CopyBudget::spend(Operation *op, Location loc) {
  uint64_t numOps = 0;
  op->walk([&](Operation *) { ++numOps; });
  return spend(numOps, loc);
}

LogicalResult CopyBudget::spend(uint64_t numOps, Location loc) {
  constexpr uint64_t kMaxOps = 2'000'000;
  spent = llvm::SaturatingAdd(spent, numOps);
  if (spent <= kMaxOps)
    return success();
  return emitModelError(loc) << "the model grows past " << kMaxOps
                             << " ops here; compile it in parts";
}

namespace {
/// Works from the public functions down, so that each op is copied straight to
/// its last place. Upstream's inliner works upwards and canonicalizes as it
/// goes, and leaves recursion without a word.
class Inliner {
public:
  Inliner(SymbolTable &symbols, function_ref<bool(func::FuncOp)> takes)
      : symbols(symbols), takes(takes) {}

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

  /// Null unless `op` calls a function to inline.
  func::FuncOp getCallee(Operation *op) {
    auto call = dyn_cast<func::CallOp>(op);
    auto callee =
        call ? symbols.lookup<func::FuncOp>(call.getCallee()) : nullptr;
    return callee && !callee.isExternal() && takes(callee) ? callee : nullptr;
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
  function_ref<bool(func::FuncOp)> takes;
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

LogicalResult ingle::inlineCalls(ModuleOp module,
                                 function_ref<bool(func::FuncOp)> takes) {
  SymbolTable symbols(module);
  Inliner inliner(symbols, takes);
  for (func::FuncOp function : module.getOps<func::FuncOp>())
    if (!function.isPrivate() && failed(inliner.flatten(function)))
      return failure();
  eraseUnreachableFunctions(module, symbols);
  return success();
}

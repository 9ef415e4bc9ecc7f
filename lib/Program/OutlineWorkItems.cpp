//===- OutlineWorkItems.cpp - Bodies of parallel loops as functions -------===//

#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Diagnostics.h"
#include "ingle/Dialect/Ingle/IR/FunctionInfo.h"
#include "ingle/Dialect/Ingle/IR/Phase.h"
#include "ingle/Program/Passes.h"
#include "ingle/Runtime/ABI.h"
#include "ingle/Support/Types.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

namespace ingle {
#define GEN_PASS_DEF_OUTLINEWORKITEMS
#include "ingle/Program/Passes.h.inc"
} // namespace ingle

using namespace mlir;
using namespace ingle;

/// Whether a work item should compute a value again, rather than be given it.
/// Then LLVM sees the constants, and which argument each view comes from.
static bool isRepeated(Operation *op) {
  // The views of a workspace are its distinct buffers.
  return op && op->getNumRegions() == 0 && isPure(op) &&
         !isa<memref::ViewOp>(op);
}

/// Splits what `loop` uses from outside into ops to repeat, in order, and
/// values to pass.
static void findCaptures(scf::ParallelOp loop, SetVector<Operation *> &repeated,
                         SetVector<Value> &passed) {
  SetVector<Value> used;
  getUsedValuesDefinedAbove(loop.getRegion(), used);
  SmallVector<Value> pending(llvm::reverse(used));
  while (!pending.empty()) {
    Operation *op = pending.back().getDefiningOp();
    if (!isRepeated(op)) {
      passed.insert(pending.pop_back_val());
      continue;
    }
    size_t size = pending.size();
    for (Value operand : op->getOperands())
      if (!passed.contains(operand) &&
          !repeated.contains(operand.getDefiningOp()))
        pending.push_back(operand);
    if (pending.size() == size) {
      repeated.insert(op);
      pending.pop_back();
    }
  }
}

static void outline(scf::ParallelOp loop, func::FuncOp parent,
                    SymbolTable &symbols) {
  SetVector<Operation *> repeated;
  SetVector<Value> passed;
  findCaptures(loop, repeated, passed);
  passed.insert(loop.getInductionVars().front());
  ValueRange operands = passed.getArrayRef();

  OpBuilder builder(loop.getContext());
  auto item =
      func::FuncOp::create(parent.getLoc(), (parent.getName() + ".item").str(),
                           builder.getFunctionType(operands, {}));
  item.setPrivate();
  item->setAttr(kWorkItemAttr, builder.getUnitAttr());
  if (Attribute target = parent->getAttr(kTargetAttr))
    item->setAttr(kTargetAttr, target);
  symbols.insert(item, std::next(parent->getIterator()));

  Block *body = item.addEntryBlock();
  IRMapping mapping;
  mapping.map(operands, body->getArguments());
  builder.setInsertionPointToEnd(body);
  for (Operation *op : repeated)
    builder.clone(*op, mapping);
  for (Operation &op : loop.getBody()->without_terminator())
    builder.clone(op, mapping);
  func::ReturnOp::create(builder, parent.getLoc());

  Operation *terminator = loop.getBody()->getTerminator();
  while (Operation *last = terminator->getPrevNode())
    last->erase();
  builder.setInsertionPoint(terminator);
  func::CallOp::create(builder, loop.getLoc(), item, operands);
}

static bool needsOutlining(scf::ParallelOp loop, const SymbolTable &symbols) {
  if (loop.getNumLoops() != 1 || loop.getNumResults() != 0 ||
      !isZeroInteger(loop.getLowerBound().front()) ||
      !isOneInteger(loop.getStep().front()))
    return false;
  auto call = dyn_cast<func::CallOp>(loop.getBody()->front());
  return !call || !symbols.lookup(call.getCallee())->hasAttr(kWorkItemAttr);
}

/// In a loop, scratch would take more stack with each iteration.
static LogicalResult hoistScratch(func::FuncOp function) {
  SmallVector<memref::AllocaOp> allocas;
  function.walk([&](memref::AllocaOp alloca) { allocas.push_back(alloca); });
  int64_t total = 0;
  int64_t limit =
      function->hasAttr(kWorkItemAttr) ? abi::kScratchBytes : abi::kStackBytes;
  for (memref::AllocaOp alloca : llvm::reverse(allocas)) {
    std::optional<int64_t> bytes = getBufferBytes(alloca.getType());
    total += llvm::alignTo(bytes.value_or(0), abi::kAlignment);
    if (!bytes || alloca->getNumOperands() != 0 || total > limit)
      return emitModelError(alloca.getLoc())
             << "the scratch memory of @" << function.getName()
             << " must be scalars that take a fixed " << limit / 1024
             << " KiB or less in all, but it has " << alloca.getType();
    if (!alloca.getAlignment())
      alloca.setAlignment(abi::kAlignment);
    Block &entry = function.front();
    alloca->moveBefore(&entry, entry.begin());
  }
  return success();
}

namespace {
struct OutlineWorkItemsPass
    : ingle::impl::OutlineWorkItemsBase<OutlineWorkItemsPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (isLibrary(module))
      return;
    SymbolTable symbols(module);

    // The runtime's parallel loops do not nest.
    DenseSet<Operation *> serial;
    for (auto function : module.getOps<func::FuncOp>())
      function.walk([&](func::CallOp call) {
        if (!function.isPublic() || call->getParentOfType<scf::ParallelOp>())
          serial.insert(symbols.lookup(call.getCallee()));
      });

    // Each new function follows its parent, so this loop visits it too.
    for (auto function : module.getOps<func::FuncOp>()) {
      if (getPhase(function) != Phase::Loops)
        continue;
      if (!serial.contains(function) && !function->hasAttr(kWorkItemAttr))
        function.walk<WalkOrder::PreOrder>([&](scf::ParallelOp loop) {
          if (needsOutlining(loop, symbols))
            outline(loop, function, symbols);
          return WalkResult::skip();
        });
      if (failed(hoistScratch(function)))
        return signalPassFailure();
    }
  }
};
} // namespace

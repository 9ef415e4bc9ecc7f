//===- EmitLoops.cpp - Kernels as loops or launches -----------------------===//
//
// Each te.kernel is handed to the back end of its function, with a mapping from
// the kernel's tensors to their buffers. The emitters read sizes from the te
// ops around the kernel, so those are erased only once all kernels are done.
//
//===----------------------------------------------------------------------===//

#include "ingle/Backend/Backend.h"
#include "ingle/Backend/Common/KernelBuilder.h"
#include "ingle/Backend/Common/LoopNests.h"
#include "ingle/Backend/Passes.h"
#include "ingle/Dialect/Ingle/IR/Diagnostics.h"
#include "ingle/Dialect/Ingle/IR/FunctionInfo.h"
#include "ingle/Dialect/Ingle/IR/Phase.h"
#include "ingle/Dialect/TE/Analysis/Accesses.h"
#include "ingle/Dialect/TE/Analysis/Buffers.h"
#include "ingle/Dialect/TE/Analysis/Limits.h"
#include "ingle/Dialect/TE/Analysis/Structure.h"
#include "ingle/Support/Types.h"
#include "ingle/Support/Walks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/X86Vector/X86VectorDialect.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Threading.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"
#include "mlir/Transforms/RegionUtils.h"

namespace ingle {
#define GEN_PASS_DEF_EMITLOOPS
#include "ingle/Backend/Passes.h.inc"
} // namespace ingle

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

namespace {
class FunctionEmitter {
public:
  FunctionEmitter(func::FuncOp function, bool wantsScalarCode)
      : function(function), backend(getBackend(function)),
        isScalar(wantsScalarCode && !backend.hasOwnMemory()),
        builder(function.getLoc(), mapping) {}
  LogicalResult run();

private:
  void mapBuffers(KernelOp kernel);
  LogicalResult emitUnscheduled(Operation *op);
  LogicalResult emitKernel(KernelOp kernel);
  LogicalResult emit(Operation *op);
  LogicalResult emit(Region &region);

  func::FuncOp function;
  const Backend &backend;
  /// Whether scans, scatters and copies bypass the back end.
  bool isScalar;
  /// The buffer of each tensor, and the value of each size.
  IRMapping mapping;
  KernelBuilder builder;
  /// The kernel that the function's schedule is for, or null.
  Operation *scheduled = nullptr;
  /// What has been emitted, in order.
  SmallVector<Operation *> replaced;
};
} // namespace

void FunctionEmitter::mapBuffers(KernelOp kernel) {
  mapping.map(kernel.getBody()->getArguments(), kernel.getInputs());
  mapping.map(kernel.getReturned(), kernel.getOutputs());
  for (SizedOp sized : kernel.getOps<SizedOp>())
    mapping.map(sized.getResult(), mapping.lookup(sized.getTensor()));
  visitUsedValuesDefinedAbove(kernel->getRegions(), [&](OpOperand *use) {
    mapping.map(use->get(), mapping.lookupOrDefault(use->get()));
  });
}

LogicalResult FunctionEmitter::emitUnscheduled(Operation *op) {
  builder.setLoc(op->getLoc());
  if (!llvm::all_of(op->getResults(),
                    [&](Value result) { return mapping.contains(result); }))
    return emitModelError(op->getLoc())
           << "cannot compile " << op->getName().getStringRef()
           << ": a result has no buffer; return it from its te.kernel, or give "
              "the function a te.schedule";
  if (auto sort = dyn_cast<SortOp>(op))
    return backend.emitSort(builder, sort);
  if (auto attention = dyn_cast<AttentionOp>(op)) {
    if (!backend.hasKernelFor(attention))
      return emitModelError(op->getLoc())
             << "cannot compile te.attention: " << backend.getTarget().name
             << " has no kernel for this one; run --te-expand-attention first";
    backend.emitAttention(builder, attention);
    return success();
  }
  auto scatter = dyn_cast<ScatterOp>(op);
  if (scatter && (llvm::is_contained(getExtents(scatter), 0) ||
                  llvm::is_contained(getSizes(scatter.getResult()), 0)))
    return success();
  if (isScalar && scatter)
    emitParallelScatter(builder, scatter, loopOverPoints);
  else if (isScalar && isa<ScanOp>(op))
    emitPlainLoops(builder, op, loopOverPoints);
  else if (scatter)
    backend.emitScatter(builder, scatter);
  else
    backend.emitPlain(builder, op);
  return success();
}

LogicalResult FunctionEmitter::emitKernel(KernelOp kernel) {
  mapBuffers(kernel);
  if (kernel == scheduled) {
    backend.emitTask(builder, function);
    return success();
  }
  for (Operation &op : kernel.getBody()->without_terminator())
    if (!isa<SizedOp>(op) && failed(emitUnscheduled(&op)))
      return failure();
  return success();
}

/// Whether a copy is as bufferization makes them. Others are left to upstream.
static bool copiesWholeBuffer(memref::CopyOp copy) {
  auto type = dyn_cast<MemRefType>(copy.getSource().getType());
  if (!type || type != copy.getTarget().getType() || !isDense(type) ||
      llvm::any_of(copy->getOperands(), liesOnHost))
    return false;
  Type element = type.getElementType();
  return element.isIntOrFloat() &&
         llvm::is_contained({8U, 16U, 32U, 64U},
                            element.getIntOrFloatBitWidth()) &&
         (!type.hasStaticShape() || getBufferBytes(type));
}

/// Emits what takes the place of `op` before it, unless `op` is to stay.
LogicalResult FunctionEmitter::emit(Operation *op) {
  builder.setLoc(op->getLoc());
  builder.setInsertionPoint(op);
  if (auto kernel = dyn_cast<KernelOp>(op)) {
    if (failed(emitKernel(kernel)))
      return failure();
  } else if (auto size = dyn_cast<SizeOp>(op)) {
    IndexExpr value =
        fromAffineMap(size.getMap(), size.getSizes(), nullptr).front();
    mapping.map(size.getResult(), builder.materialize(value));
  } else if (auto bounded = dyn_cast<BoundedOp>(op)) {
    mapping.map(bounded.getResult(),
                mapping.lookupOrDefault(bounded.getSize()));
  } else if (auto copy = dyn_cast<memref::CopyOp>(op);
             copy && !isScalar && copiesWholeBuffer(copy)) {
    backend.emitCopy(builder, copy.getSource(), copy.getTarget());
  } else {
    return success();
  }
  replaced.push_back(op);
  return success();
}

/// Visits the regions that the function itself runs. One of several blocks is
/// left out, as its ops may come before those that they use.
LogicalResult FunctionEmitter::emit(Region &region) {
  if (!region.hasOneBlock())
    return success();
  for (Operation &op : region.front()) {
    if (failed(emit(&op)))
      return failure();
    if (isa_and_present<scf::SCFDialect>(op.getDialect()))
      for (Region &inner : op.getRegions())
        if (failed(emit(inner)))
          return failure();
  }
  return success();
}

LogicalResult FunctionEmitter::run() {
  if (function->hasAttr(kScheduleAttr)) {
    if (failed(verifySchedule(function)))
      return failure();
    scheduled = getStages(function.getBody()).front()->getParentOp();
  }
  if (failed(emit(function.getBody())))
    return failure();
  for (Operation *op : replaced)
    for (Value result : op->getResults())
      result.replaceAllUsesWith(mapping.lookup(result));
  for (Operation *op : replaced)
    op->erase();
  function->removeAttr(kScheduleAttr);

  auto refuse = [](KernelOp kernel) -> WalkResult {
    return emitModelError(kernel.getLoc())
           << "cannot compile this te.kernel: it must be in scf ops or in the "
              "function itself, and each region around it must have one block";
  };
  return failure(function.walk(refuse).wasInterrupted());
}

/// Bufferization and the emitters leave repeated, invariant and unused ops.
static void cleanUp(func::FuncOp function) {
  IRRewriter rewriter(function.getContext());
  auto simplify = [&] {
    eraseUnused(function);
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, function);
  };
  simplify();
  // Work items recompute what they need, which is cheaper than passing it in.
  function.walk([](scf::ForOp loop) { moveLoopInvariantCode(loop); });
  simplify();
}

namespace {
struct EmitLoopsPass : ingle::impl::EmitLoopsBase<EmitLoopsPass> {
  using Base::Base;
  void runOnOperation() override {
    SmallVector<func::FuncOp> functions;
    bool hasKernels = false;
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      Phase phase = getPhase(function);
      if (phase < Phase::Buffers)
        continue;
      if (failed(verifyLimits(function)))
        return signalPassFailure();
      functions.push_back(function);
      hasKernels |= phase == Phase::Buffers;
    }

    auto emitFunction = [&](func::FuncOp function) {
      if (failed(FunctionEmitter(function, scalar).run()))
        return failure();
      // A module that was loops already stays as its author wrote it.
      if (hasKernels)
        cleanUp(function);
      return success();
    };
    if (failed(failableParallelForEach(&getContext(), functions, emitFunction)))
      signalPassFailure();
  }
};
} // namespace

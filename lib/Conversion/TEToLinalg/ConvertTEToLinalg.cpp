//===- ConvertTEToLinalg.cpp - Tensor expressions as upstream's ops -------===//

#include "Conversion.h"

#include "ingle/Conversion/TEToLinalg/Passes.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Diagnostics.h"
#include "ingle/Dialect/Ingle/IR/Phase.h"
#include "ingle/Dialect/TE/Analysis/Limits.h"
#include "ingle/Dialect/TE/Transforms/Passes.h"
#include "ingle/Optimize/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/ADT/TypeSwitch.h"

namespace ingle {
#define GEN_PASS_DEF_CONVERTTETOLINALG
#include "ingle/Conversion/TEToLinalg/Passes.h.inc"
} // namespace ingle

using namespace mlir;

namespace ingle::to_linalg {

/// Reports each kind of op that has no conversion, where it first occurs.
static LogicalResult verifyConvertible(ModuleOp module) {
  if (getPhase(module) == Phase::Torch)
    return emitError(module.getLoc()) << "cannot convert the torch dialect to "
                                         "linalg; run --ingle-to-te first";
  DenseSet<OperationName> refused;
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    auto refuse = [&] {
      return emitModelError(op->getLoc())
             << "cannot convert " << op->getName().getStringRef()
             << " to linalg: ";
    };
    bool isLate =
        isa<te::DotOp, te::InvokeOp, te::KernelOp, te::LookupOp>(op) ||
        op->getName().getDialectNamespace() == "lazy";
    auto external = dyn_cast<te::ExternalOp>(op);
    if ((!isLate && !external) || !refused.insert(op->getName()).second)
      return;
    if (external)
      refuse() << external.getOrigin()
               << " is a C function that only Ingle's runtime can call; state "
                  "it with PyTorch's ops";
    else
      refuse() << "convert the output of --ingle-to-te, not a later stage";
  });
  return failure(!refused.empty() || failed(te::verifyLimits(module)));
}

/// Moves what is the same for every element out of `root`, since pads, offsets
/// and identities must exist before a linalg op.
static void hoistInvariants(Operation *root) {
  Nest nest = {root, {}, {}};
  root->walk([&](Operation *op) {
    if (op != root && isPure(op) && op->getNumRegions() == 0 &&
        !op->hasTrait<OpTrait::IsTerminator>() &&
        llvm::all_of(op->getOperands(),
                     [&](Value operand) { return nest.isOutside(operand); }))
      op->moveBefore(root);
  });
}

static void convertTensorOps(ModuleOp module) {
  SmallVector<Operation *> found;
  module.walk([&](Operation *op) {
    if (isa<te::ComputeOp, te::ScanOp, te::ScatterOp, te::SortOp>(op))
      found.push_back(op);
  });
  for (Operation *op : llvm::reverse(found)) {
    hoistInvariants(op);
    Ops ops(op->getLoc(), op);
    Values results =
        TypeSwitch<Operation *, Values>(op)
            .Case([&](te::ComputeOp own) { return emitCompute(ops, own); })
            .Case([&](te::ScanOp own) { return emitScan(ops, own); })
            .Case([&](te::ScatterOp own) { return emitScatter(ops, own); })
            .Case([&](te::SortOp own) { return emitSort(ops, own); });
    op->replaceAllUsesWith(results);
    op->erase();
  }
}

/// Drops the attributes of te. Those of ingle stay, since they say what the
/// arguments are, and their values are builtin.
static void dropAttributes(Operation *op) {
  for (NamedAttribute attr : llvm::to_vector(op->getDiscardableAttrs()))
    if (attr.getName().getValue().starts_with("te."))
      op->removeDiscardableAttr(attr.getName());
}

/// Whether the argument is state for which the function returns a new value.
static bool isReplaced(func::FuncOp function, unsigned argument) {
  Attribute name = function.getArgAttr(argument, kNameAttr);
  return function.getArgAttr(argument, kStateAttr) &&
         llvm::any_of(
             llvm::seq(function.getNumResults()), [&](unsigned result) {
               return function.getResultAttr(result, kStateAttr) &&
                      function.getResultAttr(result, kNameAttr) == name;
             });
}

/// Upstream's bufferization would otherwise reuse the memory of an input, a
/// weight, or state that the function only reads.
static void protectArguments(func::FuncOp function) {
  if (!function.isPublic())
    return;
  for (auto [number, type] : llvm::enumerate(function.getArgumentTypes()))
    if (isa<TensorType>(type) && !isReplaced(function, number))
      function.setArgAttr(number, "bufferization.writable",
                          BoolAttr::get(function.getContext(), false));
}

/// Copies a slice wherever more is done with it than to read it. At a
/// function's boundary, upstream's bufferization casts a slice whose strides
/// are dynamic to a dense memref, and its rows are then read from the wrong
/// places.
static void copyWhereEscaping(Value slice) {
  for (OpOperand &use : llvm::make_early_inc_range(slice.getUses())) {
    Operation *user = use.getOwner();
    if (isa<tensor::CastOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp>(
            user)) {
      copyWhereEscaping(user->getResult(0));
      continue;
    }
    auto updates = dyn_cast<DestinationStyleOpInterface>(user);
    if (updates ? !updates.isDpsInit(&use)
                : isa<tensor::DimOp, tensor::ExtractOp, tensor::ExtractSliceOp,
                      tensor::PadOp>(user))
      continue;
    Ops ops(slice.getLoc(), user);
    Value empty = tensor::EmptyOp::create(ops, getTensorExtents(ops, slice),
                                          getElementTypeOrSelf(slice));
    use.set(linalg::CopyOp::create(ops, slice, empty).getResult(0));
  }
}

namespace {
struct ConvertTEToLinalgPass
    : ingle::impl::ConvertTEToLinalgBase<ConvertTEToLinalgPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    OpPassManager before(ModuleOp::getOperationName()), after = before;
    before.addNestedPass<func::FuncOp>(
        te::createExpandAttention({/*all=*/true}));
    before.addNestedPass<func::FuncOp>(
        te::createWidenSums({/*cascades=*/false}));
    // This also replaces a generic that only copies by its operand.
    after.addPass(createCanonicalizerPass());
    after.addPass(createCSEPass());

    if (failed(verifyConvertible(module)) ||
        failed(runPipeline(before, module)) ||
        failed(makeWeightsConstants(module)))
      return signalPassFailure();
    convertTensorOps(module);
    convertScalarOps(module);
    module.walk(dropAttributes);
    module.walk(protectArguments);
    if (failed(runPipeline(after, module)))
      return signalPassFailure();
    module.walk([](tensor::ExtractSliceOp slice) { copyWhereEscaping(slice); });
  }
};
} // namespace

} // namespace ingle::to_linalg

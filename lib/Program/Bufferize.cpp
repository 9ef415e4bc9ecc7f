//===- Bufferize.cpp - A buffer for each tensor ---------------------------===//

#include "FunctionBufferizer.h"

#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Phase.h"
#include "ingle/Dialect/TE/Analysis/Limits.h"
#include "ingle/Dialect/TE/Analysis/Quotient.h"
#include "ingle/Program/Passes.h"
#include "ingle/Support/Types.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Threading.h"

namespace ingle {
#define GEN_PASS_DEF_BUFFERIZE
#include "ingle/Program/Passes.h.inc"
} // namespace ingle

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

/// The caller allocates a result, so it must be able to work out the shape that
/// the callee will give it.
static LogicalResult findShapes(func::CallOp call, func::FuncOp callee,
                                CallShapes &shapes) {
  bool isKnown = true;
  auto inCaller = [&](const Symbol &symbol) -> Size {
    if (Size known = Size::of(symbol.value); !symbol.axis && known.isStatic())
      return known;
    auto bounded = symbol.value.getDefiningOp<BoundedOp>();
    auto argument =
        dyn_cast<BlockArgument>(bounded ? bounded.getSize() : symbol.value);
    isKnown &= argument && argument.getOwner() == &callee.front();
    if (!isKnown)
      return 0;
    return Size(Symbol{call.getOperand(argument.getArgNumber()), symbol.axis});
  };
  OpBuilder builder(call);
  for (OpResult result : call.getResults()) {
    if (!FunctionBufferizer::isDynamicTensor(result.getType()))
      continue;
    isKnown &= callee.getBody().hasOneBlock() &&
               isa<RankedTensorType>(result.getType());
    if (isKnown)
      for (const Size &size :
           getSizes(callee.front().back().getOperand(result.getResultNumber())))
        shapes[result].push_back(
            substituteInQuotients(size, builder, inCaller));
  }
  if (!isKnown)
    return emitError(call.getLoc())
           << "cannot compile the call of @" << callee.getName()
           << ": the shapes of its results must follow from its arguments";
  return success();
}

/// Such a function has no output for a state that it is given.
static bool writesState(func::FuncOp function) {
  return function.isPublic() &&
         llvm::any_of(llvm::seq(function.getNumResults()), [&](unsigned i) {
           return function.getResultAttr(i, kStateAttr) != nullptr;
         });
}

using FunctionSet = SetVector<func::FuncOp>;

/// A call and its callee change their signatures together, or not at all.
static LogicalResult verifyCall(func::CallOp call, func::FuncOp callee,
                                const FunctionSet &functions) {
  auto refuse = [&] {
    return emitError(call.getLoc())
           << "cannot compile the call of @" << callee.getName() << ": ";
  };
  if (writesState(callee))
    return refuse() << "it is a method that writes state";
  if (hasTensors(call) &&
      !(functions.contains(callee) &&
        functions.contains(call->getParentOfType<func::FuncOp>())))
    return refuse() << "both it and its caller must be a func.func with no "
                       "torch op or type; run --ingle-to-te first";
  return success();
}

namespace {
struct BufferizePass : ingle::impl::BufferizeBase<BufferizePass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (failed(verifyLimits(module)))
      return signalPassFailure();
    FunctionSet functions;
    for (auto function : module.getOps<func::FuncOp>())
      if (Phase phase = getPhase(function);
          phase == Phase::Tensors || phase == Phase::Lazy)
        functions.insert(function);

    SymbolTable symbols(module);
    CallShapes shapes;
    auto visit = [&](func::CallOp call) -> WalkResult {
      // A nested module has functions of its own.
      if (SymbolTable::getNearestSymbolTable(call) != module)
        return success();
      auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
      return failure(failed(verifyCall(call, callee, functions)) ||
                     failed(findShapes(call, callee, shapes)));
    };
    auto bufferize = [&](func::FuncOp function) {
      return FunctionBufferizer(function, shapes).run();
    };
    if (module.walk(visit).wasInterrupted() ||
        failed(failableParallelForEach(&getContext(), functions, bufferize)))
      signalPassFailure();
  }
};
} // namespace

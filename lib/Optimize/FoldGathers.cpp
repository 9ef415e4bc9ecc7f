//===- FoldGathers.cpp - Multiply by gathered matrices where they lie -----===//
//
// `w[ids]` is a compute of its own, which copies a matrix for each row. Views,
// and the ops that decode an element, may lie between it and the product:
//
//   w --gather--> [r, n, k] --transpose--> [r, k, n] --load--> product
//
// The pass substitutes that chain into a copy of the product, and keeps the
// copy if it is still a contraction, and a better one.
//
//===----------------------------------------------------------------------===//

#include "PickedMatrix.h"
#include "Weights.h"
#include "ingle/Backend/Backend.h"
#include "ingle/Backend/Common/ContractionPlan.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Phase.h"
#include "ingle/Dialect/TE/Analysis/Updates.h"
#include "ingle/Dialect/TE/Transforms/Rewriting.h"
#include "ingle/Optimize/Passes.h"
#include "ingle/Support/Walks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/CSE.h"

namespace ingle::te {
#define GEN_PASS_DEF_FOLDGATHERS
#include "ingle/Optimize/Passes.h.inc"
} // namespace ingle::te

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

/// Whether a compute only loads elements, and does arithmetic on them.
static bool isArithmeticMap(ComputeOp compute) {
  return compute && compute.getNumResults() == 1 &&
         llvm::all_of(*compute.getBody(), [](Operation &op) {
           return isa<LoadOp, YieldOp>(op) ||
                  isa_and_present<arith::ArithDialect>(op.getDialect());
         });
}

/// Whether data gives some subscripts of a load, and indices give others.
static bool gathersSlices(LoadOp load) {
  return llvm::any_of(load.getDims(), isIndex) &&
         !llvm::all_of(load.getDims(), isIndex);
}

namespace {
class GatherFolder {
public:
  GatherFolder(func::FuncOp function, const Backend &backend);
  /// Comes for each compute in order.
  void visit(ComputeOp compute);

  bool hasChanged = false;

private:
  bool readsGathered(LoadOp load) const {
    return distances.contains(load.getTensor()) && !load.getPad() &&
           llvm::all_of(load.getDims(), isIndex);
  }
  void noteIfGathered(ComputeOp compute);
  bool substituteDownToGathers(LoadOp load);
  bool gainsByFolding(ComputeOp folded) const;
  bool tryToFold(ComputeOp compute, LoadOp operand);

  const Backend &backend;
  ConstantSet constants;
  /// For each tensor that comes from a gather: how many maps lie between.
  DenseMap<Value, int64_t> distances;
};
} // namespace

GatherFolder::GatherFolder(func::FuncOp function, const Backend &backend)
    : backend(backend) {
  constants.insert_range(function.getArguments().drop_front(
      getNumInputs(function, function.getNumArguments())));
}

void GatherFolder::noteIfGathered(ComputeOp compute) {
  // What follows from weights alone is gathered once, ahead of time.
  if (!isArithmeticMap(compute) || constants.contains(compute.getResult(0)))
    return;
  SmallVector<LoadOp> loads = getLoads(compute);
  if (llvm::any_of(loads, gathersSlices)) {
    distances[compute.getResult(0)] = 0;
    return;
  }
  // Each load of a gathered tensor stands for a copy of its chain.
  int64_t distance = 0;
  for (LoadOp load : loads)
    if (readsGathered(load))
      distance += distances.at(load.getTensor()) + 1;
  constexpr int64_t kMaxDistance = 24;
  if (distance > 0 && distance <= kMaxDistance)
    distances[compute.getResult(0)] = distance;
}

/// Returns false if it has had to stop on the way.
bool GatherFolder::substituteDownToGathers(LoadOp load) {
  auto producer = load.getTensor().getDefiningOp<ComputeOp>();
  IndexExprs at = getSubscripts(load);
  if (!staysSimple(producer, at) ||
      wouldOutliveUpdate(producer, getTensorOp(load)))
    return false;
  OpBuilder builder(load);
  load.replaceAllUsesWith(inlineBody(builder, producer, at).front());

  // The new loads are the last before the old one.
  SmallVector<LoadOp> added;
  size_t count =
      distances.at(load.getTensor()) == 0 ? 0 : getLoads(producer).size();
  for (Operation *op = load->getPrevNode(); added.size() < count;
       op = op->getPrevNode())
    if (auto inner = dyn_cast<LoadOp>(op))
      added.push_back(inner);
  load.erase();
  return llvm::all_of(added, [&](LoadOp inner) {
    return !readsGathered(inner) || substituteDownToGathers(inner);
  });
}

/// Works out the choice before the sum, and once for a matrix and its scales,
/// so that an epilogue can use it too.
static void hoistChoice(ReduceOp reduce) {
  Block *body = reduce.getBody();
  for (Operation &op : llvm::make_early_inc_range(body->without_terminator()))
    if (op.getNumRegions() == 0 &&
        llvm::all_of(op.getResultTypes(),
                     [](Type type) { return type.isIntOrIndex(); }) &&
        llvm::all_of(op.getOperands(), [&](Value operand) {
          return operand.getParentBlock() != body;
        }))
      op.moveBefore(reduce);
  IRRewriter rewriter(reduce.getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, getTensorOp(reduce));
}

bool GatherFolder::gainsByFolding(ComputeOp folded) const {
  std::optional<Contraction> product = Contraction::match(folded);
  std::optional<PickedMatrix> picked =
      product ? PickedMatrix::find(*product) : std::nullopt;
  // Gathered activations that meet a weight are the product's rows.
  if (!picked || constants.contains(picked->other.load.getTensor()))
    return false;
  // Many rows repay a copy, unless the matrices can be packed ahead of time.
  return !picked->servesManyRows() ||
         (constants.contains(picked->matrix.load.getTensor()) &&
          backend.planContraction(*product, constants));
}

bool GatherFolder::tryToFold(ComputeOp compute, LoadOp operand) {
  IRMapping mapping;
  auto folded = cast<ComputeOp>(OpBuilder(compute).clone(*compute, mapping));
  auto load = mapping.lookup(operand.getResult()).getDefiningOp<LoadOp>();
  auto reduce = cast<ReduceOp>(load->getParentOp());
  if (!substituteDownToGathers(load) || !gainsByFolding(folded)) {
    folded.erase();
    return false;
  }
  hoistChoice(reduce);
  compute->replaceAllUsesWith(folded);
  compute.erase();
  return true;
}

void GatherFolder::visit(ComputeOp compute) {
  noteIfConstant(compute, constants);
  noteIfGathered(compute);
  if (llvm::none_of(getLoads(compute),
                    [&](LoadOp load) { return readsGathered(load); }))
    return;
  std::optional<Contraction> product = Contraction::match(compute);
  if (!product || !hasFixedExtents(compute) ||
      product->estimateProducts() == 0 || PickedMatrix::find(*product))
    return;
  for (LoadOp operand : {product->rhs.load, product->lhs.load})
    if (readsGathered(operand) && tryToFold(compute, operand)) {
      hasChanged = true;
      return;
    }
}

namespace {
struct FoldGathersPass : te::impl::FoldGathersBase<FoldGathersPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!function.isPublic() || function->hasAttr(kTaskAttr) ||
        function->hasAttr(kScheduleAttr) ||
        getPhase(function) != Phase::Tensors)
      return;
    SmallVector<ComputeOp> computes;
    function.walk([&](ComputeOp compute) { computes.push_back(compute); });
    GatherFolder folder(function, getBackend(function));
    for (ComputeOp compute : computes)
      folder.visit(compute);
    if (folder.hasChanged)
      eraseUnused(function);
  }
};
} // namespace

//===- CollapseScatters.cpp - Make scatters cost only what they write -----===//

#include "ingle/Dialect/TE/Transforms/Rewriting.h"

#include "ingle/Dialect/Ingle/IR/Phase.h"
#include "ingle/Dialect/TE/Analysis/Updates.h"
#include "ingle/Dialect/TE/Transforms/Passes.h"
#include "ingle/Support/Walks.h"

#include "mlir/IR/PatternMatch.h"

namespace ingle::te {
#define GEN_PASS_DEF_COLLAPSESCATTERS
#include "ingle/Dialect/TE/Transforms/Passes.h.inc"
} // namespace ingle::te

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

/// The load, if a compute or a scatter only passes on what that reads.
static LoadOp getMovedLoad(Operation *op) {
  if (!isa_and_present<ComputeOp, ScatterOp>(op) || op->getNumResults() != 1)
    return nullptr;
  Block &body = op->getRegion(0).front();
  auto load = body.getTerminator()->getOperand(0).getDefiningOp<LoadOp>();
  return load && load->getBlock() == &body && !load.getPad() ? load : nullptr;
}

/// Moves scalar ops that use no index out of a body, so that a view and a
/// scatter at one run-time position come to use one value for it.
static void hoistInvariants(Operation *op) {
  Block &body = op->getRegion(0).front();
  for (Operation &inner : llvm::make_early_inc_range(body.without_terminator()))
    if (!isa<LoadOp, ReduceOp>(inner) &&
        llvm::none_of(inner.getOperands(), [&](Value operand) {
          return operand.getParentBlock() == &body;
        }))
      inner.moveBefore(op);
}

/// Whether each index of `scatter` has a subscript to itself.
static bool putsEachElementOnce(ScatterOp scatter) {
  IndexExprs subscripts = getSubscripts(scatter.getPut());
  return llvm::all_of(scatter.getIndices(), [&](Value index) {
    auto isOwn = [&](const IndexExpr &subscript) {
      return subscript.getStride(index).value_or(0) != 0 &&
             llvm::none_of(subscript.getVariables(), [&](Value other) {
               return other != index &&
                      other.getParentBlock() == scatter.getBody();
             });
    };
    return getExtent(index) == 1 || llvm::any_of(subscripts, isOwn);
  });
}

namespace {
/// Elements of a tensor.
struct Place {
  Value tensor;
  IndexExprs at;

  /// What `op` reads, if it is a view or a scatter of one.
  static std::optional<Place> readBy(Operation *op) {
    LoadOp load = getMovedLoad(op);
    if (!load || llvm::any_of(load.getDims(), [&](Value index) {
          return !isIndex(index) && index.getParentBlock() == load->getBlock();
        }))
      return std::nullopt;
    return Place{load.getTensor(), getSubscripts(load)};
  }

  /// Steps to the same elements of the source, if the tensor is a view.
  bool enterView() {
    auto view = tensor.getDefiningOp<ComputeOp>();
    std::optional<Place> source = readBy(view);
    if (!source || !staysSimple(view, at))
      return false;
    for (IndexExpr &subscript : source->at)
      subscript = subscript.substitute(view.getIndices(), at);
    *this = *source;
    return true;
  }

  /// Whether these are the elements of `op`'s result that `op` writes.
  bool isWrittenBy(Operation *op) const {
    if (auto scatter = dyn_cast<ScatterOp>(op))
      return tensor == scatter.getDestination() &&
             at == getSubscripts(scatter.getPut());
    return tensor.getType() == op->getResult(0).getType() &&
           getSizes(tensor) == getExtents(op) &&
           at == getIndexExprs(cast<ComputeOp>(op).getIndices());
  }
};

struct CollapseScattersPass
    : te::impl::CollapseScattersBase<CollapseScattersPass> {
  void runOnOperation() override;
  Value collapse(Operation *outer);
  Value getBase(ScatterOp scatter);

  /// For each scatter, the tensor that its chain of scatters starts from.
  DenseMap<Operation *, Value> bases;
};
} // namespace

Value CollapseScattersPass::getBase(ScatterOp scatter) {
  Operation *previous = scatter.getDestination().getDefiningOp();
  return bases.contains(previous) && previous->getBlock() == scatter->getBlock()
             ? bases[previous]
             : scatter.getDestination();
}

/// Makes a scatter into (an update of) `view` one into `whole`, which is (the
/// same update of) the tensor that is `depth` views below.
static void widen(ScatterOp scatter, Value view, unsigned depth, Value whole) {
  auto locate = [&](ArrayRef<IndexExpr> at) {
    Place place{view, IndexExprs(at)};
    for (unsigned i = 0; i < depth; ++i) {
      auto compute = place.tensor.getDefiningOp<ComputeOp>();
      LoadOp load = getMovedLoad(compute);
      place = {load.getTensor(),
               getSubscripts(load, compute.getIndices(), place.at)};
    }
    return place.at;
  };
  redirect(scatter.getPut(), locate(getSubscripts(scatter.getPut())));
  Sizes shape = getSizes(scatter.getResult());
  scatter.getDestinationMutable().assign(whole);
  Value result = scatter.getResult();
  result.setType(whole.getType());

  OpBuilder builder(scatter.getContext());
  builder.setInsertionPointAfter(scatter);
  ComputeOp part =
      createCopy(builder, scatter.getLoc(), result, shape, nullptr, locate);
  result.replaceAllUsesExcept(part.getResult(0), getMovedLoad(part));
}

/// If `outer` only puts an updated view back where it came from, applies the
/// updates there, and returns what can take its place.
Value CollapseScattersPass::collapse(Operation *outer) {
  std::optional<Place> place = Place::readBy(outer);
  auto scatter = dyn_cast<ScatterOp>(outer);
  if (!place || (scatter && !scatter.getCombiner().empty()))
    return nullptr;
  if (place->isWrittenBy(outer))
    return place->tensor;
  while (place->enterView())
    ;

  // With as many points as elements, and no point repeated, none is left out.
  auto last = place->tensor.getDefiningOp<ScatterOp>();
  if (!bases.contains(last) || last->getBlock() != outer->getBlock() ||
      getProduct(getExtents(outer)) != getProduct(getSizes(last.getResult())) ||
      (scatter && !putsEachElementOnce(scatter)))
    return nullptr;
  Value view = bases[last];
  place->tensor = view;
  unsigned depth = 0;
  for (; !place->isWrittenBy(outer); ++depth)
    if (!place->enterView())
      return nullptr;
  if (depth == 0)
    return last;

  SmallVector<ScatterOp> chain = {last};
  while (chain.back().getDestination() != view) {
    // A link may have been widened already, for another reader.
    auto link = chain.back().getDestination().getDefiningOp<ScatterOp>();
    if (!link)
      return nullptr;
    chain.push_back(link);
  }
  Value whole = place->tensor;
  for (ScatterOp link : llvm::reverse(chain)) {
    widen(link, view, depth, whole);
    bases[link] = getBase(link);
    whole = link;
  }
  return whole;
}

void CollapseScattersPass::runOnOperation() {
  func::FuncOp function = getOperation();
  if (!containsOp<ScatterOp>(function) || getPhase(function) == Phase::Buffers)
    return;
  auto findMoves = [&] {
    SmallVector<Operation *> ops;
    function.walk([&](Operation *op) {
      if (isa<ScatterOp>(op) || getMovedLoad(op))
        ops.push_back(op);
    });
    return ops;
  };
  llvm::for_each(findMoves(), hoistInvariants);
  mergeDuplicates(function);

  bases.clear();
  for (Operation *op : findMoves()) {
    if (Value replacement = collapse(op)) {
      op->getResult(0).replaceAllUsesWith(replacement);
    } else if (auto scatter = dyn_cast<ScatterOp>(op)) {
      Value base = getBase(scatter);
      bases[scatter] = base;
    }
  }
  eraseUnused(function);
}

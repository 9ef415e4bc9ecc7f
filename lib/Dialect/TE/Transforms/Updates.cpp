//===- Updates.cpp - Make scatters cost only what they write --------------===//

#include "ingle/Dialect/TE/Analysis/Updates.h"

#include "Rewriting.h"

#include "ingle/Dialect/TE/Transforms/Passes.h"
#include "ingle/Support/Conventions.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/CSE.h"

#include <set>

namespace ingle::te {
#define GEN_PASS_DEF_COLLAPSESCATTERS
#define GEN_PASS_DEF_ORDERUPDATES
#include "ingle/Dialect/TE/Transforms/Passes.h.inc"
} // namespace ingle::te

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

template <typename... Ops>
static bool holds(Operation *root) {
  return root
      ->walk([](Operation *op) { return WalkResult(failure(isa<Ops...>(op))); })
      .wasInterrupted();
}

//===----------------------------------------------------------------------===//
// Scatters into views
//===----------------------------------------------------------------------===//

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
  if (!holds<ScatterOp>(function))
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
  IRRewriter rewriter(&getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, function);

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

//===----------------------------------------------------------------------===//
// The order of reads, checks and writes
//===----------------------------------------------------------------------===//

namespace {
/// Sorts the ops of a block. Each step takes the earliest op that is ready, so
/// all that moves is an update that waits, and what depends on it.
class BlockOrder {
public:
  /// `states` are the tensors that a scatter would overwrite in the instance.
  /// Without them, any tensor may be one.
  BlockOrder(Block &block, std::optional<DenseSet<Value>> states);
  void apply();

private:
  /// A need is a dependence. A wish gives way if it cannot be met.
  enum Strength { Need, Wish };
  struct Node {
    Operation *op = nullptr;
    std::array<SmallVector<size_t, 2>, 2> followers;
    std::array<size_t, 2> waits = {0, 0};
    /// Whether it writes state, or needs something that does.
    bool isLate = false;
  };

  void addEdge(size_t first, size_t second, Strength strength) {
    nodes[first].followers[strength].push_back(second);
    ++nodes[second].waits[strength];
  }
  std::optional<size_t> find(Operation *op) const {
    auto found = numbers.find(op ? block.findAncestorOpInBlock(*op) : nullptr);
    return found == numbers.end() ? std::nullopt : std::optional(found->second);
  }

  Block &block;
  /// The first stands for the moment when all early checks have passed.
  std::vector<Node> nodes = {Node()};
  DenseMap<Operation *, size_t> numbers;
};
} // namespace

BlockOrder::BlockOrder(Block &block, std::optional<DenseSet<Value>> states)
    : block(block) {
  llvm::MapVector<Value, size_t> lastUpdates;
  // The latest early and late op with a check or a loop. Those stay in order,
  // as a check may be what keeps a loop from running for ever.
  std::array<size_t, 2> guards = {0, 0};
  for (Operation &op : block.without_terminator()) {
    size_t number = numbers[&op] = nodes.size();
    Node &node = nodes.emplace_back();
    node.op = &op;
    for (Value input : getInputs(&op))
      if (std::optional<size_t> maker = find(input.getDefiningOp())) {
        addEdge(*maker, number, Need);
        node.isLate |= nodes[*maker].isLate;
      }
    // Where sizes vary, only the checks on them keep a write in bounds.
    if (holds<ScatterOp>(&op) && !isStatic(&op)) {
      for (size_t guard : guards)
        if (guard)
          addEdge(guard, number, Need);
      node.isLate |= guards[1] != 0;
    }
    for (Value result : op.getResults())
      if (OpOperand *old = getUpdated(result)) {
        lastUpdates[old->get()] = number;
        if (states && !states->contains(old->get()))
          continue;
        if (states)
          states->insert(result);
        node.isLate = true;
        addEdge(0, number, Need);
      }
    if (!holds<CheckOp, ExternalOp, LoopLikeOpInterface>(&op))
      continue;
    if (size_t previous = std::exchange(guards[node.isLate], number))
      addEdge(previous, number, Need);
  }
  if (guards[0])
    addEdge(guards[0], 0, Need);

  for (auto [old, update] : lastUpdates)
    for (Operation *user : old.getUsers())
      if (std::optional<size_t> reader = find(user); reader && reader != update)
        addEdge(*reader, update, Wish);
}

void BlockOrder::apply() {
  // The ops whose needs are met, those whose wishes are met too coming first.
  std::set<std::pair<bool, size_t>> ready;
  for (auto [number, node] : llvm::enumerate(nodes))
    if (node.waits[Need] == 0)
      ready.emplace(node.waits[Wish] != 0, number);
  while (!ready.empty()) {
    Node &node = nodes[ready.extract(ready.begin()).value().second];
    if (node.op)
      node.op->moveBefore(block.getTerminator());
    for (size_t next : node.followers[Wish])
      if (--nodes[next].waits[Wish] == 0 && ready.erase({true, next}))
        ready.emplace(false, next);
    for (size_t next : node.followers[Need])
      if (--nodes[next].waits[Need] == 0)
        ready.emplace(nodes[next].waits[Wish] != 0, next);
  }
}

/// The arguments that hold a state which may be updated in place.
static DenseSet<Value> findLargeStates(func::FuncOp function) {
  DenseSet<Attribute> written;
  for (unsigned i = 0; i < function.getNumResults(); ++i)
    if (function.getResultAttr(i, kStateAttr))
      written.insert(function.getResultAttr(i, kNameAttr));
  DenseSet<Value> states;
  for (auto [i, argument] : llvm::enumerate(function.getArguments())) {
    auto type = dyn_cast<RankedTensorType>(argument.getType());
    if (type && type.hasStaticShape() && function.getArgAttr(i, kStateAttr) &&
        written.contains(function.getArgAttr(i, kNameAttr)) &&
        getBytes(type) > kMaxCopiedStateBytes)
      states.insert(argument);
  }
  return states;
}

/// Whether more than the uses of values, and checks, decide the order of ops.
static bool hasOtherEffects(func::FuncOp function) {
  auto stop = [](Operation *op) {
    bool isHarmless =
        isa<func::CallOp>(op)
            ? llvm::none_of(op->getOperandTypes(), llvm::IsaPred<MemRefType>)
            : isa<CheckOp, ExternalOp>(op) ||
                  op->hasTrait<OpTrait::HasRecursiveMemoryEffects>() ||
                  isMemoryEffectFree(op);
    return WalkResult(success(isHarmless));
  };
  return function.getBody().walk(stop).wasInterrupted();
}

namespace {
struct OrderUpdatesPass : te::impl::OrderUpdatesBase<OrderUpdatesPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!holds<ScatterOp>(function) || hasOtherEffects(function))
      return;
    function.walk([&](Block *block) {
      Operation *owner = block->getParentOp();
      if (owner == function)
        BlockOrder(*block, findLargeStates(function)).apply();
      else if (isa<RegionBranchOpInterface>(owner) &&
               block->mightHaveTerminator())
        BlockOrder(*block, std::nullopt).apply();
    });
  }
};
} // namespace

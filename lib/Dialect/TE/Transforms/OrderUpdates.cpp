//===- OrderUpdates.cpp - The order of reads, checks and writes -----------===//

#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/TE/Analysis/Updates.h"
#include "ingle/Dialect/TE/Transforms/Passes.h"
#include "ingle/Support/Walks.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

#include <set>

namespace ingle::te {
#define GEN_PASS_DEF_ORDERUPDATES
#include "ingle/Dialect/TE/Transforms/Passes.h.inc"
} // namespace ingle::te

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

namespace {
/// Sorts the ops of a block. Each step takes the earliest op that is ready, so
/// all that moves is an update that waits, what depends on it, and what is made
/// from weights for those alone.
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

static bool readsOnlyWeights(ComputeOp compute) {
  auto function = compute->getParentOfType<func::FuncOp>();
  auto weights = function.getArguments().drop_front(
      getNumInputs(function, function.getNumArguments()));
  SmallVector<LoadOp> loads = getLoads(compute);
  return !loads.empty() && llvm::all_of(loads, [&](LoadOp load) {
    return llvm::is_contained(weights, load.getTensor());
  });
}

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
    if (containsOp<ScatterOp>(&op) && !isStatic(&op)) {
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
    if (!containsOp<CheckOp, ExternalOp, LoopLikeOpInterface>(&op))
      continue;
    if (size_t previous = std::exchange(guards[node.isLate], number))
      addEdge(previous, number, Need);
  }
  if (guards[0])
    addEdge(guards[0], 0, Need);

  // Otherwise the unpacked weights of all layers would be held at once.
  auto isLate = [&](Operation *user) {
    std::optional<size_t> number = find(user);
    return number && nodes[*number].isLate;
  };
  for (ComputeOp compute : block.getOps<ComputeOp>())
    if (readsOnlyWeights(compute) && llvm::all_of(compute->getUsers(), isLate))
      addEdge(0, numbers[compute], Need);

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
  return containsOp(function, [&](Operation *op) {
    bool isHarmless =
        isa<func::CallOp>(op)
            ? llvm::none_of(op->getOperandTypes(), llvm::IsaPred<MemRefType>)
            : isa<CheckOp, ExternalOp>(op) ||
                  op->hasTrait<OpTrait::HasRecursiveMemoryEffects>() ||
                  isMemoryEffectFree(op);
    return op != function && !isHarmless;
  });
}

namespace {
struct OrderUpdatesPass : te::impl::OrderUpdatesBase<OrderUpdatesPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!containsOp<ScatterOp>(function) || hasOtherEffects(function))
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

//===- Interleave.cpp - Independent formulas, op by op --------------------===//

#include "Interleave.h"

#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace ingle::vmath {

/// These many hide the latency of an op. More would spill registers.
static constexpr size_t kMaxChains = 4;

namespace {
/// Copies of one formula, which will start where the first does.
class Chains {
public:
  /// `free` has the ops from `start` on that may run in any order.
  Chains(Operation *start, DenseSet<Operation *> free)
      : start(start), free(std::move(free)) {}

  /// Fails if the copy needs a result of another, or is not free to move.
  bool add(const Expansion &copy) {
    if (!llvm::all_of(copy.ops,
                      [&](Operation *op) { return free.contains(op); }))
      return false;
    SetVector<Operation *> needed(copy.ops.begin(), copy.ops.end());
    for (size_t i = 0; i < needed.size(); ++i)
      needed[i]->walk([&](Operation *user) {
        for (Value operand : user->getOperands())
          if (free.contains(operand.getDefiningOp()))
            needed.insert(operand.getDefiningOp());
      });
    if (llvm::any_of(needed, [&](Operation *op) { return own.contains(op); }) ||
        llvm::any_of(copy.ops,
                     [&](Operation *op) { return inputs.contains(op); }))
      return false;
    own.insert_range(copy.ops);
    inputs.insert_range(llvm::drop_begin(needed, copy.ops.size()));
    copies.push_back(&copy);
    return true;
  }

  size_t size() const { return copies.size(); }

  void reorder() {
    SmallVector<Operation *> order(inputs.begin(), inputs.end());
    llvm::sort(order, [](Operation *a, Operation *b) {
      return a->isBeforeInBlock(b);
    });
    for (size_t step = 0; step < copies.front()->ops.size(); ++step)
      for (const Expansion *copy : copies)
        order.push_back(copy->ops[step]);
    Block::iterator next(start);
    for (Operation *op : order)
      if (op == &*next)
        ++next;
      else
        op->moveBefore(&*next);
  }

private:
  Operation *start;
  DenseSet<Operation *> free, own, inputs;
  SmallVector<const Expansion *, kMaxChains> copies;
};
} // namespace

/// The ops from `start` up to the next write or loop.
static DenseSet<Operation *>
findFreeOps(Operation *start, const DenseSet<Operation *> &expanded) {
  DenseSet<Operation *> free;
  for (Operation *op = start; op; op = op->getNextNode()) {
    if (!expanded.contains(op) &&
        (op->getNumRegions() != 0 ||
         !(isMemoryEffectFree(op) || hasSingleEffect<MemoryEffects::Read>(op))))
      break;
    free.insert(op);
  }
  return free;
}

void interleave(ArrayRef<Expansion> expansions) {
  DenseSet<Operation *> expanded;
  llvm::MapVector<Block *, SmallVector<const Expansion *>> blocks;
  for (const Expansion &expansion : expansions) {
    expanded.insert_range(expansion.ops);
    blocks[expansion.ops.front()->getBlock()].push_back(&expansion);
  }
  for (auto &[block, waiting] : blocks)
    while (waiting.size() > 1) {
      const Expansion &first = *waiting.front();
      waiting.erase(waiting.begin());
      Operation *start = first.ops.front();
      Chains chains(start, findFreeOps(start, expanded));
      if (!chains.add(first))
        continue;
      llvm::erase_if(waiting, [&](const Expansion *other) {
        return chains.size() < kMaxChains && other->origin == first.origin &&
               other->ops.size() == first.ops.size() && chains.add(*other);
      });
      if (chains.size() > 1)
        chains.reorder();
    }
}

} // namespace ingle::vmath

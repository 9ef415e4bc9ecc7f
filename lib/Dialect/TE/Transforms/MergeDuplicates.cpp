//===- MergeDuplicates.cpp - Compute each value once ----------------------===//
//
// Upstream's CSE leaves an op's regions out of its hash. A compute has no other
// content, so that takes quadratic time in the computes of one type.
//
//===----------------------------------------------------------------------===//

#include "ingle/Dialect/TE/Transforms/Rewriting.h"

#include "ingle/Dialect/Ingle/IR/Phase.h"
#include "ingle/Dialect/TE/Transforms/Passes.h"
#include "ingle/Support/Walks.h"

#include <unordered_set>

namespace ingle::te {
#define GEN_PASS_DEF_MERGEDUPLICATES
#include "ingle/Dialect/TE/Transforms/Passes.h.inc"
} // namespace ingle::te

using namespace mlir;
using namespace ingle;

namespace {
/// A pure op, hashed with its body and the outer values that this uses.
struct Computation {
  explicit Computation(Operation *op) : op(op) {
    auto hashOperand = [&](Value value) {
      return op->isAncestor(value.getParentBlock()->getParentOp())
                 ? llvm::hash_code(0)
                 : hash_value(value);
    };
    op->walk([&](Operation *inner) {
      hash = llvm::hash_combine(
          hash, OperationEquivalence::computeHash(
                    inner, hashOperand, OperationEquivalence::ignoreHashValue,
                    OperationEquivalence::IgnoreLocations));
    });
  }

  bool operator==(const Computation &other) const {
    return hash == other.hash &&
           OperationEquivalence::isEquivalentTo(
               op, other.op, OperationEquivalence::IgnoreLocations);
  }

  Operation *op;
  size_t hash = 0;
};

struct HashComputation {
  size_t operator()(const Computation &computation) const {
    return computation.hash;
  }
};

/// Those that come before the op at hand, in its block or around it.
using Computations = std::unordered_set<Computation, HashComputation>;
} // namespace

static void mergeInBlock(Block &block, Computations &earlier) {
  SmallVector<Computation> added;
  for (Operation &op : llvm::make_early_inc_range(block)) {
    Computations none;
    for (Region &region : op.getRegions())
      for (Block &inner : region)
        mergeInBlock(inner, op.mightHaveTrait<OpTrait::IsIsolatedFromAbove>()
                                ? none
                                : earlier);
    if (op.getNumResults() == 0 || op.hasTrait<OpTrait::IsTerminator>() ||
        !isMemoryEffectFree(&op))
      continue;
    auto [first, isNew] = earlier.emplace(&op);
    if (isNew) {
      added.push_back(*first);
      continue;
    }
    if (isa<UnknownLoc>(first->op->getLoc()))
      first->op->setLoc(op.getLoc());
    op.replaceAllUsesWith(first->op);
    op.erase();
  }
  for (const Computation &computation : added)
    earlier.erase(computation);
}

void te::mergeDuplicates(func::FuncOp function) {
  eraseUnused(function);
  Computations earlier;
  for (Block &block : function.getBody())
    mergeInBlock(block, earlier);
}

namespace {
struct MergeDuplicatesPass
    : te::impl::MergeDuplicatesBase<MergeDuplicatesPass> {
  void runOnOperation() override {
    if (getPhase(getOperation()) != Phase::Buffers)
      te::mergeDuplicates(getOperation());
  }
};
} // namespace

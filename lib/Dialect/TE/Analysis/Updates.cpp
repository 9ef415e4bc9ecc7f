//===- Updates.cpp - Tensors that differ from another in part -------------===//

#include "ingle/Dialect/TE/Analysis/Updates.h"

#include "ingle/Dialect/Ingle/IR/Attributes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

IndexExprs te::getSubscripts(PutOp put) {
  return fromAffineMap(put.getMap(), put.getIndices(), getIndexExpr);
}

/// Follows the updates in a block back from what it passes on. Gives `passed`
/// itself if there are none.
static OpOperand *findFirstUse(OpOperand &passed) {
  OpOperand *use = &passed;
  while (use->get().getParentBlock() == passed.getOwner()->getBlock()) {
    OpOperand *earlier = getUpdated(use->get());
    if (!earlier)
      break;
    use = earlier;
  }
  return use;
}

static OpOperand *getUpdatedByWhile(scf::WhileOp loop, unsigned number) {
  // The condition's first operand is its flag.
  OpOperand &passed = loop.getConditionOp()->getOpOperand(number + 1);
  OpOperand *before = findFirstUse(passed);
  auto carried = dyn_cast<BlockArgument>(before->get());
  if (!carried || carried.getOwner() != loop.getBeforeBody())
    return nullptr;
  OpOperand &yielded = loop.getYieldOp()->getOpOperand(carried.getArgNumber());
  OpOperand *after = findFirstUse(yielded);
  if (after->get() != loop.getAfterArguments()[number] ||
      (before == &passed && after == &yielded))
    return nullptr;
  return &loop->getOpOperand(carried.getArgNumber());
}

OpOperand *te::getUpdated(Value result) {
  Operation *op = result.getDefiningOp();
  if (!op || !isa<TensorType>(result.getType()))
    return nullptr;
  unsigned number = cast<OpResult>(result).getResultNumber();
  if (auto scatter = dyn_cast<ScatterOp>(op))
    return &scatter.getDestinationMutable();
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return getUpdatedByWhile(loop, number);
  if (!isa<scf::IfOp, scf::ForOp>(op))
    return nullptr;

  for (Region &region : op->getRegions()) {
    OpOperand &yielded = region.front().getTerminator()->getOpOperand(number);
    OpOperand *first = findFirstUse(yielded);
    if (first == &yielded)
      continue;
    auto loop = dyn_cast<scf::ForOp>(op);
    if (loop && first->get() == loop.getRegionIterArg(number))
      return &loop.getInitArgsMutable()[number];
    if (!loop && first->get().getParentRegion() != &region)
      return first;
  }
  return nullptr;
}

bool te::mayOverwrite(Operation *op, Value tensor) {
  // The op, and the branches around it. A loop would come round again.
  llvm::SmallDenseMap<Block *, Operation *> path = {{op->getBlock(), op}};
  while (op->getBlock() != tensor.getParentBlock()) {
    op = op->getParentOp();
    if (!isa<scf::IfOp>(op))
      return false;
    path[op->getBlock()] = op;
  }
  int64_t ownUses = 0;
  for (Operation *user : tensor.getUsers()) {
    while (!path.contains(user->getBlock()))
      user = user->getParentOp();
    Operation *peer = path[user->getBlock()];
    if (peer == user ? !isa<scf::IfOp>(peer) && ++ownUses > 1
                     : peer->isBeforeInBlock(user))
      return false;
  }
  return true;
}

static bool mayHoldState(Value tensor) {
  auto argument = dyn_cast<BlockArgument>(tensor);
  if (!argument)
    return isa<ScatterOp, scf::IfOp, scf::ForOp, scf::WhileOp>(
        tensor.getDefiningOp());
  auto function =
      dyn_cast<FunctionOpInterface>(argument.getOwner()->getParentOp());
  return !function || function.getArgAttr(argument.getArgNumber(), kStateAttr);
}

bool te::wouldOutliveUpdate(ComputeOp producer, Operation *reader) {
  Block *block = producer->getBlock();
  reader = block->findAncestorOpInBlock(*reader);
  auto isEarlierUpdate = [&](Operation *user) {
    if (!isa<ScatterOp, scf::ForOp, scf::WhileOp>(user))
      return false;
    Operation *update = block->findAncestorOpInBlock(*user);
    return update && !reader->isBeforeInBlock(update) &&
           (update != reader || !isa<scf::IfOp>(update));
  };
  return llvm::any_of(getLoads(producer), [&](LoadOp load) {
    Value source = load.getTensor();
    return mayHoldState(source) &&
           estimateBytes(producer.getResult(0)) < estimateBytes(source) &&
           llvm::any_of(source.getUsers(), isEarlierUpdate);
  });
}

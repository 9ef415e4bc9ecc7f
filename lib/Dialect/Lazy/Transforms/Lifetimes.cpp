//===- Lifetimes.cpp - Where a function needs a value's memory ------------===//

#include "Lifetimes.h"

#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Lazy/IR/LazyOps.h"
#include "mlir/Analysis/TopologicalSortUtils.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/RegionGraphTraits.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SCCIterator.h"

using namespace mlir;
using namespace ingle::lazy;

/// Whether the results of an op may share memory with its operands, now or
/// after bufferization.
static bool mayReturnOperands(Operation *op, SymbolTableCollection &symbols) {
  if (auto call = dyn_cast<CallOpInterface>(op)) {
    Operation *callee = call.resolveCallableInTable(&symbols);
    return !callee || !callee->hasAttr(ingle::kTaskAttr);
  }
  // Most tensor ops are views, and the others can fold to an operand.
  return !op->isRegistered() ||
         isa<tensor::TensorDialect, memref::MemRefDialect>(op->getDialect()) ||
         isa<ViewLikeOpInterface, SelectLikeOpInterface,
             DestinationStyleOpInterface, arith::BitcastOp,
             UnrealizedConversionCastOp>(op) ||
         op->getName().getDialectNamespace() == "bufferization";
}

/// Maps block arguments and region results to the operands that they stand for.
static RegionBranchInverseSuccessorMapping
findForwardedOperands(ArrayRef<Operation *> ops) {
  RegionBranchInverseSuccessorMapping forwarded;
  for (Operation *op : ops) {
    if (auto regions = dyn_cast<RegionBranchOpInterface>(op))
      regions.getSuccessorInputOperandMapping(forwarded);
    if (auto branch = dyn_cast<BranchOpInterface>(op))
      for (OpOperand &use : op->getOpOperands())
        if (auto arg = branch.getSuccessorBlockArgument(use.getOperandNumber()))
          forwarded[*arg].push_back(&use);
  }
  return forwarded;
}

/// Adds what an op reads: its operands, and what its regions yield.
static void appendReads(Operation *op, SmallVectorImpl<OpOperand *> &reads) {
  if (!isa<ReleaseOp>(op))
    llvm::append_range(reads, llvm::make_pointer_range(op->getOpOperands()));
  for (Region &region : op->getRegions())
    for (Block &block : region)
      if (block.mightHaveTerminator() && block.hasNoSuccessors())
        llvm::append_range(
            reads, llvm::make_pointer_range(block.back().getOpOperands()));
}

Lifetimes::Lifetimes(func::FuncOp function, SymbolTableCollection &symbols)
    : function(function) {
  for (auto scc = llvm::scc_begin(&function.getBody()); !scc.isAtEnd(); ++scc)
    if (scc.hasCycle())
      repeatedBlocks.insert_range(*scc);

  // The ops in the order in which they finish.
  SmallVector<Operation *> ops;
  for (Block *block : getBlocksSortedByDominance(function.getBody()))
    block->walk([&](Operation *op) { ops.push_back(op); });
  ops.push_back(function);
  RegionBranchInverseSuccessorMapping forwarded = findForwardedOperands(ops);

  // Going backwards, the first reader to reach a use is its last, so no part of
  // the alias graph is visited twice.
  DenseSet<Value> seenValues;
  DenseSet<Operation *> seenOps;
  SmallVector<OpOperand *> pending;
  for (Operation *reader : llvm::reverse(ops)) {
    appendReads(reader, pending);
    while (!pending.empty()) {
      OpOperand *use = pending.pop_back_val();
      Value value = use->get();
      ends.try_emplace(use, reader);
      if (!isa<TensorType, BaseMemRefType>(value.getType()) ||
          !seenValues.insert(value).second)
        continue;
      llvm::append_range(pending, forwarded.lookup(value));
      Operation *maker = value.getDefiningOp();
      if (maker && seenOps.insert(maker).second &&
          mayReturnOperands(maker, symbols))
        appendReads(maker, pending);
    }
  }
}

/// Covers uses whose owners and ends are all in a block. Returns whether every
/// path through the block holds the weight.
bool Lifetimes::coverInBlock(Block &block, ArrayRef<OpOperand *> uses,
                             SmallVectorImpl<Span> &spans) const {
  Operation *first = &block.back();
  Operation *last = &block.front();
  for (OpOperand *use : uses) {
    Operation *owner = block.findAncestorOpInBlock(*use->getOwner());
    if (owner->isBeforeInBlock(first))
      first = owner;
    Operation *end = block.findAncestorOpInBlock(*getEnd(*use));
    if (last->isBeforeInBlock(end))
      last = end;
  }

  if (first == last && isa<scf::IfOp, scf::IndexSwitchOp>(first) &&
      llvm::none_of(uses,
                    [&](OpOperand *use) { return getEnd(*use) == last; })) {
    llvm::MapVector<Block *, SmallVector<OpOperand *>> branches;
    for (OpOperand *use : uses) {
      Operation *owner = use->getOwner();
      while (owner->getParentOp() != first)
        owner = owner->getParentOp();
      branches[owner->getBlock()].push_back(use);
    }
    size_t numEarlierSpans = spans.size();
    bool isOnEveryPath = branches.size() == first->getNumRegions();
    for (auto &[branch, branchUses] : branches)
      isOnEveryPath &= coverInBlock(*branch, branchUses, spans);
    if (!isOnEveryPath)
      return false;
    spans.truncate(numEarlierSpans);
  }
  spans.push_back({first, last, llvm::to_vector(uses)});
  return true;
}

SmallVector<Span> Lifetimes::getSpans(Value value) const {
  auto uses = llvm::to_vector(llvm::make_pointer_range(value.getUses()));
  if (uses.empty())
    return {};
  Region &body = function->getRegion(0);
  auto getTopBlock = [&](Operation *op) {
    return body.findAncestorBlockInRegion(*op->getBlock());
  };
  bool isReturned = llvm::any_of(
      uses, [&](OpOperand *use) { return getEnd(*use) == function; });

  SmallVector<Span> spans;
  Block *block = getTopBlock(uses.front()->getOwner());
  auto staysInBlock = [&](OpOperand *use) {
    Operation *end = getEnd(*use);
    return getTopBlock(use->getOwner()) == block && getTopBlock(end) == block &&
           end != &block->back();
  };
  if (!isReturned && !repeatedBlocks.contains(block) &&
      llvm::all_of(uses, staysInBlock)) {
    coverInBlock(*block, uses, spans);
    return spans;
  }

  Operation *first = &body.front().back();
  for (OpOperand *use : uses) {
    Operation *owner = body.front().findAncestorOpInBlock(*use->getOwner());
    if (owner && owner->isBeforeInBlock(first))
      first = owner;
  }
  spans.push_back({first, isReturned ? body.getParentOp() : nullptr, uses});
  return spans;
}

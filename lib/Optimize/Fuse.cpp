//===- Fuse.cpp - Compute values where they are read ----------------------===//

#include "ingle/Dialect/TE/Transforms/Rewriting.h"

#include "ingle/Backend/Backend.h"
#include "ingle/Backend/Target.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Phase.h"
#include "ingle/Dialect/TE/Analysis/Contraction.h"
#include "ingle/Dialect/TE/Analysis/Limits.h"
#include "ingle/Dialect/TE/Analysis/Structure.h"
#include "ingle/Dialect/TE/Analysis/Updates.h"
#include "ingle/Optimize/Passes.h"
#include "ingle/Support/Walks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace ingle::te {
#define GEN_PASS_DEF_FUSE
#include "ingle/Optimize/Passes.h.inc"
} // namespace ingle::te

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

/// A body is unrolled several times, and LLVM is slow on long blocks.
constexpr int64_t kMaxBodyOps = 256;

static int64_t countOps(Operation *op) {
  int64_t count = 0;
  op->walk<WalkOrder::PreOrder>([&](Operation *inner) {
    ++count;
    // These are emitted once, however the body is unrolled.
    if (auto choice = dyn_cast<ChooseOp>(inner))
      count -= std::ssize(getOptionOps(choice));
    return isa<FallbackOp>(inner) ? WalkResult::skip() : WalkResult::advance();
  });
  return count;
}

/// Whether a compute has a part that its kernel is built around.
static bool hasCore(ComputeOp compute) {
  return getAnchor(compute) || getChoice(compute) ||
         !compute.getBody()->getOps<FallbackOp>().empty();
}

/// The loads of `producer`, first one first, if they are all its uses and all
/// read the same element in one block.
static SmallVector<LoadOp> getOnlyReads(ComputeOp producer) {
  SmallVector<LoadOp> reads;
  for (Operation *user : producer->getUsers()) {
    auto load = dyn_cast<LoadOp>(user);
    if (!load || load.getPad())
      return {};
    reads.push_back(load);
    if (load->getBlock() != reads.front()->getBlock() ||
        getSubscripts(load) != getSubscripts(reads.front()))
      return {};
    if (load->isBeforeInBlock(reads.front()))
      std::swap(reads.front(), reads.back());
  }
  return reads;
}

/// Whether `reader` visits the elements in their own order, with the same
/// innermost extent, so that the producer's kernel can stay as it is.
static bool canBeEpilogue(ComputeOp reader, LoadOp read, ComputeOp producer) {
  auto getInnermostExtent = [](ComputeOp compute) {
    Value index = getInnermost(compute.getIndices());
    return index ? getExtent(index) : Size(1);
  };
  if (hasCore(reader) || read->getParentOp() != reader ||
      getInnermostExtent(reader) != getInnermostExtent(producer) ||
      getOffset(read) !=
          linearize(getIndexExprs(reader.getIndices()), getExtents(reader)))
    return false;

  // Merging a batch axis with a row axis would hide what the rows share.
  auto withoutUnits = [](ComputeOp compute) {
    Sizes shape = getExtents(compute);
    llvm::erase(shape, 1);
    return shape;
  };
  IndexExprs at = getSubscripts(read);
  if (withoutUnits(reader) == withoutUnits(producer))
    return true;
  return !getChoice(producer) &&
         llvm::all_of(at, [](const IndexExpr &subscript) {
           return subscript.countTerms() == subscript.getVariables().size();
         });
}

/// Whether `op` is a reduction that the target could run, unless it takes in
/// `other`.
static bool wouldMoveToHost(Operation *op, Operation *other) {
  auto compute = dyn_cast<ComputeOp>(op);
  if (!compute || !getAnchor(compute))
    return false;
  const Backend &backend = getBackend(op->getParentOfType<func::FuncOp>());
  return !backend.findUnsupportedOp(op) && backend.findUnsupportedOp(other);
}

static void fuseIntoReader(ComputeOp producer) {
  SmallVector<LoadOp> reads = getOnlyReads(producer);
  if (reads.empty())
    return;
  LoadOp read = reads.front();
  Operation *reader = getTensorOp(read);
  // A reader in a loop would repeat the work, and a lone load is no kernel.
  // A scatter runs on one thread, and must not read what it overwrites.
  if (reader == read || isa<ScatterOp>(reader) ||
      reader->getBlock() != producer->getBlock() || !hasFixedExtents(reader) ||
      !hasFixedExtents(producer) || !readsEachElementOnce(read) ||
      isContraction(dyn_cast<ReduceOp>(read->getParentOp())) ||
      read->getParentOfType<FallbackOp>() ||
      countOps(reader) + countOps(producer) > kMaxBodyOps ||
      wouldMoveToHost(producer, reader) || wouldMoveToHost(reader, producer))
    return;
  bool reduces = hasCore(producer);
  if (reduces && (!isa<ComputeOp>(reader) ||
                  !canBeEpilogue(cast<ComputeOp>(reader), read, producer)))
    return;
  IndexExprs at = getSubscripts(read);
  if (!staysSimple(producer, at) || wouldOutliveUpdate(producer, reader))
    return;

  OpBuilder builder(read);
  SmallVector<Value> elements = inlineBody(builder, producer, at);
  for (LoadOp load : reads) {
    load.replaceAllUsesWith(
        elements[cast<OpResult>(load.getTensor()).getResultNumber()]);
    load.erase();
  }
  if (reduces)
    reader->setLoc(producer.getLoc());
  producer.erase();
}

namespace {
struct FusePass : te::impl::FuseBase<FusePass> {
  void runOnOperation() override {
    if (getOperation()->hasAttr(kTaskAttr) ||
        getPhase(getOperation()) != Phase::Tensors)
      return;
    if (failed(verifyLimits(getOperation())))
      return signalPassFailure();
    eraseUnused(getOperation());
    SmallVector<ComputeOp> computes;
    getOperation().walk([&](ComputeOp op) { computes.push_back(op); });
    // Readers first: once they are one compute, a value that several of them
    // read has a single reader.
    for (ComputeOp producer : llvm::reverse(computes))
      fuseIntoReader(producer);
    eraseUnused(getOperation());
  }
};
} // namespace

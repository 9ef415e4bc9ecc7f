//===- Fuse.cpp - Compute values where they are read ----------------------===//
//
// Fusion substitutes a producer's body for the loads of it. Each function
// `findWhyNot...` below gives the first reason against that, or "", and the
// reason becomes a remark. Guarded loads, and those that pack words, wait for a
// second round, since their producer may yet become the epilogue of a
// reduction, where it costs less.
//
//===----------------------------------------------------------------------===//

#include "ingle/Backend/Backend.h"
#include "ingle/Backend/Common/RowStages.h"
#include "ingle/Backend/Remarks.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Phase.h"
#include "ingle/Dialect/TE/Analysis/Contraction.h"
#include "ingle/Dialect/TE/Analysis/Limits.h"
#include "ingle/Dialect/TE/Analysis/Structure.h"
#include "ingle/Dialect/TE/Analysis/Updates.h"
#include "ingle/Dialect/TE/Transforms/Rewriting.h"
#include "ingle/Optimize/Passes.h"
#include "ingle/Support/Walks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/Support/FormatVariadic.h"

namespace ingle::te {
#define GEN_PASS_DEF_FUSE
#include "ingle/Optimize/Passes.h.inc"
} // namespace ingle::te

using namespace mlir;
using namespace ingle;
using namespace ingle::te;
using llvm::formatv;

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

/// The loads of `producer`, with the first in its block at the front.
static SmallVector<LoadOp> getReads(ComputeOp producer) {
  SmallVector<LoadOp> reads;
  for (Operation *user : producer->getUsers())
    if (auto load = dyn_cast<LoadOp>(user)) {
      reads.push_back(load);
      if (load->getBlock() == reads.front()->getBlock() &&
          load->isBeforeInBlock(reads.front()))
        std::swap(reads.front(), reads.back());
    }
  return reads;
}

/// Whether a subscript may be divided by a size of 0, as in an empty compute.
/// Its remainder would pass for being in bounds, and get no guard.
static bool mayDivideByZero(ComputeOp compute) {
  if (Size(1).isAtMost(getProduct(getExtents(compute))))
    return false;
  bool dividesBySize = false;
  for (LoadOp load : getLoads(compute))
    load.getMap().walkExprs([&](AffineExpr expr) {
      dividesBySize |=
          llvm::is_contained({AffineExprKind::FloorDiv, AffineExprKind::Mod},
                             expr.getKind()) &&
          !isa<AffineConstantExpr>(cast<AffineBinaryOpExpr>(expr).getRHS());
    });
  return dividesBySize;
}

/// Whether a compute can run at indices that are out of bounds, once its loads
/// are guarded, and costs so little that its unused results do not matter.
static bool isCheapAnywhere(ComputeOp compute) {
  constexpr int64_t kMaxOps = 8;
  int64_t count = 0;
  for (Operation &op : compute.getBody()->without_terminator()) {
    using namespace arith;
    if (!isa<LoadOp>(op) && (!isa_and_present<ArithDialect>(op.getDialect()) ||
                             isa<CeilDivSIOp, CeilDivUIOp, DivSIOp, DivUIOp,
                                 FloorDivSIOp, RemFOp, RemSIOp, RemUIOp>(op)))
      return false;
    count += !isa<ConstantOp>(op);
  }
  return count <= kMaxOps && !mayDivideByZero(compute);
}

/// All uses of the producer must be `reads` of one element, in one block.
static std::string findWhyNotOneRead(ComputeOp producer,
                                     ArrayRef<LoadOp> reads) {
  for (Operation *user : producer->getUsers())
    if (!isa<LoadOp>(user))
      return formatv("{0} needs its whole result too", user->getName());
  SmallPtrSet<Operation *, 4> readers;
  for (LoadOp load : reads)
    readers.insert(getTensorOp(load));
  if (readers.size() > 1)
    return formatv("it has {0} readers, and each would repeat its work",
                   readers.size());
  LoadOp first = reads.front();
  for (LoadOp load : reads) {
    if (load.getPad() && (reads.size() > 1 || !isCheapAnywhere(producer)))
      return "the reader pads it, and so reads beyond its ends";
    if (load != first && (load->getBlock() != first->getBlock() ||
                          getSubscripts(load) != getSubscripts(first)))
      return formatv("the reader has {0} loads of it, which would repeat its "
                     "work",
                     reads.size());
  }
  return "";
}

static std::string describeInnermostExtent(const Size &extent) {
  return extent.isStatic() ? std::to_string(extent.getStatic()) : "varying";
}

/// A producer that has a core keeps its kernel, and the reader becomes that
/// kernel's epilogue. So the reader must visit the elements in their own order.
static std::string findWhyNotEpilogue(ComputeOp producer, LoadOp read) {
  auto reader = dyn_cast<ComputeOp>(read->getParentOp());
  if (!reader || hasCore(reader))
    return "each of them needs a kernel of its own, as a reduction does";
  auto getInnermostExtent = [](ComputeOp compute) {
    Value index = getInnermost(compute.getIndices());
    return index ? getExtent(index) : Size(1);
  };
  Size own = getInnermostExtent(producer), other = getInnermostExtent(reader);
  if (own != other)
    return formatv("its epilogue must keep its innermost extent, {0}, but the "
                   "reader's is {1}",
                   describeInnermostExtent(own),
                   describeInnermostExtent(other));
  if (getOffset(read) !=
      linearize(getIndexExprs(reader.getIndices()), getExtents(reader)))
    return "its epilogue must visit its elements in order, and the reader "
           "does not";

  auto withoutUnits = [](ComputeOp compute) {
    Sizes shape = getExtents(compute);
    llvm::erase(shape, 1);
    return shape;
  };
  if (withoutUnits(reader) == withoutUnits(producer))
    return "";
  if (getChoice(producer))
    return "the reader reshapes it, which would hide the blocks that share the "
           "options of its te.choose";
  for (const IndexExpr &subscript : getSubscripts(read))
    if (subscript.countTerms() != subscript.getVariables().size())
      return "the reader merges its axes, which would hide what its rows share";
  return "";
}

/// Whether `producer` rounds rows that a task keeps on its stack, and `read`
/// would take it out of that task. The wider rows would then be stored instead.
static bool endsTaskOfRows(ComputeOp producer, LoadOp read) {
  for (LoadOp load : getLoads(producer)) {
    auto source = load.getTensor().getDefiningOp<ComputeOp>();
    if (!source || !choosesWithinRows(source) ||
        getElementBytes(read.getType()) >= getElementBytes(load.getType()))
      continue;
    int64_t axes = countAxesOfRows(source);
    auto reader = dyn_cast<ComputeOp>(getTensorOp(read));
    return !reader ||
           getExtents(reader.getIndices().take_front(axes)) !=
               getExtents(source.getIndices().take_front(axes)) ||
           !llvm::equal(ArrayRef(getSubscripts(read)).take_front(axes),
                        getIndexExprs(reader.getIndices().take_front(axes)));
  }
  return false;
}

/// If `op` is a reduction that the target can run: the op in `other` that would
/// send both to the host. Otherwise null.
static Operation *findOpThatEvicts(Operation *op, Operation *other,
                                   const Backend &backend) {
  auto compute = dyn_cast<ComputeOp>(op);
  Operation *unsupported = backend.findUnsupportedOp(other);
  return unsupported && compute && getAnchor(compute) &&
                 !backend.findUnsupportedOp(op)
             ? unsupported
             : nullptr;
}

/// Whether the lanes of `column` would lie far apart in one of the producer's
/// loads, once that takes the place of `read`.
static bool wouldTranspose(ComputeOp producer, LoadOp read, Value column) {
  constexpr int64_t kLeastSide = 8;
  return column && !getExtent(column).isAtMost(kLeastSide - 1) &&
         llvm::any_of(producer.getBody()->getOps<LoadOp>(), [&](LoadOp load) {
           IndexExpr offset = linearize(
               getSubscripts(load, producer.getIndices(), getSubscripts(read)),
               getSizes(load.getTensor()));
           return offset.getStride(column).value_or(0).estimate() >= kLeastSide;
         });
}

static std::string findWhyNotFused(ComputeOp producer, ArrayRef<LoadOp> reads,
                                   const Backend &backend) {
  if (std::string why = findWhyNotOneRead(producer, reads); !why.empty())
    return why;
  LoadOp read = reads.front();
  Operation *reader = getTensorOp(read);
  if (reader == read)
    return "one element of it is loaded outside any kernel";
  if (isa<ScatterOp>(reader))
    return "the reader is a scatter, which may run on one thread, and must not "
           "read what it overwrites";
  if (reader->getBlock() != producer->getBlock())
    return formatv("the reader is inside {0}, and it is not",
                   reader->getParentOp()->getName());
  if (!hasFixedExtents(reader) || !hasFixedExtents(producer))
    return "one of them works out the extent of its reduction, and so runs as "
           "plain loops";
  if (isContraction(dyn_cast<ReduceOp>(read->getParentOp())))
    return "it is a factor of a contraction, which must load its factors";
  if (read->getParentOfType<FallbackOp>())
    return "it is read in a te.fallback, which has no vectors";
  if (!readsEachElementOnce(read))
    return "the reader is not known to load each element only once, so its "
           "work might be repeated";
  if (int64_t ops = countOps(reader) + countOps(producer); ops > kMaxBodyOps)
    return formatv("the body would have {0} ops, over {1}", ops, kMaxBodyOps);
  for (Operation *op : {findOpThatEvicts(producer, reader, backend),
                        findOpThatEvicts(reader, producer, backend)})
    if (op)
      return formatv("a reduction would move to the host, as {0} has no {1}",
                     backend.getTarget().name, op->getName());
  if (hasCore(producer))
    if (std::string why = findWhyNotEpilogue(producer, read); !why.empty())
      return why;
  if (endsTaskOfRows(producer, read))
    return "it rounds rows that stay on the stack, and the reader does not go "
           "row by row";
  if (!staysSimple(producer, getSubscripts(read)))
    return "the subscripts of its loads would grow too long";
  if (auto scan = dyn_cast<ScanOp>(reader);
      scan && wouldTranspose(producer, read, getInnermost(scan.getIndices())))
    return "it transposes, and the reader is a scan, which would load lane by "
           "lane";
  if (wouldOutliveUpdate(producer, reader))
    return "it reads a part of a state that is updated before the reader runs, "
           "so the whole state would be copied";
  return "";
}

/// Makes the ops that stand in for a guarded `read` safe at any index, and
/// gives `element` where the read is in bounds.
static Value guardInlinedOps(llvm::iterator_range<Block::iterator> ops,
                             LoadOp read, Value element) {
  for (Operation &op : ops) {
    auto load = dyn_cast<LoadOp>(op);
    if (!load || load.getPad())
      continue;
    OpBuilder before(load);
    load.getPadMutable().assign(arith::ConstantOp::create(
        before, load.getLoc(), before.getZeroAttr(load.getType())));
    redirect(load, load.getTensor(), getSubscripts(load));
  }
  OpBuilder builder(read);
  Location loc = read.getLoc();
  for (auto [subscript, extent] :
       llvm::zip(getSubscripts(read), getSizes(read.getTensor()))) {
    if (subscript.isWithin(extent))
      continue;
    Value position = subscript.materialize(builder, loc);
    Value isInside =
        arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::ult, position,
                              IndexExpr(extent).materialize(builder, loc));
    element =
        arith::SelectOp::create(builder, loc, isInside, element, read.getPad());
  }
  return element;
}

static void fuseIntoReader(ComputeOp producer, ArrayRef<LoadOp> reads) {
  LoadOp read = reads.front();
  if (hasCore(producer))
    getTensorOp(read)->setLoc(producer.getLoc());
  OpBuilder builder(read);
  Operation *previous = read->getPrevNode();
  SmallVector<Value> elements =
      inlineBody(builder, producer, getSubscripts(read));
  for (LoadOp load : reads) {
    Value element =
        elements[cast<OpResult>(load.getTensor()).getResultNumber()];
    if (load.getPad())
      element = guardInlinedOps({previous ? std::next(previous->getIterator())
                                          : read->getBlock()->begin(),
                                 read->getIterator()},
                                read, element);
    load.replaceAllUsesWith(element);
    load.erase();
  }
  producer.erase();
}

/// Whether `reads` take parts of a map of narrow integers, as the compute does
/// that packs them into words. Fusing each of them then repeats no work.
static bool readsPartsOfMap(ComputeOp producer, ArrayRef<LoadOp> reads) {
  if (reads.size() < 2 || hasCore(producer))
    return false;
  LoadOp first = reads.front();
  auto reader = dyn_cast<ComputeOp>(first->getParentOp());
  int64_t count = std::ssize(reads);
  return reader && first.getType().isInteger() &&
         !first.getType().isInteger(1) &&
         getElementBytes(reader.getType(0)) >
             getElementBytes(first.getType()) &&
         llvm::all_of(
             reads,
             [&](LoadOp read) { return read->getParentOp() == reader; }) &&
         double(count) * countTerms(reader) <= countTerms(producer) &&
         countOps(reader) + count * countOps(producer) <= kMaxBodyOps;
}

/// Each check reads such a value, and a remark on it would be noise.
static bool isScalarForHost(LoadOp read) {
  return getTensorOp(read) == read && read.getMap().getNumResults() == 0;
}

namespace {
struct FusePass : te::impl::FuseBase<FusePass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (function->hasAttr(kTaskAttr))
      return;
    MissedRemarks remarks(&getContext(), kFusionRemarks);
    Phase phase = getPhase(function);
    if (phase == Phase::Lazy)
      remarks.add("NotFused", function,
                  "the function releases weights, so no load may move");
    if (phase != Phase::Tensors)
      return;
    if (failed(verifyLimits(function)))
      return signalPassFailure();
    eraseUnused(function);
    const Backend &backend = getBackend(function);
    SmallVector<std::pair<ComputeOp, std::string>> misses;
    SmallVector<ComputeOp> computes, padded, packed;
    function.walk([&](ComputeOp op) { computes.push_back(op); });
    auto fuse = [&](ComputeOp producer, ArrayRef<LoadOp> reads) {
      std::string why = findWhyNotFused(producer, reads, backend);
      if (why.empty())
        fuseIntoReader(producer, reads);
      else if (remarks.isEnabled() && !isScalarForHost(reads.front()))
        misses.emplace_back(producer, why);
    };
    // Readers first: once they are one compute, a value that several of them
    // read has a single reader.
    for (ComputeOp producer : llvm::reverse(computes)) {
      SmallVector<LoadOp> reads = getReads(producer);
      if (reads.size() == 1 && reads.front().getPad() &&
          isCheapAnywhere(producer))
        padded.push_back(producer);
      else if (readsPartsOfMap(producer, reads))
        packed.push_back(producer);
      else if (!reads.empty())
        fuse(producer, reads);
    }
    for (ComputeOp producer : padded)
      fuse(producer, getReads(producer));
    for (ComputeOp producer : packed) {
      SmallVector<LoadOp> reads = getReads(producer);
      if (!readsPartsOfMap(producer, reads) ||
          llvm::any_of(reads, [&](LoadOp read) {
            return !findWhyNotFused(producer, read, backend).empty();
          })) {
        fuse(producer, reads);
        continue;
      }
      for (LoadOp read : reads)
        fuseIntoReader(cast<ComputeOp>(OpBuilder(producer).clone(*producer)),
                       read);
    }
    for (auto &[producer, why] : llvm::reverse(misses))
      remarks.add("NotFused", producer, std::move(why),
                  getTensorOp(getReads(producer).front()));
    eraseUnused(function);
  }
};
} // namespace

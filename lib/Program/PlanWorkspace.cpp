//===- PlanWorkspace.cpp - Places buffers in one workspace ----------------===//

#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Diagnostics.h"
#include "ingle/Dialect/Ingle/IR/FunctionInfo.h"
#include "ingle/Dialect/TE/Analysis/Accesses.h"
#include "ingle/Program/Passes.h"
#include "ingle/Runtime/ABI.h"
#include "ingle/Support/Types.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/Transforms/BufferViewFlowAnalysis.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/AddressRanges.h"

namespace ingle {
#define GEN_PASS_DEF_PLANWORKSPACE
#include "ingle/Program/Passes.h.inc"
} // namespace ingle

using namespace mlir;
using namespace ingle;

/// The largest shape of an allocation, if each of its dynamic extents is a
/// minimum with a constant.
static std::optional<MemRefType> findLargestType(memref::AllocOp alloc) {
  SmallVector<int64_t> shape(alloc.getType().getShape());
  for (Value extent : alloc.getDynamicSizes()) {
    APInt most;
    if (!matchPattern(extent, m_Op<arith::MinUIOp>(matchers::m_Any(),
                                                   m_ConstantInt(&most))) ||
        most.isNegative())
      return std::nullopt;
    *llvm::find(shape, ShapedType::kDynamic) = most.getSExtValue();
  }
  return alloc.getType().clone(shape);
}

/// A method whose inputs have static shapes should run within its least memory
/// budget, which has no room for dynamic buffers.
static bool belongsInWorkspace(memref::AllocOp alloc, func::FuncOp function) {
  auto isDynamic = [](Type type) {
    return isa<MemRefType>(type) && !cast<MemRefType>(type).hasStaticShape();
  };
  return alloc.getType().hasStaticShape() ||
         (findLargestType(alloc) &&
          llvm::none_of(function.getArgumentTypes(), isDynamic));
}

namespace {
/// The times from `begin` up to, and without, `end`.
struct Span {
  int64_t begin = INT64_MAX;
  int64_t end = 0;

  bool empty() const { return begin >= end; }
  void include(Span other) {
    begin = std::min(begin, other.begin);
    end = std::max(end, other.end);
  }
};

struct Buffer {
  memref::AllocOp alloc;
  int64_t bytes;
  Span life;
  int64_t offset = 0;
};

/// Which bytes are taken when, as a segment tree over time. Its nodes hold
/// merged ranges, so a placement does not visit each buffer that is live.
class Occupancy {
public:
  explicit Occupancy(int64_t duration)
      : leaves(llvm::PowerOf2Ceil(duration)), throughout(2 * leaves),
        sometimes(2 * leaves) {}

  /// Takes the lowest `bytes` that are free for all of `life`.
  int64_t take(int64_t bytes, Span life) {
    SmallVector<int64_t> inside, across;
    findNodes(1, {0, leaves}, life, inside, across);

    uint64_t offset = 0, previous = 0;
    do {
      previous = offset;
      for (int64_t node : inside)
        offset = findGap(sometimes[node], offset, bytes);
      for (int64_t node : across)
        offset = findGap(throughout[node], offset, bytes);
    } while (offset != previous);

    llvm::AddressRange taken(offset, offset + bytes);
    for (int64_t node : inside)
      throughout[node].insert(taken);
    for (int64_t node : llvm::concat<int64_t>(inside, across))
      sometimes[node].insert(taken);
    return offset;
  }

private:
  /// Finds the topmost nodes that lie inside `life`, and their ancestors.
  static void findNodes(int64_t node, Span span, Span life,
                        SmallVectorImpl<int64_t> &inside,
                        SmallVectorImpl<int64_t> &across) {
    if (span.end <= life.begin || life.end <= span.begin)
      return;
    if (life.begin <= span.begin && span.end <= life.end)
      return inside.push_back(node);
    across.push_back(node);
    int64_t middle = (span.begin + span.end) / 2;
    findNodes(2 * node, {span.begin, middle}, life, inside, across);
    findNodes(2 * node + 1, {middle, span.end}, life, inside, across);
  }

  static uint64_t findGap(const llvm::AddressRanges &taken, uint64_t offset,
                          uint64_t bytes) {
    const auto *next = llvm::partition_point(
        taken, [&](llvm::AddressRange range) { return range.end() <= offset; });
    for (; next != taken.end() && next->start() < offset + bytes; ++next)
      offset = next->end();
    return offset;
  }

  int64_t leaves;
  /// By node: what is taken for all of its span, and what for any part of it.
  std::vector<llvm::AddressRanges> throughout, sometimes;
};

class Planner {
public:
  explicit Planner(func::FuncOp function)
      : function(function), aliases(function) {
    number(function);
  }

  /// Replaces the allocations, and returns the size of the workspace.
  FailureOr<int64_t> plan(ArrayRef<memref::AllocOp> allocs) {
    std::vector<Buffer> buffers;
    for (memref::AllocOp alloc : allocs)
      if (FailureOr<Buffer> buffer = analyze(alloc); succeeded(buffer))
        buffers.push_back(*buffer);
    if (buffers.size() != allocs.size())
      return failure();

    llvm::sort(buffers, [&](const Buffer &a, const Buffer &b) {
      if (a.bytes != b.bytes)
        return a.bytes > b.bytes;
      return spans.lookup(a.alloc).begin < spans.lookup(b.alloc).begin;
    });
    Occupancy occupancy(now);
    int64_t total = 0;
    for (Buffer &buffer : buffers) {
      if (buffer.bytes == 0 || buffer.life.empty())
        continue;
      buffer.offset = occupancy.take(buffer.bytes, buffer.life);
      total = std::max(total, buffer.offset + buffer.bytes);
      if (total > kMaxBufferBytes)
        return refuse(buffer.alloc,
                      "the workspace would be larger than 128 TiB");
    }
    if (failed(rewrite(buffers, total)))
      return failure();
    return total;
  }

  /// Gives allocations of dynamic shape the same dynamic buffer if their lives
  /// are apart. It grows to the largest, so those of a kind should share one.
  void assignDynamicBuffers(MutableArrayRef<memref::AllocOp> allocs) {
    auto getKind = [&](memref::AllocOp alloc) {
      double bytes = te::estimateBytes(alloc.getResult());
      return std::pair(-bytes, spans.lookup(alloc).begin);
    };
    llvm::sort(allocs, [&](memref::AllocOp a, memref::AllocOp b) {
      return getKind(a) < getKind(b);
    });
    Occupancy occupancy(now);
    Builder builder(function.getContext());
    for (memref::AllocOp alloc : allocs) {
      // Asking for a dynamic buffer ends the life of what it held.
      Span life = findLife(alloc).value_or(Span{0, now});
      life.include(spans.lookup(alloc));
      alloc->setAttr(kDynamicBufferAttr,
                     builder.getI64IntegerAttr(occupancy.take(1, life)));
    }
  }

private:
  void number(Operation *op) {
    int64_t begin = now++;
    for (Region &region : op->getRegions()) {
      hasBranches |= !region.empty() && !region.hasOneBlock();
      for (Operation &nested : region.getOps())
        number(&nested);
    }
    spans[op] = {begin, now};
  }

  static LogicalResult refuse(memref::AllocOp alloc, StringRef reason) {
    return emitModelError(alloc.getLoc())
           << "cannot plan memory for " << alloc.getType() << ": " << reason;
  }

  FailureOr<Buffer> analyze(memref::AllocOp alloc) {
    MemRefType type = *findLargestType(alloc);
    if (!isDense(type) || !type.getElementType().isIntOrIndexOrFloat() ||
        alloc.getAlignment().value_or(1) > abi::kAlignment)
      return refuse(
          alloc,
          "it is not a dense buffer of scalars, aligned to 64 bytes or fewer");
    std::optional<int64_t> bytes = getBufferBytes(type);
    if (!bytes)
      return refuse(alloc, "it is larger than 128 TiB");
    if (hasBranches)
      return refuse(alloc, "its function branches by cf ops, not scf ops");
    if (alloc->getParentOfType<scf::ParallelOp>())
      return refuse(alloc, "threads would share it; use memref.alloca");

    std::optional<Span> life = findLife(alloc);
    if (!life)
      return refuse(alloc, "the loop's next iteration would overwrite it "
                           "while reading it; allocate it before the loop");
    return Buffer{alloc,
                  static_cast<int64_t>(llvm::alignTo<abi::kAlignment>(*bytes)),
                  *life};
  }

  /// Nothing if a loop carries the buffer into its next iteration.
  std::optional<Span> findLife(memref::AllocOp alloc) {
    if (hasBranches)
      return std::nullopt;
    Span life;
    for (Value alias : aliases.resolve(alloc)) {
      if (isa<BlockArgument>(alias) &&
          alias.getParentBlock()->getParentOp()->isAncestor(alloc))
        return std::nullopt;
      for (Operation *user : alias.getUsers()) {
        if (isa<memref::DeallocOp>(user))
          deallocs.insert(user);
        else if (!isa<ViewLikeOpInterface, memref::DimOp>(user))
          life.include(getSpanOfUse(alloc, user));
      }
    }
    return life;
  }

  /// A use counts for the whole of each op that holds it but not the buffer,
  /// since that op may repeat.
  Span getSpanOfUse(Operation *alloc, Operation *user) const {
    while (!user->getParentOp()->isAncestor(alloc))
      user = user->getParentOp();
    return spans.lookup(user);
  }

  LogicalResult rewrite(MutableArrayRef<Buffer> buffers, int64_t total) {
    IRRewriter rewriter(function.getContext());
    if (failed(function.insertArgument(
            function.getNumArguments(),
            MemRefType::get({total}, rewriter.getI8Type()),
            rewriter.getDictionaryAttr(
                NamedAttribute(kWorkspaceAttr, rewriter.getUnitAttr())),
            NameLoc::get(rewriter.getStringAttr("workspace")))))
      return failure();
    for (Operation *dealloc : deallocs)
      dealloc->erase();
    for (Buffer &buffer : buffers) {
      rewriter.setInsertionPoint(buffer.alloc);
      Value offset = arith::ConstantIndexOp::create(rewriter, function.getLoc(),
                                                    buffer.offset);
      rewriter.replaceOpWithNewOp<memref::ViewOp>(
          buffer.alloc, buffer.alloc.getType(), function.getArguments().back(),
          offset, buffer.alloc.getDynamicSizes());
    }
    return success();
  }

  func::FuncOp function;
  BufferViewFlowAnalysis aliases;
  DenseMap<Operation *, Span> spans;
  SetVector<Operation *> deallocs;
  int64_t now = 0;
  bool hasBranches = false;
};

struct PlanWorkspacePass : ingle::impl::PlanWorkspaceBase<PlanWorkspacePass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    llvm::StringMap<int64_t> sizes;
    // A call could not pass the workspace, and a later pass refuses it.
    DenseSet<StringRef> called;
    module.walk([&](func::CallOp call) { called.insert(call.getCallee()); });
    for (auto function : module.getOps<func::FuncOp>()) {
      if (!function.isPublic() || hasWorkspace(function) ||
          called.contains(function.getName()))
        continue;
      SmallVector<memref::AllocOp> allocs, dynamic;
      function.walk([&](memref::AllocOp alloc) {
        if (!alloc->hasAttr(kHostBufferAttr))
          (belongsInWorkspace(alloc, function) ? allocs : dynamic)
              .push_back(alloc);
      });
      if (allocs.empty() && dynamic.empty())
        continue;
      Planner planner(function);
      planner.assignDynamicBuffers(dynamic);
      if (allocs.empty())
        continue;
      FailureOr<int64_t> bytes = planner.plan(allocs);
      if (failed(bytes))
        return signalPassFailure();
      sizes[function.getName()] = *bytes;
    }
    if (sizes.empty() || !module->hasAttr(kFunctionInfoAttr))
      return;

    FailureOr<std::vector<FunctionInfo>> functions = getFunctionInfo(module);
    if (failed(functions))
      return signalPassFailure();
    for (FunctionInfo &info : *functions)
      if (sizes.contains(info.name))
        info.workspaceBytes = sizes[info.name];
    setFunctionInfo(module, *functions);
  }

  static bool hasWorkspace(func::FuncOp function) {
    return llvm::any_of(llvm::seq(function.getNumArguments()), [&](unsigned i) {
      return function.getArgAttr(i, kWorkspaceAttr) != nullptr;
    });
  }
};
} // namespace

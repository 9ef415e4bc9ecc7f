//===- ScheduleTasks.cpp - The default rule for schedules -----------------===//

#include "TuningRecords.h"
#include "ingle/Dialect/TE/Analysis/Accesses.h"
#include "ingle/Dialect/TE/Analysis/Structure.h"
#include "ingle/Dialect/TE/IR/TEAttrs.h"
#include "ingle/Schedule/Passes.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace ingle {
#define GEN_PASS_DEF_SCHEDULETASKS
#include "ingle/Schedule/Passes.h.inc"
} // namespace ingle

using namespace mlir;
using namespace ingle;
using namespace ingle::te;
using llvm::divideCeil;

/// An item of about this many vector instructions hides the cost of handing it
/// to a thread, a few microseconds.
constexpr double kItemInstructions = 16384;
/// The number of threads is not known yet. These many items keep a few dozen
/// busy, and let an idle thread take over from a slow one.
constexpr int64_t kMaxItems = 128;

namespace {
/// The fields of a StageAttr, and the sizes that follow from them.
struct Stage {
  ComputeOp compute;
  int64_t batchAxes = 0;
  int64_t columnAxes = 0, lanes = 1, vectors = 1, rows = 1, unroll = 1;
  int64_t reductionBlocks = 0;
  bool alongReduction = false, prefetch = false;

  /// The elements on `count` axes from `first` on. All counts are estimates.
  int64_t countElements(size_t first, size_t count) {
    Sizes shape = getExtents(compute);
    return std::min<double>(
        estimateProduct(ArrayRef(shape).slice(first, count)), kMaxElements);
  }
  size_t getFirstColumnAxis() { return compute.getShape().size() - columnAxes; }
  int64_t countBatches() { return countElements(0, batchAxes); }
  int64_t countRows() {
    return countElements(batchAxes, getFirstColumnAxis() - batchAxes);
  }
  int64_t countColumns() {
    return countElements(getFirstColumnAxis(), columnAxes);
  }
  int64_t countRowTiles() { return divideCeil(countRows(), rows); }
  int64_t countColumnTiles() {
    return divideCeil(countColumns(), lanes * vectors);
  }
  StageAttr getAttr() {
    return StageAttr::get(compute.getContext(), columnAxes, lanes, vectors,
                          rows, unroll, reductionBlocks, alongReduction,
                          prefetch);
  }
};
} // namespace

/// Roughly the vector instructions that `op` expands to, outside reductions.
static int64_t countInstructions(Block *body, Value laneIndex, int64_t lanes) {
  constexpr int64_t kTranscendental = 16;
  int64_t count = 0;
  for (Operation &op : *body) {
    auto load = dyn_cast<LoadOp>(op);
    if (load && laneIndex) {
      std::optional<Size> stride = getLaneStride(load, laneIndex, lanes);
      count += stride == 0 || stride == 1 ? 1 : 2 * lanes;
    } else {
      count += isa<math::MathDialect>(op.getDialect()) ? kTranscendental : 1;
    }
  }
  return count;
}

/// Unrolls until a tile has enough instructions to hide its loop's.
static int64_t getJamFactor(int64_t instructions) {
  return instructions <= 12 ? 4 : instructions <= 32 ? 2 : 1;
}

/// The trailing axes that loads step through as if they were one, and how many
/// more there may be before `batchAxes`.
static int64_t countColumnAxes(ComputeOp compute, int64_t batchAxes) {
  SmallVector<LoadOp> loads = getLoads(compute);
  Value inner;
  int64_t count = 0;
  for (Value index :
       llvm::reverse(compute.getIndices().drop_front(batchAxes))) {
    if (getExtent(index) != 1) {
      // Any other use of an index would need a division to get it back.
      auto isOnlyInLoads = [](Value value) {
        return llvm::all_of(value.getUsers(), llvm::IsaPred<LoadOp>);
      };
      if (inner && (!isOnlyInLoads(index) || !isOnlyInLoads(inner) ||
                    !llvm::all_of(loads, [&](LoadOp load) {
                      return isContiguousAcross(load, index, inner);
                    })))
        break;
      inner = index;
    }
    ++count;
  }
  return count;
}

/// Schedules a compute that is not a contraction. Returns its instructions.
static double scheduleSimple(Stage &stage, const TargetDescription &target) {
  ComputeOp compute = stage.compute;
  ReduceOp anchor = getAnchor(compute);
  stage.lanes = getLanes(compute, target);
  stage.alongReduction = classify(compute, target) == ComputeKind::RowReduction;
  Value laneIndex = getInnermost(stage.alongReduction ? anchor.getIndices()
                                                      : compute.getIndices());
  int64_t perVector = countInstructions(
      anchor ? anchor.getBody() : compute.getBody(), laneIndex, stage.lanes);
  stage.vectors = getJamFactor(perVector);
  if (!stage.alongReduction) {
    stage.columnAxes = countColumnAxes(compute, stage.batchAxes);
    // The epilogue of a window is unrolled with it.
    if (anchor &&
        countInstructions(compute.getBody(), laneIndex, stage.lanes) > 32)
      stage.vectors = std::min<int64_t>(stage.vectors, 2);
  }
  int64_t extent = stage.alongReduction ? getExtent(laneIndex).estimate()
                                        : stage.countColumns();
  return countTerms(compute) / std::min(extent, stage.lanes) * perVector;
}

static int64_t countItems(double instructions) {
  return std::clamp<double>(instructions / kItemInstructions, 1, kMaxItems);
}

/// Whether the sizes of a compute's own loops vary.
static bool varies(ComputeOp compute) {
  ReduceOp anchor = getAnchor(compute);
  return !compute.getDynamicExtents().empty() ||
         (anchor && !anchor.getDynamicExtents().empty());
}

/// The terms of `compute` that make an item, if they all take `instructions`.
static int64_t countItemTerms(ComputeOp compute, double instructions) {
  return std::max(kItemInstructions * countTerms(compute) / instructions, 1.0);
}

/// Cuts the outer dimensions first, so that an item's memory is contiguous.
static std::array<int64_t, 3> splitOutermost(Stage &stage, int64_t items) {
  std::array<int64_t, 3> split = {stage.countBatches(), stage.countRowTiles(),
                                  stage.countColumnTiles()};
  for (int64_t &parts : split) {
    parts = std::min(parts, items);
    items = divideCeil(items, parts);
  }
  return split;
}

/// The fewest equal blocks of a reduction that keep a block of the panel within
/// `bytes`, or 1 if no cut is near enough.
static int64_t countReductionBlocks(ReduceOp reduce, int64_t panelBytes,
                                    int64_t bytes) {
  int64_t least = divideCeil(panelBytes, bytes);
  for (int64_t blocks = least; blocks <= 4 * least; ++blocks)
    if (cutIntoBlocks(reduce, blocks))
      return blocks;
  return 1;
}

static ScheduleAttr scheduleContraction(ComputeOp compute,
                                        const TargetDescription &target) {
  ReduceOp reduce = getAnchor(compute);
  auto indices = compute.getIndices();
  Value column = getInnermost(indices);
  int64_t columnAxis = cast<BlockArgument>(column).getArgNumber();

  LoadOp panel = getPanel(compute);
  auto factors = *getFactors(reduce);
  LoadOp other = factors[factors[0] == panel];

  Stage stage{compute, countBatchAxes(compute, panel)};
  stage.columnAxes = indices.size() - columnAxis;
  stage.lanes = getLanes(compute, target);
  RegisterTile tile = getRegisterTile(getExtent(column), stage.lanes, target);
  stage.vectors = tile.vectors;
  stage.rows = std::min(tile.rows, stage.countRows());
  // Operands that both change with the column reuse less, and have guards.
  bool isShared = dependsOn(other, column);
  if (isShared)
    stage.rows = std::min<int64_t>(stage.rows, 2);

  Sizes extents = getExtents(reduce);
  int64_t terms = std::min<double>(estimateProduct(extents), kMaxElements);
  int64_t innermost = extents.empty() ? 1 : extents.back().getStatic();
  stage.unroll = innermost > 0 && innermost <= 7 ? innermost : 2;

  // A block of the panel and the next one share the L2 cache with the rows.
  int64_t elementBytes = getElementBytes(reduce.getType(0));
  int64_t tileBytes = stage.vectors * stage.lanes * elementBytes;
  int64_t rowTiles = stage.countRowTiles(), panels = stage.countColumnTiles();
  if (!isShared)
    stage.reductionBlocks =
        rowTiles == 1 ? 1
                      : countReductionBlocks(reduce, terms * tileBytes,
                                             target.l2Bytes / 4);

  // Threads share out whichever is larger, and each reads all of the other.
  double instructions = countTerms(compute) / stage.lanes;
  double panelsBytes = double(panels) * terms * tileBytes;
  bool sharesPanels =
      panelsBytes > 0.5 * target.l2Bytes ||
      panelsBytes * stage.countBatches() > estimateBytes(other.getTensor());
  // Each cut of the rows fetches a panel again that is too large to stay.
  int64_t enough = stage.reductionBlocks > 1 ? 8 : 24;
  int64_t items = countItems(instructions);
  std::array<int64_t, 3> split = splitOutermost(stage, items);
  if (varies(compute)) {
    split = {kMaxItems,
             sharesPanels ? int64_t(divideCeil(enough, panels)) : kMaxItems,
             kMaxItems};
  } else {
    if (sharesPanels) {
      items = divideCeil(items, split[0]);
      split[2] = std::min(panels, items);
      split[1] = std::min<int64_t>(
          {rowTiles, items, int64_t(divideCeil(enough, split[0] * split[2]))});
    }
    if (stage.reductionBlocks > 1)
      split[1] = std::max<int64_t>(
          split[1],
          divideCeil(rowTiles, kMaxScratchBytes / (stage.rows * tileBytes)));
  }

  // Only packed panels follow one another in memory.
  Value term = getInnermost(reduce.getIndices());
  stage.prefetch =
      !isShared && term && reduce.getDynamicExtents().empty() && rowTiles > 1 &&
      panelsBytes > target.l1Bytes &&
      getOffset(panel).getStride(term) == stage.vectors * stage.lanes;
  return ScheduleAttr::get(
      compute.getContext(), stage.batchAxes, split, stage.getAttr(),
      varies(compute) ? countItemTerms(compute, instructions) : 0);
}

/// Null if the computes cannot run row by row, or one of them is empty.
static ScheduleAttr schedule(ArrayRef<ComputeOp> computes,
                             const TargetDescription &target) {
  for (ComputeOp compute : computes)
    if (!hasFixedExtents(compute) || countTerms(compute) == 0)
      return nullptr;
  ComputeOp first = computes.front();
  Value last = getInnermost(first.getIndices());
  if (computes.size() == 1 && last &&
      classify(first, target) == ComputeKind::Contraction)
    return scheduleContraction(first, target);

  int64_t batchAxes = 0;
  if (computes.size() > 1 && last)
    batchAxes = cast<BlockArgument>(last).getArgNumber() + 1;
  if (!canRunByRows(computes, batchAxes))
    return nullptr;

  double instructions = 0;
  SmallVector<StageAttr> stages;
  Stage stage;
  for (ComputeOp compute : computes) {
    stage = {compute, batchAxes};
    instructions += scheduleSimple(stage, target);
    stages.push_back(stage.getAttr());
  }
  std::array<int64_t, 3> split =
      splitOutermost(stage, countItems(instructions));
  int64_t itemTerms = 0;
  if (llvm::any_of(computes, varies)) {
    split = {kMaxItems, kMaxItems, kMaxItems};
    itemTerms = countItemTerms(first, instructions);
  }
  if (computes.size() > 1)
    split[1] = split[2] = 1;
  return ScheduleAttr::get(first.getContext(), batchAxes, split, stages,
                           itemTerms);
}

namespace {
struct ScheduleTasksPass : ingle::impl::ScheduleTasksBase<ScheduleTasksPass> {
  using Base::Base;

  LogicalResult initialize(MLIRContext *context) override {
    return tuned.read(records, context);
  }

  void runOnOperation() override {
    func::FuncOp task = getOperation();
    if (!task->hasAttr(kTaskAttr) || task->hasAttr(kScheduleAttr))
      return;
    SmallVector<ComputeOp> computes = getStages(task.getBody());
    if (computes.empty())
      return;
    FailureOr<TargetDescription> target = getTargetOrHost(task);
    if (failed(target))
      return signalPassFailure();
    if (tuned.apply(task, target->name))
      return;
    if (ScheduleAttr attr = schedule(computes, *target))
      task->setAttr(kScheduleAttr, attr);
  }

  TuningRecords tuned;
};
} // namespace

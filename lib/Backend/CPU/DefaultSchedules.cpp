//===- DefaultSchedules.cpp - The default schedules for a CPU -------------===//

#include "DefaultSchedules.h"

#include "RegisterTile.h"
#include "Sharing.h"
#include "Tiling.h"
#include "ingle/Backend/Common/ExpandMath.h"
#include "ingle/Backend/Common/TermLoops.h"
#include "ingle/Dialect/TE/Analysis/Contraction.h"

#include <numeric>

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
/// The fields of a StageAttr, and the sizes that follow from them. Those come
/// from the Tiling that the check and the emitter use too.
struct Stage {
  /// For the part of a compute that is run at once.
  Stage(ComputeOp compute, Footprint footprint)
      : compute(compute), footprint(std::move(footprint)) {}
  /// For the whole of it.
  explicit Stage(ComputeOp compute, int64_t batchAxes = 0)
      : compute(compute), footprint(compute.getShape().size()),
        batchAxes(batchAxes) {}

  ComputeOp compute;
  Footprint footprint;
  int64_t batchAxes = 0;
  int64_t columnAxes = 0, lanes = 1, vectors = 1, rows = 1, unroll = 1;
  int64_t reductionBlocks = 0;
  bool alongReduction = false, prefetch = false, spread = false;

  Tiling getTiling() {
    return {compute, getAttr(), batchAxes,
            getExtents(footprint, compute.getResult(0))};
  }
  /// Where sizes vary, all counts are estimates.
  static int64_t count(ArrayRef<Size> shape) {
    return std::min<double>(estimateProduct(shape), kMaxElements);
  }
  int64_t countBatches() { return count(getTiling().batchShape); }
  int64_t countRows() { return count(getTiling().rowShape); }
  int64_t countColumns() { return count(getTiling().columnShape); }
  int64_t countRowTiles() { return divideCeil(countRows(), rows); }
  int64_t countColumnTiles() {
    return divideCeil(countColumns(), lanes * vectors);
  }
  StageAttr getAttr(bool isInPatch = false) {
    return StageAttr::get(compute.getContext(), columnAxes, lanes, vectors,
                          rows, unroll, reductionBlocks, alongReduction,
                          prefetch, spread, isInPatch ? batchAxes : 0);
  }
};
} // namespace

/// Unrolls until a tile has enough instructions to hide its loop's.
static int64_t getJamFactor(int64_t instructions) {
  return instructions <= 12 ? 4 : instructions <= 32 ? 2 : 1;
}

/// The trailing axes that loads step through as if they were one, and how many
/// more there may be before `batchAxes`.
static int64_t countColumnAxes(Stage &stage) {
  ComputeOp compute = stage.compute;
  SmallVector<LoadOp> loads = getLoads(compute);
  Value inner;
  int64_t count = 0;
  for (BlockArgument index :
       llvm::reverse(compute.getIndices().drop_front(stage.batchAxes))) {
    if (getExtent(index) != 1) {
      // Any other use of an index would need a division to get it back.
      auto isOnlyInLoads = [](Value value) {
        return llvm::all_of(value.getUsers(), llvm::IsaPred<LoadOp>);
      };
      if (inner &&
          (getChoice(compute) || !isOnlyInLoads(index) ||
           !isOnlyInLoads(inner) || !llvm::all_of(loads, [&](LoadOp load) {
             return isContiguousAcross(load, index, inner);
           })))
        break;
      inner = index;
    }
    ++count;
  }
  return std::min(count, countMostColumnAxes(stage.footprint));
}

/// A body that has only narrow values, such as bools, fits more of them in a
/// vector. Masks for so many lanes are slow, so its sizes must not vary.
static int64_t chooseLanes(ComputeOp compute, const Target &target) {
  int64_t widest = 1;
  compute.getBody()->walk([&](Operation *op) {
    for (Type type : op->getResultTypes())
      widest = std::max(widest, getElementBytes(type));
  });
  return widest < 4 && isStatic(compute) ? target.vectorBytes / widest
                                         : getLanes(compute, target);
}

/// The terms of a short window that slides along the columns, or else 1.
static int64_t countSlidingTerms(ReduceOp anchor, Value column, int64_t lanes) {
  constexpr int64_t kMaxTerms = 5;
  if (!anchor || !column || anchor.getIndices().empty())
    return 1;
  Value term = anchor.getIndices().back();
  Size extent = getExtent(term);
  bool slides =
      extent.isStatic() && extent.isAtMost(kMaxTerms) &&
      llvm::any_of(getLoads(anchor), [&](LoadOp load) {
        return getLaneStride(load, term, lanes) == 1 && dependsOn(load, column);
      });
  return slides ? std::max<int64_t>(extent.getStatic(), 1) : 1;
}

/// Schedules a compute that is not a contraction. Returns its instructions.
static double scheduleSimple(Stage &stage, const Target &target) {
  ComputeOp compute = stage.compute;
  ReduceOp anchor = getAnchor(compute);
  stage.lanes = chooseLanes(compute, target);
  stage.alongReduction = classify(compute, target) == ComputeKind::RowReduction;
  Value laneIndex = getInnermost(stage.alongReduction ? anchor.getIndices()
                                                      : compute.getIndices());
  int64_t perVector = countInstructions(
      anchor ? anchor.getBody() : compute.getBody(), laneIndex, stage.lanes);
  stage.vectors = getJamFactor(perVector);
  // A function is a long chain of ops, and those of several vectors overlap.
  if (!anchor && llvm::any_of(llvm::make_pointer_range(*compute.getBody()),
                              isInlineFunction))
    stage.vectors = perVector <= 80 ? 4 : 2;
  if (!stage.alongReduction) {
    stage.columnAxes = countColumnAxes(stage);
    stage.unroll = countSlidingTerms(anchor, laneIndex, stage.lanes);
    // The epilogue of a window is unrolled with it.
    if (anchor &&
        countInstructions(compute.getBody(), laneIndex, stage.lanes) > 32)
      stage.vectors = std::min<int64_t>(stage.vectors, 2);
  }
  if (getChoice(compute)) {
    stage.vectors = 1;
    // A rotation shuffles runs of 8, and a part of one would go lane by lane.
    if (choosesWithinRows(compute))
      stage.lanes = std::max<int64_t>(stage.lanes, 8);
    return estimateWork(compute, target);
  }
  int64_t extent = stage.alongReduction ? getExtent(laneIndex).estimate()
                                        : stage.countColumns();
  double instructions =
      countTerms(compute) / std::min(extent, stage.lanes) * perVector;
  // Two vectors of floats are packed into one of 16-bit results at once.
  if (!anchor && stage.vectors > 1 && isStatic(compute) &&
      getElementBytes(compute.getType(0)) == 2 &&
      stage.lanes * 4 == target.vectorBytes) {
    stage.lanes *= 2;
    stage.vectors /= 2;
  }
  return instructions;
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
/// `bytes`, or else the most that there can be.
static int64_t countReductionBlocks(ReduceOp reduce, int64_t panelBytes,
                                    int64_t bytes) {
  int64_t least = std::min<int64_t>(divideCeil(panelBytes, bytes), 1024);
  for (int64_t blocks = least; blocks <= 4 * least; ++blocks)
    if (cutIntoBlocks(reduce, blocks))
      return blocks;
  while (!cutIntoBlocks(reduce, least))
    --least;
  return least;
}

static bool multipliesIntegerWords(const Contraction &product) {
  return isa<DotOp>(product.product) &&
         product.getAccumulatorType().isInteger();
}

/// Whether a tile reads its panel from front to back, and finds the next one
/// right behind it. Several terms of a short group may share their words.
static bool readsPanelsInOrder(const Stage &stage, const Contraction &product) {
  ReduceOp reduce = product.reduce, group = product.groupSum;
  int64_t width = stage.vectors * stage.lanes;
  if (!reduce.getDynamicExtents().empty())
    return false;
  if (!group)
    return findPanelStep(product, reduce) == width;
  return multipliesIntegerWords(product) && findPanelWidth(product) == width &&
         group.getDynamicExtents().empty() &&
         (isShortGroup(group) || findPanelStep(product, group) == width);
}

/// One tile of rows of integers only waits for its weights. Memory delivers a
/// few long streams fastest, and each panel of a tile is one, since it goes on
/// in the next tile. The parts of one panel are shorter streams.
static void spreadOverPanels(Stage &stage, const Contraction &product,
                             const Target &target) {
  constexpr int64_t kStreams = 4, kFewestTiles = 6, kManyTiles = 15;
  // The sums of a group are kept beside those of the whole.
  int64_t mostSums = target.vectorRegisters / (product.groupSum ? 4 : 2);
  int64_t panels =
      std::clamp<int64_t>(std::min(mostSums / (stage.rows * stage.vectors),
                                   stage.countColumnTiles()),
                          1, kStreams);
  // Threads share out the tiles, unless they share out patches.
  bool isWhole = llvm::all_of(stage.footprint, std::mem_fn(&Stretch::isWhole));
  for (; isWhole && panels > 1; --panels) {
    int64_t tiles = divideCeil(stage.countColumnTiles(), panels);
    if (tiles >= (tiles % 2 ? kManyTiles : kFewestTiles))
      break;
  }
  constexpr int64_t kShortestStream = 8 << 10;
  int64_t panelBytes = product.countTerms().estimate() * stage.vectors *
                       stage.lanes *
                       getElementBytes(LoadOp(product.rhs.load).getType());
  stage.vectors *= panels;
  stage.unroll = product.groupSum
                     ? 1
                     : std::clamp<int64_t>(panelBytes / kShortestStream, 1,
                                           kStreams / panels);
  stage.spread = stage.prefetch = true;
}

/// Whether one row of a tile broadcasts what another does a few terms later, as
/// where a window slides over an image with channels first.
static bool broadcastsAgain(Stage &stage, const Contraction &product) {
  Value term = getInnermost(ReduceOp(product.reduce).getIndices());
  Value row =
      getInnermost(stage.compute.getIndices().drop_back(stage.columnAxes));
  // That shows only where tiles cross the image's rows at known places.
  Sizes rows = stage.getTiling().rowShape;
  llvm::erase(rows, 1);
  if (!term || rows.empty() ||
      (rows.size() > 1 &&
       std::gcd(rows.back().getConstant().value_or(1), stage.rows) == 1))
    return false;
  IndexExpr offset = getOffset(LoadOp(product.lhs.load));
  std::optional<Size> along = offset.getStride(term);
  std::optional<Size> across = offset.getStride(row);
  return along && across && along != 0 &&
         llvm::any_of(llvm::seq<int64_t>(1, stage.unroll),
                      [&](int64_t terms) { return *along * terms == *across; });
}

/// Chooses a contraction's tile and its loop over the terms, in one block.
static void tileContraction(Stage &stage, const Contraction &product,
                            const Target &target) {
  ComputeOp compute = stage.compute;
  ReduceOp reduce = product.reduce;
  Value column = product.getColumn();
  int64_t columnAxis = cast<BlockArgument>(column).getArgNumber();
  LoadOp panel = product.rhs.load;

  stage.batchAxes = product.batch.size();
  stage.columnAxes = std::ssize(stage.footprint) - columnAxis;
  stage.lanes = getLanes(compute, target);
  RegisterTile tile = getRegisterTile(getExtent(column), stage.lanes, target,
                                      countTemporaries(product, target));
  stage.vectors = tile.vectors;
  stage.rows = std::min(tile.rows, stage.countRows());
  Sizes extents = getExtents(reduce);
  int64_t innermost = extents.empty() ? 1 : extents.back().getStatic();
  stage.unroll = innermost > 0 && innermost <= 7 ? innermost : 2;
  // A term that is the sum of a group is a loop already.
  if (product.groupSum)
    stage.unroll = 1;

  // Where both operands change with the column, as in a grouped convolution,
  // neighbours along one axis may share their loads, and need registers for it.
  // A tile that lies within one group is an ordinary one.
  if (!product.sharesRowsOver(stage.vectors * stage.lanes)) {
    constexpr int64_t kNeighbours = 7;
    stage.batchAxes = std::max(stage.batchAxes, columnAxis - 1);
    stage.vectors = std::min(stage.vectors, target.vectorRegisters / 16);
    stage.rows = std::min(kNeighbours, stage.countRows());
    return;
  }
  stage.reductionBlocks = 1;
  // LLVM would keep such an element in a register, and a full tile has none.
  // Few taps keep few of them, and so short a loop needs its unrolling.
  constexpr int64_t kFewTaps = 3;
  if (product.getAccumulatorType().isF32() && stage.unroll > kFewTaps &&
      4 * stage.rows * stage.vectors >= 3 * target.vectorRegisters &&
      broadcastsAgain(stage, product))
    stage.unroll = 1;
  stage.vectors =
      countVectorsForFewRows(product, {stage.rows, stage.vectors}, stage.lanes);

  // Only packed panels follow one another in memory.
  auto comesFromMemory = [&] {
    return readsPanelsInOrder(stage, product) &&
           estimateBytes(panel.getTensor()) > target.l1Bytes;
  };
  if (multipliesIntegerWords(product) && stage.countRowTiles() == 1 &&
      comesFromMemory())
    return spreadOverPanels(stage, product, target);

  // One row of a narrow tile has too few sums to hide the latency of adding to
  // them, so it takes several panels. A plain operand waits for memory instead.
  // More than four sums of floats would leave no registers for their cascade.
  constexpr int64_t kFloatSums = 4, kIntegerSums = 8;
  if (!product.isPlain() && stage.rows * stage.vectors < kFloatSums &&
      stage.countColumnTiles() > 1)
    stage.vectors *=
        (product.getAccumulatorType().isInteger() ? kIntegerSums : kFloatSums) /
        (stage.rows * stage.vectors);

  if (!comesFromMemory())
    return;
  // With one tile of rows, all the time goes into reading the panel.
  constexpr int64_t kStreams = 8;
  stage.spread = stage.rows <= 2 && stage.countRowTiles() == 1 &&
                 innermost >= 8 * kStreams;
  if (stage.spread)
    stage.unroll = kStreams;
  stage.prefetch = stage.countRowTiles() > 1 || stage.spread;
}

/// A panel that is read only once takes as long as several rows would.
static double estimateInstructions(const Stage &stage,
                                   const Contraction &product) {
  // A tile of integers may be several panels, and is then worth an item.
  double rowsToFetch = multipliesIntegerWords(product) ? 64 : 16;
  return product.estimateProducts() / stage.lanes *
         (stage.spread ? rowsToFetch / stage.rows : 1);
}

/// Cuts rows whose number is known. See kRowShareOfL2.
static void keepRowsInCache(Stage &stage, std::array<int64_t, 3> &split,
                            double rowsBytes, double panelsBytes,
                            const Target &target) {
  constexpr int64_t kFewestPanels = 4, kEnoughItems = 32;
  double parts = std::ceil(rowsBytes / (kRowShareOfL2 * target.l2Bytes));
  if (parts < kFewestRowParts ||
      parts * kFewestTilesInPart > stage.countRowTiles() ||
      panelsBytes > 2 * rowsBytes)
    return;
  split[1] = parts;
  split[2] = std::min(divideCeil(kEnoughItems, split[0] * split[1]),
                      divideCeil(stage.countColumnTiles(), kFewestPanels));
}

static ScheduleAttr scheduleContraction(ComputeOp compute,
                                        const Target &target) {
  Contraction product = *Contraction::match(compute);
  ReduceOp reduce = product.reduce;
  LoadOp other = product.lhs.load;
  Stage stage(compute);
  tileContraction(stage, product, target);

  // Nothing hides the fetch of an item's first block, so blocks are small.
  int64_t terms = std::min<double>(
      estimateProduct(getExtents(product.getReductionIndices())), kMaxElements);
  int64_t tileWidth = stage.vectors * stage.lanes;
  int64_t panelBytes =
      terms * tileWidth * getElementBytes(product.rhs.load.getType());
  int64_t rowTiles = stage.countRowTiles(), panels = stage.countColumnTiles();
  if (stage.reductionBlocks && rowTiles > 1)
    stage.reductionBlocks =
        countReductionBlocks(reduce, panelBytes, target.l1Bytes);

  // Threads share out whichever is larger, and each reads all of the other.
  double instructions = estimateInstructions(stage, product);
  double panelsBytes = double(panels) * panelBytes;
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
      keepRowsInCache(stage, split,
                      estimateBytes(other.getTensor()) / stage.countBatches(),
                      panelsBytes, target);
    }
    // An item with few rows waits for its panels, if they are not in L1.
    constexpr int64_t kTilesPerItem = 4;
    if (!sharesPanels && stage.prefetch && rowTiles >= 4 * kTilesPerItem) {
      split[1] = std::min(split[1], rowTiles / (2 * kTilesPerItem) * 2);
      split[2] = 1;
    }
    if (stage.reductionBlocks > 1)
      split[1] = std::max<int64_t>(
          split[1],
          divideCeil(rowTiles, stage.getTiling().countMostStagedTiles()));
  }
  return ScheduleAttr::get(
      compute.getContext(), stage.batchAxes, split, stage.getAttr(),
      varies(compute) ? countItemTerms(compute, instructions) : 0,
      /*patch=*/{});
}

/// For products that do not read one another.
static ScheduleAttr scheduleSideBySide(ArrayRef<ComputeOp> computes,
                                       const Target &target) {
  SmallVector<StageAttr> stages;
  double instructions = 0;
  int64_t panels = 0;
  for (ComputeOp compute : computes) {
    Contraction product = *Contraction::match(compute);
    Stage stage(compute);
    tileContraction(stage, product, target);
    instructions += estimateInstructions(stage, product);
    panels += stage.countColumnTiles();
    stages.push_back(stage.getAttr());
  }
  int64_t items = std::clamp<int64_t>(countItems(instructions), 2, panels);
  return ScheduleAttr::get(stages.front().getContext(), /*batchAxes=*/0,
                           {1, 1, items}, stages, /*itemTerms=*/0,
                           /*patch=*/{});
}

static ScheduleAttr scheduleByPatches(ArrayRef<ComputeOp> computes,
                                      ArrayRef<int64_t> patch,
                                      const Target &target) {
  PatchAnalysis::Footprints footprints =
      *PatchAnalysis(target).findFootprints(computes, patch);
  SmallVector<StageAttr> stages;
  for (ComputeOp compute : computes) {
    Stage stage(compute, footprints[compute.getResult(0)]);
    if (isTiledProduct(compute, target)) {
      tileContraction(stage, *Contraction::match(compute), target);
    } else {
      scheduleSimple(stage, target);
      // A loop for each axis spares the rows their divisions.
      if (!getChoice(compute))
        stage.batchAxes = std::max<int64_t>(
            std::ssize(stage.footprint) - stage.columnAxes - 1, 0);
    }
    stages.push_back(stage.getAttr(/*isInPatch=*/true));
  }
  return ScheduleAttr::get(stages.front().getContext(), /*batchAxes=*/0,
                           {kMaxItems, 1, 1}, stages, /*itemTerms=*/0, patch);
}

/// A long reduction of a few ops waits for memory, and then takes a tile of
/// eight vectors. Memory delivers several streams faster than one, and a long
/// run of each row faster than a short one.
static void widenForMemory(Stage &stage) {
  constexpr int64_t kLongRow = 4096, kManyRows = 64, kEnoughTiles = 4;
  ReduceOp anchor = getAnchor(stage.compute);
  if (!anchor || anchor.getNumResults() != 1 || stage.vectors != 4 ||
      stage.unroll != 1 || !isStatic(stage.compute))
    return;
  double terms = estimateProduct(getExtents(anchor));
  if (!stage.alongReduction) {
    if (terms >= kManyRows && stage.countColumnTiles() >= 4 * kEnoughTiles)
      stage.vectors = 8;
  } else if (terms >= kLongRow && stage.countRows() >= 4 * kEnoughTiles) {
    stage.rows = 4;
    stage.vectors = 2;
  }
}

static ScheduleAttr scheduleByRows(ArrayRef<ComputeOp> computes,
                                   int64_t batchAxes, const Target &target) {
  ComputeOp first = computes.front();
  double instructions = 0;
  SmallVector<StageAttr> stages;
  Stage stage(first);
  for (ComputeOp compute : computes) {
    stage = Stage(compute, batchAxes);
    instructions += scheduleSimple(stage, target);
    if (computes.size() == 1)
      widenForMemory(stage);
    stages.push_back(stage.getAttr());
  }
  // A vector that is written takes longer than a few instructions do.
  constexpr double kStoreCost = 8;
  instructions += estimateBytes(stage.compute.getResult(0)) /
                  target.vectorBytes * kStoreCost;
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
                           itemTerms, /*patch=*/{});
}

Attribute ingle::scheduleForCPU(ArrayRef<ComputeOp> computes,
                                const Target &target) {
  std::optional<Sharing> sharing = chooseSharing(computes, target);
  if (!sharing)
    return nullptr;
  if (auto *byRows = std::get_if<ByRows>(&*sharing))
    return computes.size() == 1 && isTiledProduct(computes.front(), target)
               ? scheduleContraction(computes.front(), target)
               : scheduleByRows(computes, byRows->axes, target);
  if (auto *byPatches = std::get_if<ByPatches>(&*sharing))
    return scheduleByPatches(computes, byPatches->patch, target);
  return scheduleSideBySide(computes, target);
}

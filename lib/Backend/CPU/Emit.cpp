//===- Emit.cpp - Kernels as loops on a CPU -------------------------------===//
//
// A task is one scf.parallel, whose work items the runtime deals out to its
// threads. The schedule says what an item is:
//
//   by batches     a part of the batch, the rows and the columns, in each stage
//   side by side   a run of the columns of all stages, laid end to end
//   by patches     some patches of the last result, and what earlier stages
//                  must compute for them
//
// Tiles.cpp emits the register tiles inside an item, and Sweeps.cpp the loops
// of a compute whose loads are irregular.
//
//===----------------------------------------------------------------------===//

#include "CPUBackend.h"
#include "Sweeps.h"
#include "Tiles.h"
#include "Unscheduled.h"
#include "ingle/Dialect/TE/Analysis/Accesses.h"
#include "ingle/Dialect/TE/Analysis/Contraction.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

//===----------------------------------------------------------------------===//
// Tasks
//===----------------------------------------------------------------------===//

/// For a product whose rows vary, how many parts keep an item's rows in the
/// cache, or 0 while there are too few for that to pay.
static Size emitRowParts(KernelBuilder &builder, const Tiling &tiling,
                         ScheduleAttr schedule, const Target &target) {
  std::optional<Contraction> product = Contraction::match(tiling.compute);
  if (!product || tiling.rows.isStatic() || !tiling.stage.getPrefetch() ||
      schedule.getStages().size() > 1)
    return 0;
  double tileBytes = estimateBytes(product->lhs.load.getTensor()) /
                     estimateProduct(tiling.batchShape) /
                     estimateProduct(tiling.rowShape) * tiling.stage.getRows();
  // Rows that are all padding have no bytes.
  tileBytes = std::max(tileBytes, 1.0);
  double panelsBytes = estimateBytes(product->rhs.load.getTensor());
  int64_t tilesInPart = std::max<double>(
      kRowShareOfL2 * target.l2Bytes / tileBytes, kFewestTilesInPart);
  int64_t fewest =
      std::max<double>(panelsBytes / target.l2Bytes, kFewestRowParts);
  IndexExpr tiles = tiling.countPieces()[1];
  return builder.min(builder.divideCeil(builder.evaluate(tiles), tilesInPart),
                     tiles.floorDiv(tilesInPart * fewest) * (2 * fewest));
}

/// How many parts the batch, the rows and the columns are cut into.
static Sizes emitSplit(KernelBuilder &builder, const Tiling &tiling,
                       ScheduleAttr schedule, const Target &target) {
  if (!schedule.getItemTerms())
    return toSizes(schedule.getSplit());
  Size terms = getProduct(getExtents(tiling.compute));
  if (ReduceOp anchor = getAnchor(tiling.compute))
    terms = terms * getProduct(getExtents(anchor));
  Size items = builder.min(IndexExpr(terms).floorDiv(schedule.getItemTerms()),
                           *llvm::max_element(schedule.getSplit()));
  std::array<IndexExpr, 3> pieces = tiling.countPieces();
  // An item with few rows waits for its panels, so there the columns are cut.
  constexpr int64_t kTilesPerItem = 4, kManyPanels = 4;
  std::array<IndexExpr, 3> mostParts = pieces;
  if (tiling.stage.getPrefetch() && schedule.getSplit()[2] >= kManyPanels &&
      pieces[2].getConstant() >= kManyPanels)
    mostParts[1] = pieces[1].floorDiv(kTilesPerItem);
  Sizes split;
  for (auto [most, count] : llvm::zip(schedule.getSplit(), mostParts)) {
    if (most == 1 || count == 1) {
      split.push_back(1);
      continue;
    }
    split.push_back(
        builder.max(builder.min(builder.min(items, most), count), 1));
    items = builder.divideCeil(items, split.back());
  }
  if (Size parts = emitRowParts(builder, tiling, schedule, target);
      parts != 0) {
    // Each item then runs several panels over its rows.
    split[2] =
        builder.divideCeil(split[2] * split[1], builder.max(split[1], parts));
    split[1] = builder.max(split[1], parts);
  }
  if (tiling.stage.getReductionBlocks() > 1)
    split[1] = builder.max(
        split[1], builder.divideCeil(builder.evaluate(pieces[1]),
                                     tiling.countStagedTiles(schedule)));
  return split;
}

namespace {
/// Emits the items of a task whose schedule is valid.
class TaskEmitter {
public:
  TaskEmitter(KernelBuilder &builder, func::FuncOp task, const Target &target)
      : builder(builder), task(task), target(target),
        schedule(task->getAttrOfType<ScheduleAttr>(kScheduleAttr)),
        computes(getStages(task.getBody())),
        emitter(builder, builder.mapping, target) {}

  void emit() {
    if (!schedule.getPatch().empty())
      emitByPatches();
    else if (areSideBySide(schedule))
      emitSideBySide();
    else
      emitByBatches();
  }

private:
  void emitByBatches();
  void emitSideBySide();
  void emitByPatches();
  void emitFootprint(ComputeOp compute, StageAttr stage,
                     const Footprint &footprint, ArrayRef<IndexExpr> position);

  bool trySweep(const Tiling &tiling, ArrayRef<IndexExpr> batch,
                const Footprint &footprint, const Share &share);

  Tiling tile(ComputeOp compute, StageAttr stage, Sizes shape,
              IndexExprs origin = {}) {
    auto divide = [&](const Size &size, int64_t count) {
      return builder.divideCeil(size, count);
    };
    return {compute,
            stage,
            schedule.getBatchAxes() + stage.getBatchAxes(),
            std::move(shape),
            divide,
            std::move(origin)};
  }
  SmallVector<Tiling, 1> tileWhole() {
    SmallVector<Tiling, 1> tilings;
    for (auto [compute, stage] : llvm::zip(computes, schedule.getStages()))
      tilings.push_back(tile(compute, stage, getExtents(compute)));
    return tilings;
  }
  Value allocateFor(Value tensor, double bytes) {
    return builder.allocateScratch(int64_t(bytes) /
                                       getElementBytes(tensor.getType()),
                                   getElementTypeOrSelf(tensor));
  }

  KernelBuilder &builder;
  func::FuncOp task;
  const Target &target;
  ScheduleAttr schedule;
  SmallVector<ComputeOp> computes;
  BodyEmitter emitter;
};
} // namespace

/// Emits a share of a stage whose first indices are `batch`, if it needs a
/// sweep. Outside a patch, the footprint is empty.
bool TaskEmitter::trySweep(const Tiling &tiling, ArrayRef<IndexExpr> batch,
                           const Footprint &footprint, const Share &share) {
  SmallVector<AxisPart> parts;
  for (auto [axis, extent] : llvm::enumerate(llvm::concat<const Size>(
           tiling.batchShape, tiling.ends, tiling.columnShape))) {
    const IndexExpr &origin = tiling.origin[axis];
    if (axis < batch.size())
      parts.push_back({origin + batch[axis], 1, /*isWhole=*/false});
    else
      parts.push_back(
          {origin, extent, footprint.empty() || footprint[axis].isWhole()});
  }
  std::optional<SweepPlan> plan =
      SweepPlan::find(tiling.compute, tiling.stage, parts);
  // The rows that stages pass on may leave no room on the stack for staging.
  if (!plan ||
      (!plan->staged.empty() && footprint.empty() && computes.size() > 1))
    return false;
  emitSweep(builder, emitter, *plan, tiling.stage, target, share);
  return true;
}

void TaskEmitter::emitByBatches() {
  int64_t batchAxes = schedule.getBatchAxes();
  SmallVector<Tiling, 1> tilings = tileWhole();
  Sizes split = emitSplit(builder, tilings.front(), schedule, target);
  builder.parallel(getProduct(split), [&](const IndexExpr &item) {
    for (ComputeOp compute : computes)
      for (Value result : compute.getResults())
        if (!builder.mapping.contains(result))
          emitter.setSlice(
              result, allocateFor(result, getSliceBytes(result, batchAxes)),
              batchAxes);

    // Neighbouring items go to one thread, and share their columns' panel.
    Sizes order = {split[0], split[2], split[1]};
    IndexExprs parts = delinearize(item, order);
    for (auto [part, count] : llvm::zip(parts, order))
      part = IndexExpr::variable(builder.materialize(part), count);

    const Sizes &batchShape = tilings.front().batchShape;
    Span batches(getProduct(batchShape), split[0], parts[0]);
    batches.forEach(builder, [&](const IndexExpr &number) {
      IndexExprs batch = delinearize(number, batchShape);
      Share share = {parts[2] * split[2] + parts[1], split[1] * split[2]};
      for (const Tiling &tiling : tilings) {
        if (trySweep(tiling, batch, {}, share))
          continue;
        std::array<IndexExpr, 3> pieces = tiling.countPieces();
        Span rows(builder.evaluate(pieces[1]), split[1], parts[2]);
        Span columns(builder.evaluate(pieces[2]), split[2], parts[1]);
        emitTiles(builder, emitter, tiling, schedule, batch, rows, columns);
      }
    });
  });
}

void TaskEmitter::emitSideBySide() {
  SmallVector<Tiling, 1> tilings = tileWhole();
  Size total;
  for (const Tiling &tiling : tilings)
    total = total + *tiling.countPieces()[2].getConstant();
  int64_t items = std::min(schedule.getSplit()[2], total.getStatic());
  builder.parallel(items, [&](const IndexExpr &item) {
    Span all(total, items, item);
    Size before;
    for (const Tiling &tiling : tilings) {
      std::array<IndexExpr, 3> pieces = tiling.countPieces();
      Span columns(*pieces[2].getConstant());
      columns.begin = builder.max(all.begin - before, 0);
      columns.end = builder.min(all.end - before, columns.total);
      emitTiles(builder, emitter, tiling, schedule, {},
                Span(*pieces[1].getConstant()), columns);
      before = before + columns.total;
    }
  });
}

void TaskEmitter::emitFootprint(ComputeOp compute, StageAttr stage,
                                const Footprint &footprint,
                                ArrayRef<IndexExpr> position) {
  IndexExprs origin =
      llvm::map_to_vector<4>(footprint, [&](const Stretch &own) {
        return own.isWhole() ? 0
                             : position[*own.source] * own.step + own.offset;
      });
  for (Value result : compute.getResults())
    if (!builder.mapping.contains(result))
      emitter.setPart(result,
                      allocateFor(result, getMostBytes(footprint, result)),
                      origin, getExtents(footprint, result));

  // Nothing is computed beyond the tensor's ends.
  Sizes shape = getExtents(compute);
  for (auto [stretch, start, extent] : llvm::zip(footprint, origin, shape)) {
    if (stretch.isWhole())
      continue;
    IndexExpr end = start + stretch.length;
    std::optional<IndexRange> ends = end.getRange();
    if (!ends || !ends->max.isAtMost(extent))
      end = IndexExpr::unknown(builder.materialize(builder.min(end, extent)));
    if (stretch.offset < 0)
      start = builder.max(start, 0);
    std::optional<int64_t> length = (end - start).getConstant();
    extent =
        length ? std::max<int64_t>(*length, 0) : builder.max(end - start, 0);
  }

  Tiling tiling = tile(compute, stage, shape, origin);
  if (trySweep(tiling, {}, footprint, {}))
    return;
  std::array<IndexExpr, 3> pieces = tiling.countPieces();
  Span rows(builder.evaluate(pieces[1])), columns(builder.evaluate(pieces[2]));
  builder.nest(
      tiling.batchShape, {}, [&](ArrayRef<IndexExpr> batch, const Values &) {
        emitTiles(builder, emitter, tiling, schedule, batch, rows, columns);
        return Values();
      });
}

void TaskEmitter::emitByPatches() {
  PatchAnalysis::Footprints footprints = *findFootprints(task, schedule);
  Sizes counts = getExtents(computes.back());
  for (auto [count, stretch] :
       llvm::zip(counts, footprints[computes.back().getResult(0)]))
    if (stretch.isWhole())
      count = 1;
    else if (stretch.step != 1)
      count = builder.divideCeil(count, stretch.step);
  Size total = getProduct(counts);
  Size items = builder.min(total, schedule.getSplit()[0]);
  builder.parallel(
      items,
      [&](const IndexExpr &item) {
        Span(total, items, item).forEach(builder, [&](const IndexExpr &number) {
          IndexExprs position = delinearize(number, counts);
          for (auto [index, count] : llvm::zip(position, counts))
            index = IndexExpr::variable(builder.materialize(index), count);
          for (auto [compute, stage] :
               llvm::zip(computes, schedule.getStages()))
            emitFootprint(compute, stage, footprints[compute.getResult(0)],
                          position);
        });
      },
      /*needsScratch=*/true);
}

void CPUBackend::emitTask(KernelBuilder &builder, func::FuncOp task) const {
  TaskEmitter(builder, task, target).emit();
}

//===----------------------------------------------------------------------===//
// Ops that have no schedule
//===----------------------------------------------------------------------===//

void CPUBackend::emitPlain(KernelBuilder &builder, Operation *op) const {
  if (isa<ScanOp>(op) && hasFixedExtents(op))
    emitScanLoops(builder, cast<ScanOp>(op), target);
  else if (isa<ComputeOp>(op) && !hasFixedExtents(op))
    emitSegmentLoops(builder, cast<ComputeOp>(op), target);
  else
    emitPlainLoops(builder, op, loopOverPoints);
}

void CPUBackend::emitScatter(KernelBuilder &builder, ScatterOp scatter) const {
  emitScatterLoops(builder, scatter);
}

LogicalResult CPUBackend::emitSort(KernelBuilder &builder, SortOp sort) const {
  emitSortLoops(builder, sort, target);
  return success();
}

void CPUBackend::emitCopy(KernelBuilder &builder, Value from, Value to) const {
  // Below two items' worth, libc's copy is as fast.
  constexpr int64_t kItemBytes = 256 << 10, kMaxItems = 128;
  Type element = getElementTypeOrSelf(from);
  int64_t bytes = getElementBytes(element), perItem = kItemBytes / bytes;
  Size size = getProduct(getSizes(from));
  builder.branchBelow(size, 2 * perItem, {}, [&](bool isSmall) {
    if (isSmall) {
      memref::CopyOp::create(builder, from, to);
      return Values();
    }
    Value source = builder.flatten(from), copy = builder.flatten(to);
    int64_t width = 2 * target.vectorBytes / bytes;
    Size vectors = builder.divideCeil(size, width);
    Size items = builder.min(IndexExpr(size).floorDiv(perItem), kMaxItems);
    builder.parallel(items, [&](const IndexExpr &item) {
      Span(vectors, items, item).forEach(builder, [&](const IndexExpr &vector) {
        IndexExpr first = builder.min(vector * width, size - width);
        builder.store(builder.load(source, first + builder.getLane(width),
                                   width, element),
                      copy, first, width);
      });
    });
    return Values();
  });
}

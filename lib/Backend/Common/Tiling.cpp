//===- Tiling.cpp - What a schedule makes of a task -----------------------===//

#include "ingle/Backend/Common/Tiling.h"

#include "ingle/Backend/Common/Sharing.h"
#include "ingle/Dialect/TE/Analysis/Accesses.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;
using llvm::divideCeil;

Tiling::Tiling(ComputeOp compute, StageAttr stage, int64_t batchAxes,
               Sizes shape, Divider divide, IndexExprs start)
    : compute(compute), stage(stage),
      tileWidth(stage.getLanes() * stage.getVectors()),
      origin(std::move(start)) {
  origin.resize(shape.size());
  auto *firstColumn = shape.end() - stage.getColumnAxes();
  batchShape.assign(shape.begin(), shape.begin() + batchAxes);
  rowShape.assign(shape.begin() + batchAxes, firstColumn);
  columnShape.assign(firstColumn, shape.end());
  block = getBlockShape(compute);
  block.erase(block.begin(), block.begin() + batchAxes);
  block.truncate(rowShape.size());
  ends = rowShape;
  for (auto [count, extent, first] :
       llvm::zip(block, rowShape, llvm::drop_begin(origin, batchAxes))) {
    if (first.mod(count) != 0 || stage.getRows() != 1)
      count = 1;
    if (extent.isStatic())
      extent = divideCeil(extent.getStatic(), count);
    else if (divide && count != 1)
      extent = divide(extent, count);
  }
  rows = getProduct(rowShape);
  columns = getProduct(columnShape);
}

std::array<IndexExpr, 3> Tiling::countPieces() const {
  return {getProduct(batchShape),
          IndexExpr(rows + (stage.getRows() - 1)).floorDiv(stage.getRows()),
          IndexExpr(columns + (tileWidth - 1)).floorDiv(tileWidth)};
}

int64_t Tiling::countStagedTiles(ScheduleAttr schedule) const {
  if (stage.getReductionBlocks() <= 1)
    return stage.getReductionBlocks();
  if (!schedule.getItemTerms())
    return divideCeil(*countPieces()[1].getConstant(), schedule.getSplit()[1]);
  return std::max<int64_t>(countMostStagedTiles(), 1);
}

int64_t Tiling::countMostStagedTiles() const {
  return kMaxScratchBytes / (stage.getRows() * tileWidth *
                             getElementBytes(getAnchor(compute).getType(0)));
}

bool te::areSideBySide(ScheduleAttr schedule) {
  return schedule.getStages().size() > 1 && schedule.getSplit()[2] > 1;
}

std::optional<PatchAnalysis::Footprints>
te::findFootprints(func::FuncOp task, ScheduleAttr schedule) {
  return PatchAnalysis(*getTargetOrHost(task))
      .findFootprints(getStages(task.getBody()), schedule.getPatch());
}

/// Why a stage does not fit its compute, or "". With a patch, it has a
/// footprint.
static StringRef checkStage(ComputeOp compute, StageAttr stage,
                            ScheduleAttr schedule, const Footprint &footprint) {
  int64_t batchAxes = schedule.getBatchAxes() + stage.getBatchAxes();
  int64_t rank = std::ssize(compute.getShape());
  if (batchAxes > rank || stage.getColumnAxes() > rank - batchAxes)
    return "it has more axes than the compute";
  if (!footprint.empty() &&
      stage.getColumnAxes() > countMostColumnAxes(footprint))
    return "a patch may cut only the first axis of the columns";
  Tiling tiling(compute, stage, batchAxes, getExtents(compute));
  if (schedule.getPatch().empty()) {
    if (!returnsWhatMayOutgrowStack(compute, batchAxes))
      return "it must return what may not fit on the stack";
    if (!schedule.getItemTerms())
      for (auto [parts, pieces] :
           llvm::zip(schedule.getSplit(), tiling.countPieces())) {
        if (!pieces.getConstant())
          return "it needs item_terms, as its sizes vary";
        if (parts > *pieces.getConstant() && !areSideBySide(schedule))
          return "it has more parts than tiles";
      }
  }

  int64_t blocks = stage.getReductionBlocks();
  if (blocks == 0)
    return "";
  ReduceOp reduce = getAnchor(compute);
  if (!reduce || reduce.getNumResults() != 1)
    return "blocks need a reduction of one result";
  if (blocks > 1 &&
      (schedule.getStages().size() != 1 || !schedule.getPatch().empty()))
    return "several blocks need a lone compute, and no patch";
  if (!cutIntoBlocks(reduce, blocks))
    return "the blocks do not divide the reduction's indices";
  if (tiling.countStagedTiles(schedule) > tiling.countMostStagedTiles())
    return "an item's sums take more than 64 KiB";
  return "";
}

/// Why the stages cannot run together in the way that the schedule says, or "".
static StringRef checkSharing(func::FuncOp task, ArrayRef<ComputeOp> computes,
                              ScheduleAttr schedule) {
  for (ComputeOp compute : computes)
    if (!canBeTiled(compute))
      return hasFixedExtents(compute) ? "an empty compute needs none"
                                      : "its reductions must have the same "
                                        "extents for every element";
  if (!schedule.getPatch().empty())
    return findFootprints(task, schedule)
               ? ""
               : "a patch must have the axes of the last stage, need every "
                 "other, pass on at most 768 KiB, and compute each result once";
  if (computes.size() > 1 && schedule.getSplit()[1] != 1)
    return "several stages cannot be split by rows";
  if (areSideBySide(schedule))
    return schedule.getBatchAxes() == 0 && !schedule.getItemTerms() &&
                   canRunSideBySide(computes)
               ? ""
               : "stages that share out their columns must have static shapes "
                 "and no batch, and be returned, not read";
  return canRunByRows(computes, schedule.getBatchAxes())
             ? ""
             : "the stages do not share the batch axes, or pass on more than "
               "64 KiB for each index";
}

std::string te::findCPUMisfit(func::FuncOp task, ScheduleAttr schedule) {
  SmallVector<ComputeOp> computes = getStages(task.getBody());
  if (!schedule || computes.empty() ||
      schedule.getStages().size() != computes.size())
    return "it must be a #te.schedule with a stage for each compute, "
           "in a function of computes alone";
  if (StringRef why = checkSharing(task, computes, schedule); !why.empty())
    return why.str();
  PatchAnalysis::Footprints footprints;
  if (!schedule.getPatch().empty())
    footprints = *findFootprints(task, schedule);
  for (auto [compute, stage] : llvm::zip(computes, schedule.getStages()))
    if (StringRef why = checkStage(compute, stage, schedule,
                                   footprints.lookup(compute.getResult(0)));
        !why.empty())
      return why.str();
  return "";
}

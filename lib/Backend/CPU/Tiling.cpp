//===- Tiling.cpp - What a schedule makes of a task -----------------------===//

#include "Tiling.h"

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

//===- ScheduleRemarks.cpp - Why large work is slow on a CPU --------------===//
//
// These go by the schedule that a task has, be it the default, a tuned one or
// one written by hand. Each function `findWhyNo...` gives "" if nothing is
// missing.
//
//===----------------------------------------------------------------------===//

#include "CPUBackend.h"

#include "Sharing.h"
#include "SweepPlan.h"
#include "Tiling.h"
#include "Unscheduled.h"
#include "ingle/Backend/Common/ScheduleRemarks.h"
#include "ingle/Dialect/TE/Analysis/Contraction.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;
using llvm::formatv;

static std::string findWhyNoTile(ComputeOp compute, StageAttr stage) {
  if (!wouldGainFromTile(compute))
    return "";
  if (!stage.getAlongReduction() && stage.getRows() > 1)
    return "";
  if (std::string why = Contraction::explainMismatch(compute); !why.empty())
    return "it is no contraction: " + why;
  if (!stage.getAlongReduction())
    return stage.getReductionBlocks() || stage.getVectors() > 1
               ? ""
               : "its schedule has one row of one vector";
  Value term = getInnermost(getAnchor(compute).getIndices());
  Value column = getInnermost(compute.getIndices());
  return formatv("its vectors run along the terms, for about {0:F0} "
                 "instructions; along the columns it would take {1:F0}",
                 estimateCost(compute, term, stage.getLanes()),
                 estimateCost(compute, column, stage.getLanes()));
}

/// Why an op of a body, with vectors along `index`, goes lane by lane, or "".
static std::string findWhyLaneByLane(Operation *op, Value index,
                                     int64_t lanes) {
  auto load = dyn_cast<LoadOp>(op);
  if (!load)
    return "";
  std::optional<Size> stride = getLaneStride(load, index, lanes);
  if (stride == 0 || stride == 1 || isShuffled(stride))
    return "";
  std::string spacing = "not evenly spaced";
  if (stride && stride->isStatic())
    spacing = formatv("{0} elements apart", std::abs(stride->getStatic()));
  else if (stride)
    spacing = "apart by a size that varies";
  return formatv("it loads {0} lane by lane, as the lanes are {1}",
                 load.getTensor().getType(), spacing);
}

static void explainVectors(ComputeOp compute, StageAttr stage,
                           MissedRemarks &remarks) {
  ReduceOp anchor = getAnchor(compute);
  bool isAlongTerms = anchor && stage.getAlongReduction();
  ValueRange axes = isAlongTerms
                        ? ValueRange(anchor.getIndices())
                        : compute.getIndices().take_back(stage.getColumnAxes());
  Value index = getInnermost(axes);
  int64_t lanes = stage.getLanes();
  if (lanes == 1 || !index)
    return remarks.add(kNoVectors, compute,
                       "its schedule has no lanes, or no axis for them");
  std::optional<SweepPlan> sweep = SweepPlan::find(compute, stage);
  double length = sweep ? double(sweep->loops.back().extent.estimate())
                        : estimateProduct(getExtents(
                              isAlongTerms ? ValueRange(index) : axes));
  if (4 * length <= lanes)
    return remarks.add(
        kNoVectors, compute,
        formatv(
            "its vectors have {0} lanes, but run along only {1:F0} elements",
            lanes, length));

  // An epilogue runs once for each result, which may be seldom.
  SmallVector<Block *, 2> bodies;
  if (anchor)
    bodies.push_back(anchor.getBody());
  if (!isAlongTerms && estimateElements(compute.getResult(0)) >= kLargeWork)
    bodies.push_back(compute.getBody());
  for (Block *body : bodies)
    for (Operation &op : *body) {
      if (sweep && sweep->regularLoads.contains(&op))
        continue;
      if (std::string why = findWhyLaneByLane(&op, index, lanes); !why.empty())
        return remarks.add(kNoVectors, &op, std::move(why));
    }
}

static std::string findWhyNoThreads(ArrayRef<ComputeOp> stages,
                                    ScheduleAttr schedule) {
  if (areSideBySide(schedule))
    return "";
  // What the split can cut: patches, or else batches and tiles.
  SmallVector<bool, 3> canCut(3);
  if (!schedule.getPatch().empty()) {
    for (auto [length, extent] :
         llvm::zip(schedule.getPatch(), getExtents(stages.back())))
      canCut[0] |= length != 0 && !extent.isAtMost(length);
    if (!canCut[0])
      return "one patch covers its whole result";
  } else {
    Tiling tiling(stages.front(), schedule.getStages().front(),
                  schedule.getBatchAxes(), getExtents(stages.front()));
    for (auto [axis, pieces] : llvm::enumerate(tiling.countPieces()))
      canCut[axis] = pieces.getConstant() != 1;
    if (stages.size() > 1 && !canCut[0])
      return formatv("its {0} computes go row by row, and there is one row",
                     stages.size());
    if (!llvm::is_contained(canCut, true))
      return formatv("its result is one tile, and threads do not share the "
                     "{0:F0} terms of a tile",
                     countTerms(stages.front()));
  }
  for (auto [parts, isCut] : llvm::zip(schedule.getSplit(), canCut))
    if (isCut && parts > 1)
      return "";
  return "the split of its schedule makes one item";
}

/// For work that no schedule runs.
static void explainPlainLoops(Operation *op, MissedRemarks &remarks) {
  if (auto scatter = dyn_cast<ScatterOp>(op)) {
    if (!writesInOrder(scatter))
      remarks.add(kNoVectors, op,
                  "the writes of its innermost loop are not known to be "
                  "adjacent");
    return remarks.add(kNoThreads, op, findWhyNoThreads(scatter).str());
  }
  if (auto sort = dyn_cast<SortOp>(op))
    return remarks.add(kNoThreads, op, findWhyNoThreads(sort).str());
  if (auto scan = dyn_cast<ScanOp>(op)) {
    remarks.add(kNoVectors, op, findWhyNoVectors(scan).str());
    return remarks.add(kNoThreads, op, findWhyNoThreads(scan).str());
  }
  auto compute = cast<ComputeOp>(op);
  if (!hasFixedExtents(op))
    return remarks.add(kNoVectors, op, findWhyNoVectors(compute).str());
  StringRef why = explainMissingSchedule(compute);
  if (wouldGainFromTile(op))
    remarks.add(kNoTile, op, why.str());
  remarks.add(kNoVectors, op, why.str());
  remarks.add(kNoThreads, op, why.str());
}

void CPUBackend::explainSchedules(func::FuncOp function,
                                  MissedRemarks &remarks) const {
  SmallVector<Operation *> large = findLargeOps(function);
  auto schedule = function->getAttrOfType<ScheduleAttr>(kScheduleAttr);
  if (!schedule) {
    for (Operation *op : large)
      explainPlainLoops(op, remarks);
    return;
  }

  SmallVector<ComputeOp> stages = getStages(function.getBody());
  double instructions = 0;
  for (auto [compute, stage] : llvm::zip(stages, schedule.getStages())) {
    instructions += estimateWork(compute, getTarget());
    if (!llvm::is_contained(large, compute))
      continue;
    remarks.add(kNoTile, compute, findWhyNoTile(compute, stage));
    explainVectors(compute, stage, remarks);
  }
  if (instructions >= kLargeWork)
    remarks.add(kNoThreads, stages.front(), findWhyNoThreads(stages, schedule));
}

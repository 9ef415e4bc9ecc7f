//===- ScheduleLimits.cpp - What fits on a CPU ----------------------------===//
//
// Each check gives one cause, with the values that it found and expected, or ""
// if the schedule passes. Stages are numbered from 0.
//
//===----------------------------------------------------------------------===//

#include "CPUBackend.h"

#include "Sharing.h"
#include "Tiling.h"
#include "ingle/Dialect/TE/Analysis/Accesses.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

static std::string checkSplit(const Tiling &tiling, ScheduleAttr schedule) {
  if (schedule.getItemTerms())
    return "";
  constexpr std::array kPieces = {"batch", "tiles of rows", "tiles of columns"};
  for (auto [parts, pieces, name] :
       llvm::zip(schedule.getSplit(), tiling.countPieces(), kPieces)) {
    std::optional<int64_t> count = pieces.getConstant();
    if (!count)
      return "it needs item_terms, as its sizes vary";
    if (parts > *count && !areSideBySide(schedule))
      return llvm::formatv("split cuts the {0} into {1} parts, but there can "
                           "be at most {2}",
                           name, parts, *count);
  }
  return "";
}

static std::string checkReductionBlocks(const Tiling &tiling,
                                        ScheduleAttr schedule, size_t number) {
  int64_t blocks = tiling.stage.getReductionBlocks();
  if (blocks == 0)
    return "";
  auto refuse = [&](const Twine &why) -> std::string {
    return llvm::formatv("reduction_blocks is {0} in stage {1}, but {2}",
                         blocks, number, why.str());
  };
  ReduceOp reduce = getAnchor(tiling.compute);
  if (!reduce)
    return refuse("its compute has no reduction");
  if (reduce.getNumResults() != 1)
    return refuse("that needs a reduction of 1 result, not " +
                  Twine(reduce.getNumResults()));
  if (blocks > 1 && schedule.getStages().size() != 1)
    return refuse("it can be at most 1 in a task of several stages");
  if (blocks > 1 && !schedule.getPatch().empty())
    return refuse("it can be at most 1 in a patch");
  if (blocks > 1 && !reduce.getDynamicExtents().empty())
    return refuse("it can be at most 1 where the number of terms varies");
  if (!cutIntoBlocks(reduce, blocks))
    return refuse(llvm::formatv(
        "the reduction's extents [{0}] do not fall into so many equal blocks",
        llvm::iterator_range(reduce.getStaticExtents())));
  int64_t tiles = tiling.countStagedTiles(schedule);
  if (tiles > tiling.countMostStagedTiles())
    return llvm::formatv(
        "an item of stage {0} keeps the sums of {1} tiles, but "
        "only those of {2} fit in {3} bytes",
        number, tiles, tiling.countMostStagedTiles(), kMaxScratchBytes);
  return "";
}

/// With a patch, the compute has a footprint.
static std::string checkStage(ComputeOp compute, ScheduleAttr schedule,
                              size_t number, const Footprint &footprint) {
  StageAttr stage = schedule.getStages()[number];
  int64_t batchAxes = schedule.getBatchAxes() + stage.getBatchAxes();
  int64_t rank = std::ssize(compute.getShape());
  if (batchAxes > rank || stage.getColumnAxes() > rank - batchAxes)
    return llvm::formatv(
        "stage {0} has {1} batch_axes and {2} column_axes, but "
        "its compute has rank {3}",
        number, batchAxes, stage.getColumnAxes(), rank);
  if (!footprint.empty() &&
      stage.getColumnAxes() > countMostColumnAxes(footprint))
    return llvm::formatv("column_axes is {0} in stage {1}, but can be at most "
                         "{2}, as a patch may cut only the first of them",
                         stage.getColumnAxes(), number,
                         countMostColumnAxes(footprint));
  Tiling tiling(compute, stage, batchAxes, getExtents(compute));
  if (schedule.getPatch().empty()) {
    if (!returnsWhatMayOutgrowStack(compute, batchAxes))
      return llvm::formatv("a result of stage {0} may not fit on the stack, so "
                           "the task must return it",
                           number);
    if (std::string why = checkSplit(tiling, schedule); !why.empty())
      return why;
  }
  return checkReductionBlocks(tiling, schedule, number);
}

/// For a schedule with no patch.
static std::string checkSharing(ArrayRef<ComputeOp> computes,
                                ScheduleAttr schedule) {
  if (computes.size() > 1 && schedule.getSplit()[1] != 1)
    return llvm::formatv("split cuts the rows into {0} parts, but several "
                         "stages must have 1",
                         schedule.getSplit()[1]);
  if (!areSideBySide(schedule))
    return findRowMisfit(computes, schedule.getBatchAxes());
  if (schedule.getBatchAxes() != 0)
    return llvm::formatv("batch_axes is {0}, but stages that share out their "
                         "columns must have 0",
                         schedule.getBatchAxes());
  if (schedule.getItemTerms())
    return llvm::formatv("item_terms is {0}, but stages that share out their "
                         "columns must have none",
                         schedule.getItemTerms());
  if (std::optional<size_t> number = findStageThatIsNoOutput(computes))
    return llvm::formatv("stages that share out their columns must be returned "
                         "and not read, which stage {0} is not",
                         *number);
  return "";
}

std::string CPUBackend::findMisfit(func::FuncOp task, Attribute any) const {
  auto schedule = dyn_cast_if_present<ScheduleAttr>(any);
  if (!schedule)
    return llvm::formatv("it must be a #te.schedule, not {0}", any);
  SmallVector<ComputeOp> computes = getStages(task.getBody());
  if (computes.empty())
    return "it must be on a function of computes alone";
  if (schedule.getStages().size() != computes.size())
    return llvm::formatv("it has {0} stages, but needs {1}, one for each "
                         "compute",
                         schedule.getStages().size(), computes.size());
  for (auto [number, compute] : llvm::enumerate(computes)) {
    if (!hasFixedExtents(compute))
      return llvm::formatv("the reductions of stage {0} must have the same "
                           "extents for every element",
                           number);
    if (!canBeTiled(compute))
      return llvm::formatv("stage {0} is empty, and takes no schedule", number);
  }

  std::string why;
  PatchAnalysis::Footprints footprints;
  if (schedule.getPatch().empty())
    why = checkSharing(computes, schedule);
  else if (auto found = PatchAnalysis(target).findFootprints(
               computes, schedule.getPatch(), &why))
    footprints = std::move(*found);
  for (auto [number, compute] : llvm::enumerate(computes))
    if (why.empty())
      why = checkStage(compute, schedule, number,
                       footprints.lookup(compute.getResult(0)));
  return why;
}

//===- Sharing.cpp - How several computes run in one task -----------------===//

#include "Sharing.h"

#include "ingle/Dialect/TE/Analysis/Contraction.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

bool te::isTiledProduct(ComputeOp compute, const Target &target) {
  return getInnermost(compute.getIndices()) &&
         classify(compute, target) == ComputeKind::Contraction;
}

std::optional<size_t> te::findStageThatIsNoOutput(ArrayRef<ComputeOp> stages) {
  auto isStage = [&](Operation *user) {
    return llvm::is_contained(stages, dyn_cast<ComputeOp>(getTensorOp(user)));
  };
  for (auto [number, stage] : llvm::enumerate(stages))
    if (llvm::any_of(stage->getUsers(), isStage) ||
        llvm::any_of(stage->getResults(), std::mem_fn(&Value::use_empty)))
      return number;
  return std::nullopt;
}

/// Rows suit a task that starts with a reduction or a choice within rows, and
/// has no products or other choices to tile.
static bool suitsRows(ArrayRef<ComputeOp> stages, const Target &target) {
  return (classify(stages.front(), target) == ComputeKind::RowReduction ||
          choosesWithinRows(stages.front())) &&
         llvm::none_of(stages, [](ComputeOp stage) {
           return isContraction(getAnchor(stage)) ||
                  (getChoice(stage) && !choosesWithinRows(stage));
         });
}

std::optional<Sharing> te::chooseSharing(ArrayRef<ComputeOp> stages,
                                         const Target &target) {
  if (!llvm::all_of(stages, canBeTiled))
    return std::nullopt;
  bool isAlone = stages.size() == 1;
  if (!isAlone && canRunSideBySide(stages) &&
      llvm::all_of(stages, [&](ComputeOp stage) {
        return isTiledProduct(stage, target) && isStatic(stage);
      }))
    return SideBySide{};

  int64_t axes = isAlone ? 0 : countAxesOfRows(stages.front());
  std::optional<Sharing> byRows;
  if (canRunByRows(stages, axes) && llvm::all_of(stages, [&](ComputeOp stage) {
        return returnsWhatMayOutgrowStack(stage, axes);
      }))
    byRows = ByRows{axes};
  if (byRows && (isAlone || suitsRows(stages, target)))
    return byRows;
  if (auto choice = PatchAnalysis(target).choosePatch(stages))
    return ByPatches{choice->patch};
  return byRows;
}

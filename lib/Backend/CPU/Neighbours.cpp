//===- Neighbours.cpp - Variations of a schedule for a CPU ----------------===//
//
// A step changes one stage's tile or loop over its terms, the split among
// threads, or the patch. None changes the lanes or the axes, which follow from
// the layouts.
//
//===----------------------------------------------------------------------===//

#include "CPUBackend.h"

#include "ingle/Dialect/TE/Analysis/Structure.h"
#include "ingle/Dialect/TE/IR/TEAttrs.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

namespace {
/// The fields of a stage that the tuner varies.
struct StageKnobs {
  explicit StageKnobs(StageAttr stage)
      : rows(stage.getRows()), vectors(stage.getVectors()),
        unroll(stage.getUnroll()), blocks(stage.getReductionBlocks()),
        prefetch(stage.getPrefetch()) {}

  /// Reports a stage that is not valid, and then gives null.
  StageAttr applyTo(StageAttr stage, Location loc) const;

  int64_t rows, vectors, unroll, blocks;
  bool prefetch;
};
} // namespace

StageAttr StageKnobs::applyTo(StageAttr stage, Location loc) const {
  return StageAttr::getChecked(loc, stage.getContext(), stage.getColumnAxes(),
                               stage.getLanes(), vectors, rows, unroll, blocks,
                               stage.getAlongReduction(), prefetch,
                               stage.getSpread(), stage.getBatchAxes());
}

static SmallVector<StageKnobs> varyStage(const StageKnobs &now, bool reduces) {
  // Larger ones take long to compile, and spill their registers.
  constexpr int64_t kMostRows = 16, kMostVectors = 8, kMostUnroll = 16;
  constexpr int64_t kMostBlocks = 256;
  SmallVector<StageKnobs> steps;
  auto vary = [&](int64_t StageKnobs::*field, int64_t most) {
    int64_t old = now.*field;
    for (int64_t value : {old * 2, old / 2, old + 1, old - 1})
      if (value >= 1 && value <= most)
        steps.emplace_back(now).*field = value;
  };
  // Another shape in the same registers.
  auto trade = [&](int64_t rows, int64_t vectors) {
    if (rows > kMostRows || vectors > kMostVectors)
      return;
    steps.emplace_back(now).rows = rows;
    steps.back().vectors = vectors;
  };
  vary(&StageKnobs::rows, kMostRows);
  vary(&StageKnobs::vectors, kMostVectors);
  trade(now.rows * 2, now.vectors / 2);
  trade(now.rows / 2, now.vectors * 2);
  if (!reduces)
    return steps;

  vary(&StageKnobs::unroll, kMostUnroll);
  vary(&StageKnobs::blocks, kMostBlocks);
  if (now.blocks == 0)
    return steps;
  if (now.blocks * 3 <= kMostBlocks)
    steps.emplace_back(now).blocks *= 3;
  steps.emplace_back(now).prefetch = !now.prefetch;
  steps.emplace_back(now).blocks = 0;
  steps.back().prefetch = false;
  return steps;
}

using Counts = SmallVector<int64_t, 4>;

/// Adds `now` with each count in turn doubled, and divided by each divisor.
static void scaleEach(ArrayRef<int64_t> now, ArrayRef<int64_t> divisors,
                      SmallVectorImpl<Counts> &steps) {
  for (auto [axis, count] : llvm::enumerate(now)) {
    if (count <= kMaxElements)
      steps.emplace_back(now)[axis] *= 2;
    for (int64_t divisor : divisors)
      if (count >= divisor)
        steps.emplace_back(now)[axis] /= divisor;
  }
}

static SmallVector<Counts> varySplit(ArrayRef<int64_t> now) {
  SmallVector<Counts> steps;
  scaleEach(now, {2, 8}, steps);
  // As many items, of another shape.
  for (size_t more : llvm::seq(now.size()))
    for (size_t fewer : llvm::seq(now.size()))
      if (more != fewer && now[more] <= kMaxElements) {
        steps.emplace_back(now)[more] *= 2;
        steps.back()[fewer] /= 2;
      }
  return steps;
}

SmallVector<Attribute> CPUBackend::findNeighbours(func::FuncOp task,
                                                  Attribute schedule) const {
  auto now = cast<ScheduleAttr>(schedule);
  // A step that the attributes' verifiers refuse is dropped without a word.
  Location loc = OpaqueLoc::get(task.getOperation(), task.getContext());
  ScopedDiagnosticHandler handler(task.getContext(), [&](Diagnostic &diag) {
    return success(diag.getLocation() == loc);
  });
  SetVector<Attribute> found;
  auto offer = [&](ArrayRef<int64_t> split, ArrayRef<StageAttr> stages,
                   ArrayRef<int64_t> patch) {
    auto other =
        ScheduleAttr::getChecked(loc, now.getContext(), now.getBatchAxes(),
                                 split, stages, now.getItemTerms(), patch);
    if (other && other != now && findMisfit(task, other).empty())
      found.insert(other);
  };

  for (auto [number, compute] : llvm::enumerate(getStages(task.getBody()))) {
    SmallVector<StageAttr> stages(now.getStages());
    StageAttr own = stages[number];
    for (const StageKnobs &step :
         varyStage(StageKnobs(own), getAnchor(compute) != nullptr)) {
      stages[number] = step.applyTo(own, loc);
      if (stages[number])
        offer(now.getSplit(), stages, now.getPatch());
    }
  }
  for (const Counts &split : varySplit(now.getSplit()))
    offer(split, now.getStages(), now.getPatch());
  SmallVector<Counts> patches;
  scaleEach(now.getPatch(), {2}, patches);
  for (const Counts &patch : patches)
    offer(now.getSplit(), now.getStages(), patch);
  return llvm::to_vector(found);
}

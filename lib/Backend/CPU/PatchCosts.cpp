//===- PatchCosts.cpp - Which patch is best -------------------------------===//
//
// A patch costs the work of its stages, halos included, and the traffic of what
// does not stay in the cache, both slowed by threads that idle. Costs are
// roughly in vector instructions.
//
// Where sizes vary, each cost is worked out for three calls (see Samples.h).
// The patch keeps its lengths in all of them: a small call has few patches, and
// the last along each axis is cut short.
//
//===----------------------------------------------------------------------===//

#include "Patches.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;
using llvm::divideCeil;

/// What threads lose between two tasks, and between two stages of a patch.
constexpr double kLaunchCost = 24000;
constexpr double kStageCost = 200;
/// For a byte that comes from beyond a core's own cache, or goes there.
constexpr double kFarByteCost = 0.15;
/// How much of that cache a patch can fill before it starts to lose its data.
constexpr double kSafeShare = 0.6;

/// A small tensor is mostly still in the cache of the core that needs it.
static double estimateTraffic(double bytes, const Target &target) {
  return bytes * kFarByteCost *
         std::clamp(bytes / (2.0 * target.l2Bytes), 0.3, 1.0);
}

/// How much longer some common numbers of threads take than if the patches
/// came out even. Together the patches are as large as `fullPatches` whole
/// ones.
static double estimateImbalance(double patches, double fullPatches,
                                bool varies) {
  double sum = 0;
  for (auto [threads, weight] : {std::pair(2, 0.7), {4, 0.2}, {8, 0.1}}) {
    double least = threads / fullPatches;
    double own =
        std::max(std::ceil(patches / threads) * threads / patches, least);
    // At the sizes around, half of the other threads wait for the last patch.
    if (varies)
      own = (own + std::max(1 + (threads - 1) / (2 * fullPatches), least)) / 2;
    sum += weight * own;
  }
  return sum;
}

/// Rates the ways to run one chain of stages.
class PatchAnalysis::CostModel {
public:
  CostModel(PatchAnalysis &analysis, ArrayRef<ComputeOp> stages)
      : analysis(analysis), stages(stages),
        lastAxes(
            analysis.describe(ComputeOp(stages.back()).getResult(0)).axes) {
    for (ComputeOp stage : stages) {
      const Summary &summary = analysis.summarize(stage);
      isStatic &= summary.isStatic;
      for (auto [sum, work] : llvm::zip(baseline, summary.work))
        sum += work + kLaunchCost;
      for (Value tensor : summary.loaded)
        for (auto [sum, terms] : llvm::zip(loads[tensor], summary.terms))
          sum += terms;
    }
  }

  double rateUnpatched() {
    return weigh([&] { return estimateUnpatched(); });
  }
  double rate(ArrayRef<int64_t> patch);

private:
  /// Runs `estimate` for each call.
  double weigh(function_ref<double()> estimate);
  double estimateUnpatched();
  double estimatePatched(ArrayRef<int64_t> patch, Footprints &footprints);
  double estimateStage(ComputeOp stage, const Footprint &own, double patches);

  bool isStage(Value tensor) const {
    return llvm::is_contained(stages, tensor.getDefiningOp<ComputeOp>());
  }
  bool isPassed(Value tensor) {
    return isStage(tensor) && !analysis.isOutput(tensor, stages);
  }
  bool isCutShort(const Stretch &stretch) const {
    return !stretch.isWhole() && !lastAxes[*stretch.source].extent.isStatic();
  }
  double getBytes(Value tensor);
  double getMeanLength(const Stretch &stretch, const Axis &axis) const;

  PatchAnalysis &analysis;
  ArrayRef<ComputeOp> stages;
  ArrayRef<Axis> lastAxes;
  bool isStatic = true;
  Samples baseline = {};
  llvm::SmallDenseMap<Value, Samples, 16> loads;
  /// The call that is being rated, and its patches along each axis.
  size_t call = kExampleCall;
  SmallVector<double, 4> counts;
};

constexpr double kNever = std::numeric_limits<double>::infinity();

double PatchAnalysis::CostModel::weigh(function_ref<double()> estimate) {
  if (isStatic)
    return estimate();
  Samples costs;
  for (call = 0; call < costs.size(); ++call) {
    costs[call] = estimate();
    if (costs[call] == kNever)
      return kNever;
  }
  // An example of a few elements must not decide for the whole range.
  return weighCosts(costs, baseline, /*negligible=*/10 * kLaunchCost);
}

/// What the stages write of a tensor, or read: one step of a loop, or a gather,
/// leaves most of it alone.
double PatchAnalysis::CostModel::getBytes(Value tensor) {
  const TensorSummary &summary = analysis.describe(tensor);
  double elements = 1;
  for (const Axis &axis : summary.axes)
    elements *= axis.samples[call];
  if (!isStage(tensor))
    elements = std::min(elements, loads[tensor][call]);
  return elements * summary.elementBytes;
}

double PatchAnalysis::CostModel::getMeanLength(const Stretch &stretch,
                                               const Axis &axis) const {
  double extent = axis.samples[call];
  if (!isCutShort(stretch))
    return stretch.isWhole() ? extent : stretch.length;
  double count = counts[*stretch.source];
  double halos = (count - 1) * double(stretch.length - stretch.step);
  return std::min<double>(std::max((extent + halos) / count, 1.0),
                          stretch.length);
}

double PatchAnalysis::CostModel::estimateUnpatched() {
  double cost = kLaunchCost;
  SetVector<Value> moved;
  for (ComputeOp stage : stages) {
    const Summary &summary = analysis.summarize(stage);
    cost += summary.work[call];
    moved.insert_range(summary.reads.keys());
    moved.insert_range(stage.getResults());
  }
  for (Value tensor : moved)
    if (!isPassed(tensor))
      cost += estimateTraffic(getBytes(tensor), analysis.target);
  return cost;
}

double PatchAnalysis::CostModel::estimateStage(ComputeOp stage,
                                               const Footprint &own,
                                               double patches) {
  const Summary &summary = analysis.summarize(stage);
  ArrayRef<Axis> axes = analysis.describe(stage.getResult(0)).axes;
  if (summary.columnAxes > countMostColumnAxes(own))
    return kNever;
  double share = patches, rows = 1, allRows = 1, tileRows = patches;
  double mostRows = 1;
  bool divides = false;
  for (size_t axis = 0; axis < own.size(); ++axis) {
    const Stretch &stretch = own[axis];
    int64_t grain = summary.grains[axis];
    if (stretch.step % grain != 0 || stretch.offset % grain != 0)
      return kNever;
    double extent = axes[axis].samples[call];
    double length = getMeanLength(stretch, axes[axis]);
    share *= std::min(length / extent, 1.0);
    tileRows *= length / grain;
    if (llvm::is_contained(summary.rowAxes, axis)) {
      divides |= rows > 1 && isCutShort(stretch);
      rows *= length;
      allRows *= extent;
      mostRows *= stretch.isWhole() ? axes[axis].most : stretch.length;
    }
  }
  // A patch that makes a few panels must run all rows over them. Many rows do
  // not stay in the cache, and they repay a task that makes all panels first.
  constexpr double kMostRowsOverOwnPanels = 128;
  if (mostRows > kMostRowsOverOwnPanels && isStage(summary.panel) &&
      !own[own.size() - summary.columnAxes].isWhole())
    return kNever;
  // Work that varies may be far more than in any sample, so it is not repeated.
  for (size_t cut = 0; cut < counts.size(); ++cut)
    if (!summary.isStatic && share > 1.3 && counts[cut] > 1 &&
        llvm::none_of(
            own, [&](const Stretch &stretch) { return stretch.source == cut; }))
      return kNever;
  // Fetching a panel takes about as long as two rows do.
  double work = summary.work[call] * share * (1 + 2 / rows - 2 / allRows);
  // The rows of a part of each line are found by a division.
  constexpr double kDivisionCost = 12;
  return work + (divides ? tileRows * kDivisionCost : 0) + patches * kStageCost;
}

double PatchAnalysis::CostModel::estimatePatched(ArrayRef<int64_t> patch,
                                                 Footprints &footprints) {
  double patches = 1, fullPatches = 1;
  bool varies = false;
  counts.clear();
  for (size_t axis = 0; axis < patch.size(); ++axis) {
    double parts = patch[axis] ? lastAxes[axis].samples[call] / patch[axis] : 1;
    bool isUneven = patch[axis] > 1 && !lastAxes[axis].extent.isStatic();
    patches *= counts.emplace_back(std::ceil(parts));
    fullPatches *= isUneven ? std::max(parts, 1.0) : counts.back();
    varies |= isUneven;
  }

  double work = 0;
  for (ComputeOp stage : stages) {
    work += estimateStage(stage, footprints[stage.getResult(0)], patches);
    if (work == kNever)
      return kNever;
  }

  const Target &target = analysis.target;
  double held = 0, traffic = 0, repeated = 0;
  for (const auto &[tensor, footprint] : footprints) {
    // A footprint takes longer to fetch for lying in short runs.
    constexpr double kBytesLostInEachRun = 128;
    const TensorSummary &summary = analysis.describe(tensor);
    double bytes = summary.elementBytes, scatter = 1;
    for (size_t axis = footprint.size(); axis-- > 0;) {
      bytes *= getMeanLength(footprint[axis], summary.axes[axis]);
      if (scatter == 1 && !footprint[axis].isWhole())
        scatter += kBytesLostInEachRun / std::max(bytes, summary.elementBytes);
    }
    double whole = getBytes(tensor);
    bytes = std::min(bytes, whole);
    bool staysInPatch = isPassed(tensor);
    if (!staysInPatch)
      traffic += estimateTraffic(whole, target) * scatter;
    // What is read or written once just passes through the cache.
    double again = staysInPatch ? 2 * bytes * patches : bytes * patches - whole;
    if (again >= whole / 2) {
      held += bytes;
      repeated += again;
    }
  }
  double spilt = std::clamp(held / target.l2Bytes - kSafeShare, 0.0, 1.0);
  return (work + traffic + spilt * repeated * kFarByteCost) *
             estimateImbalance(patches, fullPatches, varies) +
         kLaunchCost;
}

double PatchAnalysis::CostModel::rate(ArrayRef<int64_t> patch) {
  std::optional<Footprints> footprints = analysis.findFootprints(stages, patch);
  if (!footprints)
    return kNever;
  return weigh([&] { return estimatePatched(patch, *footprints); });
}

double PatchAnalysis::estimateUnpatched(ArrayRef<ComputeOp> stages) {
  return CostModel(*this, stages).rateUnpatched();
}

//===----------------------------------------------------------------------===//
// The search
//===----------------------------------------------------------------------===//

/// Lengths below `most` that cut `extent` into nearly equal parts, from few to
/// many.
static SmallVector<int64_t> listLengths(int64_t extent, int64_t most,
                                        int64_t grain) {
  SmallVector<int64_t> lengths;
  int64_t grains = divideCeil(extent, grain);
  for (int64_t parts : {2,  3,  4,  5,  6,  7,  8,  10,  12,  14,  16,
                        24, 28, 32, 48, 56, 64, 96, 128, 256, 1024}) {
    int64_t length = divideCeil(grains, parts) * grain;
    if (length < most && !llvm::is_contained(lengths, length))
      lengths.push_back(length);
  }
  return lengths;
}

/// The parts of a line that varies, for patches that cannot hold its longest.
/// Most lines are whole in the widest of them.
static SetVector<int64_t> listWidths(int64_t example, int64_t most,
                                     int64_t grain) {
  constexpr int64_t kLeastWidth = 16;
  SetVector<int64_t> widths;
  for (int64_t width : {2 * example, example, example / 2, example / 4}) {
    width = llvm::alignTo(std::max(width, kLeastWidth), grain);
    if (width < most)
      widths.insert(width);
  }
  return widths;
}

std::optional<PatchAnalysis::Choice>
PatchAnalysis::choosePatch(ArrayRef<ComputeOp> stages) {
  const Summary &last = summarize(stages.back());
  ArrayRef<Axis> axes = describe(ComputeOp(stages.back()).getResult(0)).axes;
  CostModel model(*this, stages);
  Choice best{{}, kNever};
  auto tryLengths = [&](Patch patch, size_t axis, ArrayRef<int64_t> lengths) {
    for (int64_t length : lengths) {
      patch[axis] = length;
      if (double cost = model.rate(patch); cost < best.cost)
        best = {patch, cost};
    }
  };
  auto isLong = [](const Axis &axis) { return axis.extent != 1; };

  // A patch cuts one axis, and takes single elements of some first ones.
  Patch single(axes.size());
  for (size_t first = 0; first < single.size(); ++first) {
    if (!isLong(axes[first]))
      continue;
    for (size_t axis = first; axis < single.size(); ++axis) {
      // Skipping axes pays only to reach the columns.
      if (axis != first && isLong(axes[axis]) &&
          llvm::any_of(axes.drop_front(axis + 1), isLong))
        continue;
      const Axis &cut = axes[axis];
      // A tiny example says little of the lengths that suit other calls.
      constexpr int64_t kTiny = 8;
      int64_t extent = cut.samples[kExampleCall];
      SetVector<int64_t> lengths;
      lengths.insert_range(
          listLengths(extent < kTiny ? cut.extent.estimate() : extent, cut.most,
                      last.grains[axis]));
      // The grain may be that of an earlier stage's columns.
      if (axis != first)
        for (int64_t vectors = 1; vectors <= 5; ++vectors)
          lengths.insert(vectors * last.lanes);
      tryLengths(single, axis, lengths.getArrayRef());

      // A patch must have room for the longest line, or else cut that too.
      size_t line = axis + 1;
      if (axis != first || line + last.columnAxes >= axes.size() ||
          axes[line].extent.isStatic())
        continue;
      Patch narrow = single;
      for (int64_t width : listWidths(axes[line].samples[kExampleCall],
                                      axes[line].most, last.grains[line])) {
        narrow[line] = width;
        tryLengths(narrow, axis, lengths.getArrayRef());
      }
    }
    single[first] = last.grains[first];
  }
  return best.patch.empty() ? std::nullopt : std::optional(best);
}

//===- TaskGroups.cpp - Which computes share a task on a CPU --------------===//
//
// First, products of few rows are put side by side, and reductions
// along rows take their readers. Then runs of those groups are joined, where
// going patch by patch is estimated to cost less (see Patches.h).
//
//===----------------------------------------------------------------------===//

#include "CPUBackend.h"

#include "RegisterTile.h"
#include "Sharing.h"
#include "ingle/Backend/Common/TaskGroups.h"
#include "ingle/Dialect/TE/Analysis/Contraction.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;
using llvm::formatv;

/// A task holds all its weights at once, and so sets the least memory budget.
/// One that reads more than this takes far longer than its launch anyway.
constexpr double kMaxSharedWeightBytes = 8 << 20;

/// The bytes of the panel of a contraction, or 0.
static double getPanelBytes(ComputeOp compute) {
  std::optional<Contraction> product = Contraction::match(compute);
  if (!product)
    return 0;
  Value panel = product->rhs.load.getTensor();
  return isa<BlockArgument>(panel) ? estimateBytes(panel) : 0;
}

/// Whether `op` is a product of one tile of rows.
static bool hasFewRows(Operation *op, const Target &target) {
  auto compute = dyn_cast<ComputeOp>(op);
  if (!compute || !isStatic(compute) || !isTiledProduct(compute, target))
    return false;
  Contraction product = *Contraction::match(compute);
  Value column = product.getColumn();
  LoadOp other = product.lhs.load;
  if (dependsOn(other, column) || !product.batch.empty())
    return false;
  RegisterTile tile =
      getRegisterTile(getExtent(column), getLanes(compute, target), target);
  double rows =
      estimateElements(compute.getResult(0)) / getExtent(column).estimate();
  return rows <= tile.rows;
}

/// The independent products of few rows that `ops` start with. Alone, each
/// might have too few columns for the threads.
static TaskGroup groupSiblings(ArrayRef<Operation *> ops,
                               const Target &target) {
  if (!hasFewRows(ops.front(), target))
    return {};
  SmallVector<ComputeOp> stages = {cast<ComputeOp>(ops.front())};
  double bytes = getPanelBytes(stages.front());
  for (Operation *op : ops.drop_front().take_front(7)) {
    if (!findGap(stages.back(), op).empty() || !hasFewRows(op, target))
      break;
    stages.push_back(cast<ComputeOp>(op));
    bytes += getPanelBytes(stages.back());
    if (!canRunSideBySide(stages) || bytes > kMaxSharedWeightBytes) {
      stages.pop_back();
      break;
    }
  }
  return {{stages.begin(), stages.end()}};
}

namespace {
/// The cheapest way to run the groups up to some point.
struct Plan {
  double cost = 0;
  /// The group that its last task starts with.
  size_t start = 0;
  /// Why that task does not take in the group before.
  std::string whyItStarts = "";
};
} // namespace

/// The plan for all of `groups`, given `plans[n]` for the first n of them. Its
/// last task grows backwards, a group at a time, until something stops it.
static Plan extendPlans(ArrayRef<Plan> plans, ArrayRef<TaskGroup> groups,
                        PatchAnalysis &analysis) {
  SmallVector<ComputeOp> stages;
  double weightBytes = 0;
  auto prepend = [&](const TaskGroup &group) {
    for (Operation *op : llvm::reverse(group.ops))
      if (auto compute = dyn_cast<ComputeOp>(op)) {
        stages.insert(stages.begin(), compute);
        weightBytes += getPanelBytes(compute);
      }
  };
  Plan best{plans.back().cost, groups.size() - 1};
  prepend(groups.back());
  if (!stages.empty())
    best.cost += analysis.estimateUnpatched(stages);

  for (size_t start = groups.size() - 1; start-- > 0;) {
    auto reject = [&](std::string why) {
      if (best.start == start + 1)
        best.whyItStarts = std::move(why);
      return best;
    };
    std::string gap =
        findGap(groups[start].ops.back(), groups[start + 1].ops.front());
    if (!gap.empty())
      return reject(gap);
    prepend(groups[start]);
    constexpr size_t kMaxStages = 10;
    if (stages.size() > kMaxStages)
      return reject(formatv("the task would have {0} computes, over {1}",
                            stages.size(), kMaxStages));
    if (weightBytes > kMaxSharedWeightBytes)
      return reject(
          formatv("the task would hold {0:F1} MiB of weights, over {1:F0} MiB",
                  weightBytes / (1 << 20), kMaxSharedWeightBytes / (1 << 20)));
    std::optional<PatchAnalysis::Choice> choice = analysis.choosePatch(stages);
    if (!choice)
      return reject(formatv("no patch suits all {0} computes", stages.size()));
    double before = plans[start].cost;
    if (before + choice->cost <= best.cost)
      best = {before + choice->cost, start};
    else
      reject(formatv("patch by patch they would take about {0:F0} "
                     "instructions, and apart {1:F0}",
                     choice->cost, best.cost - before));
  }
  return best;
}

static std::vector<TaskGroup> joinByPatches(ArrayRef<TaskGroup> groups,
                                            const Target &target) {
  PatchAnalysis analysis(target);
  SmallVector<Plan> plans(1);
  for (size_t count = 1; count <= groups.size(); ++count)
    plans.push_back(extendPlans(plans, groups.take_front(count), analysis));

  std::vector<TaskGroup> joined;
  StringRef whyItEnds;
  for (size_t end = groups.size(); end > 0; end = plans[end].start) {
    ArrayRef<TaskGroup> run =
        groups.take_front(end).drop_front(plans[end].start);
    TaskGroup &group = joined.emplace_back(run.front());
    for (const TaskGroup &next : run.drop_front()) {
      group.ops.append(next.ops);
      group.rowAxes.reset();
    }
    group.whyItEnds = std::exchange(whyItEnds, plans[end].whyItStarts);
  }
  std::ranges::reverse(joined);
  return joined;
}

std::vector<TaskGroup>
CPUBackend::groupIntoTasks(ArrayRef<Operation *> ops) const {
  auto findSiblings = [&](ArrayRef<Operation *> rest) {
    return groupSiblings(rest, getTarget());
  };
  return joinByPatches(formGroups(ops, *this, findSiblings), getTarget());
}

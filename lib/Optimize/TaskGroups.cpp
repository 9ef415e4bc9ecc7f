//===- TaskGroups.cpp - Which computes share a task -----------------------===//

#include "TaskGroups.h"

#include "ingle/Backend/Common/Sharing.h"
#include "ingle/Backend/NVIDIA/ScheduleLimits.h"
#include "ingle/Dialect/TE/Analysis/Contraction.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

/// A task holds all its weights at once, and so sets the least memory budget.
/// One that reads more than this takes far longer than its launch anyway.
constexpr double kMaxSharedWeightBytes = 8 << 20;

/// `first`, and if it reduces rows, the computes after it that go row by row.
static Group groupByRows(Operation *first, const Target &target) {
  auto start = dyn_cast<ComputeOp>(first);
  auto mayShare = [&](ComputeOp compute) {
    return compute && canBeTiled(compute) &&
           !isContraction(getAnchor(compute)) &&
           !((target.architecture == Architecture::NVPTX) &&
             findCPUOnlyOp(compute));
  };
  if (!mayShare(start) || classify(start, target) != ComputeKind::RowReduction)
    return {{first}};
  int64_t axes = countRowAxes(start);

  constexpr size_t kMaxStages = 8;
  SmallVector<ComputeOp> stages = {start};
  for (Operation *op = first->getNextNode(); stages.size() < kMaxStages;
       op = op->getNextNode()) {
    if (op->hasTrait<OpTrait::ConstantLike>())
      continue;
    auto next = dyn_cast<ComputeOp>(op);
    if (!mayShare(next) || llvm::none_of(getInputs(next), [&](Value input) {
          return llvm::is_contained(stages, input.getDefiningOp<ComputeOp>());
        }))
      break;
    // A stage that is much larger than the rest needs threads of its own.
    stages.push_back(next);
    Sizes shape = getExtents(next);
    if (!canRunByRows(stages, axes) ||
        estimateProduct(ArrayRef(shape).drop_front(axes)) *
                getElementBytes(next.getType(0)) >
            16 * kMaxScratchBytes) {
      stages.pop_back();
      break;
    }
  }
  return {{stages.begin(), stages.end()}, axes};
}

/// Whether a compute could wait until `next`, and run in a schedule with it.
static bool areNeighbours(Operation *op, Operation *next) {
  auto isScheduled = [](Operation *candidate) {
    auto compute = dyn_cast<ComputeOp>(candidate);
    return compute && canBeTiled(compute);
  };
  if (!isScheduled(op) || !isScheduled(next))
    return false;
  do
    op = op->getNextNode();
  while (op && (op->hasTrait<OpTrait::ConstantLike>() || isa<SizeOp>(op)));
  return op == next;
}

/// The bytes of the panel of a contraction, or 0.
static double getPanelBytes(Operation *op) {
  std::optional<Contraction> product = Contraction::match(cast<ComputeOp>(op));
  if (!product)
    return 0;
  Value panel = product->rhs.load.getTensor();
  return isa<BlockArgument>(panel) ? estimateBytes(panel) : 0;
}

/// What a product of one tile of rows multiplies its panel by, or null.
static Value getFewRows(Operation *op, const Target &target) {
  auto compute = dyn_cast<ComputeOp>(op);
  if (!compute || !isStatic(compute) || !isTiledProduct(compute, target))
    return nullptr;
  Contraction product = *Contraction::match(compute);
  Value column = product.getColumn();
  LoadOp other = product.lhs.load;
  if (dependsOn(other, column) || !product.batch.empty())
    return nullptr;
  RegisterTile tile =
      getRegisterTile(getExtent(column), getLanes(compute, target), target);
  double rows =
      estimateElements(compute.getResult(0)) / getExtent(column).estimate();
  return rows <= tile.rows ? other.getTensor() : nullptr;
}

/// The products of the same few rows that `ops` start with. Alone, each might
/// have too few columns for the threads.
static Group groupSiblings(ArrayRef<Operation *> ops, const Target &target) {
  Value rows = getFewRows(ops.front(), target);
  if (!rows)
    return {};
  SmallVector<ComputeOp> stages = {cast<ComputeOp>(ops.front())};
  double bytes = getPanelBytes(ops.front());
  for (Operation *op : ops.drop_front().take_front(7)) {
    if (!areNeighbours(stages.back(), op) || getFewRows(op, target) != rows)
      break;
    stages.push_back(cast<ComputeOp>(op));
    bytes += getPanelBytes(op);
    if (!canRunSideBySide(stages) || bytes > kMaxSharedWeightBytes) {
      stages.pop_back();
      break;
    }
  }
  return {{stages.begin(), stages.end()}};
}

/// Joins the runs of groups that cost least when they go patch by patch.
static SmallVector<Group> joinByPatches(ArrayRef<Group> groups,
                                        const Target &target) {
  constexpr size_t kMaxStages = 10;
  PatchAnalysis analysis(target);
  // The least cost of the groups before each, and where its last run starts.
  SmallVector<std::pair<double, size_t>> best = {{0, 0}};
  for (size_t last = 0; last < groups.size(); ++last) {
    SmallVector<ComputeOp> stages;
    double weightBytes = 0;
    best.push_back({best.back().first, last});
    for (size_t first = last + 1; first-- > 0;) {
      const Group &group = groups[first];
      if (!isa<ComputeOp>(group.ops.front()) ||
          (first != last && !areNeighbours(group.ops.back(), stages.front())))
        break;
      for (Operation *op : llvm::reverse(group.ops)) {
        stages.insert(stages.begin(), cast<ComputeOp>(op));
        weightBytes += getPanelBytes(op);
      }
      if (first == last) {
        best.back().first += analysis.estimateUnpatched(stages);
        continue;
      }
      if (stages.size() > kMaxStages || weightBytes > kMaxSharedWeightBytes)
        break;
      std::optional<PatchAnalysis::Choice> choice =
          analysis.choosePatch(stages);
      if (!choice)
        break;
      best.back() =
          std::min(best.back(), {best[first].first + choice->cost, first});
    }
  }

  SmallVector<Group> joined;
  for (size_t end = groups.size(); end > 0; end = best[end].second) {
    ArrayRef<Group> run = groups.take_front(end).drop_front(best[end].second);
    Group &group = joined.emplace_back(run.front());
    for (const Group &next : run.drop_front()) {
      group.ops.append(next.ops);
      group.rowAxes.reset();
    }
  }
  std::ranges::reverse(joined);
  return joined;
}

/// The attention that `ops` start with, if a GPU should run it in one pass.
static Group groupAttention(ArrayRef<Operation *> ops) {
  ops = ops.take_front(Attention::kStages);
  SmallVector<ComputeOp> stages;
  for (auto [number, op] : llvm::enumerate(ops)) {
    if (!isa<ComputeOp>(op) || findCPUOnlyOp(op) ||
        (number > 0 && !areNeighbours(ops[number - 1], op)))
      return {};
    stages.push_back(cast<ComputeOp>(op));
  }
  std::optional<Attention> attention = Attention::match(stages);
  if (!attention || !chooseAttentionSchedule(*attention))
    return {};
  return {{ops.begin(), ops.end()}};
}

SmallVector<Group> te::formGroups(ArrayRef<Operation *> ops,
                                  const Target &target) {
  SmallVector<Group> groups;
  while (!ops.empty()) {
    Group group = (target.architecture == Architecture::NVPTX)
                      ? groupAttention(ops)
                      : groupSiblings(ops, target);
    if (group.ops.size() < 2)
      group = groupByRows(ops.front(), target);
    ops = ops.drop_front(group.ops.size());
    groups.push_back(std::move(group));
  }
  return (target.architecture == Architecture::NVPTX)
             ? groups
             : joinByPatches(groups, target);
}

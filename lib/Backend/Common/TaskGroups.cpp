//===- TaskGroups.cpp - Which computes share a task -----------------------===//

#include "ingle/Backend/Common/TaskGroups.h"

#include "ingle/Backend/Backend.h"
#include "ingle/Backend/Common/Costs.h"
#include "ingle/Backend/Common/RowStages.h"
#include "ingle/Dialect/TE/Analysis/Contraction.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;
using llvm::formatv;

/// Why no schedule can run `op`, or "".
static std::string findWhyUnscheduled(Operation *op) {
  auto compute = dyn_cast<ComputeOp>(op);
  if (!compute)
    return formatv("{0} shares no task", op->getName());
  if (!canBeTiled(compute))
    return "one of them is empty, or works out the extent of its reduction";
  return "";
}

static std::string describeGap(Operation *between) {
  return formatv("{0} comes between them", between->getName());
}

std::string ingle::findGap(Operation *op, Operation *next) {
  for (Operation *each : {op, next})
    if (std::string why = findWhyUnscheduled(each); !why.empty())
      return why;
  if (op->getBlock() != next->getBlock())
    return "a loop or a branch holds only one of them";
  do
    op = op->getNextNode();
  while (op->hasTrait<OpTrait::ConstantLike>() || isa<SizeOp>(op));
  return op == next ? "" : describeGap(op);
}

/// Why `op` cannot be one of the stages of a task that goes row by row, or "".
static std::string findWhyNotByRows(Operation *op, const Backend &backend) {
  if (std::string why = findWhyUnscheduled(op); !why.empty())
    return why;
  if (isContraction(getAnchor(cast<ComputeOp>(op))))
    return "one of them is a contraction, which does not go row by row";
  if (Operation *unsupported = backend.findUnsupportedOp(op))
    return formatv("one of them runs on the host, as {0} has no {1}",
                   backend.getTarget().name, unsupported->getName());
  return "";
}

/// Why `op` cannot follow `stages` row by row, or "".
static std::string findWhyRowsEnd(ArrayRef<ComputeOp> stages, Operation *op,
                                  int64_t axes, const Backend &backend) {
  // A norm has few enough of them to take a rotation and its rounding along.
  size_t most = llvm::any_of(stages, choosesWithinRows) ? 12 : 8;
  if (stages.size() == most)
    return formatv("a task that goes row by row has at most {0} computes",
                   most);
  if (!isa<ComputeOp, ScanOp>(op))
    return describeGap(op);
  if (std::string why = findWhyNotByRows(op, backend); !why.empty())
    return why;
  auto next = cast<ComputeOp>(op);
  if (llvm::none_of(getInputs(next), [&](Value input) {
        return llvm::is_contained(stages, input.getDefiningOp<ComputeOp>());
      }))
    return "a compute that does not read it comes between them";
  SmallVector<ComputeOp> all(stages);
  all.push_back(next);
  if (std::string why = findRowMisfit(all, axes); !why.empty())
    return "they cannot go row by row: " + why;
  // A stage that is much larger than the rest needs threads of its own.
  constexpr int64_t kMaxRowBytes = 16 * kMaxScratchBytes;
  Sizes shape = getExtents(next);
  double rowBytes = estimateProduct(ArrayRef(shape).drop_front(axes)) *
                    getElementBytes(next.getType(0));
  if (rowBytes > kMaxRowBytes)
    return formatv("the reader makes {0:F0} KiB for each row, over {1} KiB, "
                   "and needs threads of its own",
                   rowBytes / 1024, kMaxRowBytes >> 10);
  return "";
}

static TaskGroup groupByRows(ArrayRef<Operation *> ops,
                             const Backend &backend) {
  Operation *first = ops.front();
  std::string why = findWhyNotByRows(first, backend);
  if (!why.empty())
    return {{first}, why};
  auto start = cast<ComputeOp>(first);
  if (classify(start, backend.getTarget()) != ComputeKind::RowReduction &&
      !choosesWithinRows(start))
    return {{first}, "it is no reduction along rows, which would start a task"};

  int64_t axes = countAxesOfRows(start);
  SmallVector<ComputeOp> stages = {start};
  for (Operation *op = first->getNextNode(); stages.size() < ops.size();
       op = op->getNextNode()) {
    if (op->hasTrait<OpTrait::ConstantLike>())
      continue;
    why = findWhyRowsEnd(stages, op, axes, backend);
    if (!why.empty())
      break;
    stages.push_back(cast<ComputeOp>(op));
  }
  return {{stages.begin(), stages.end()}, why, axes};
}

std::vector<TaskGroup> ingle::formGroups(ArrayRef<Operation *> ops,
                                         const Backend &backend,
                                         GroupFinder findSpecial) {
  std::vector<TaskGroup> groups;
  while (!ops.empty()) {
    TaskGroup group = findSpecial(ops);
    if (group.ops.size() < 2)
      group = groupByRows(ops, backend);
    ops = ops.drop_front(group.ops.size());
    groups.push_back(std::move(group));
  }
  return groups;
}

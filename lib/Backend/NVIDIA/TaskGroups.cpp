//===- TaskGroups.cpp - Which computes share a task on a GPU --------------===//

#include "NVIDIABackend.h"

#include "ScheduleLimits.h"
#include "ingle/Backend/Common/TaskGroups.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

/// The attention that `ops` start with, if it should run in one pass.
static TaskGroup groupAttention(ArrayRef<Operation *> ops) {
  ops = ops.take_front(Attention::kStages);
  SmallVector<ComputeOp> stages;
  for (auto [number, op] : llvm::enumerate(ops)) {
    if (!isa<ComputeOp>(op) || findCPUOnlyOp(op) ||
        (number > 0 && !findGap(ops[number - 1], op).empty()))
      return {};
    stages.push_back(cast<ComputeOp>(op));
  }
  std::optional<Attention> attention = Attention::match(stages);
  if (!attention || !chooseAttentionSchedule(*attention))
    return {};
  return {{ops.begin(), ops.end()}, "it ends a kernel of attention"};
}

std::vector<TaskGroup>
NVIDIABackend::groupIntoTasks(ArrayRef<Operation *> ops) const {
  return formGroups(ops, *this, groupAttention);
}

//===- BoundAttention.cpp - The keys that a mask leaves to each query -----===//

#include "Attention.h"

#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Phase.h"
#include "ingle/Dialect/TE/Analysis/Accesses.h"
#include "ingle/Dialect/TE/Analysis/Limits.h"
#include "ingle/Optimize/Passes.h"
#include "ingle/Support/Walks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace ingle::te {
#define GEN_PASS_DEF_BOUNDATTENTION
#include "ingle/Optimize/Passes.h.inc"
} // namespace ingle::te

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

static void boundByMask(AttentionOp op) {
  AttendOp attend = op.getAttend();
  if (attend.getFirst() || attend.getEnd() ||
      getExtent(op.getKeyIndex()).isAtMost(kFewKeys))
    return;
  std::optional<ScoreMask> mask = ScoreMask::find(op);
  if (!mask)
    return;
  dsl::Builder te(op.getContext());
  te.insertBefore(op);
  dsl::Tensor firsts = mask->findFirstKeys(te), ends = mask->findEndsOfKeys(te);
  te.insertBefore(attend);
  IndexExprs row = getIndexExprs(mask->getIndices());
  dsl::Indices at(row.begin(), row.end());
  attend.getFirstMutable().assign(firsts.loadInBounds(at).value);
  attend.getEndMutable().assign(ends.loadInBounds(at).value);
  attend.setHint(true);
}

namespace {
struct BoundAttentionPass : te::impl::BoundAttentionBase<BoundAttentionPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (function->hasAttr(kTaskAttr) || !containsOp<AttentionOp>(function) ||
        getPhase(function) != Phase::Tensors)
      return markAllAnalysesPreserved();
    if (failed(verifyLimits(function)))
      return signalPassFailure();
    function.walk(boundByMask);
  }
};
} // namespace

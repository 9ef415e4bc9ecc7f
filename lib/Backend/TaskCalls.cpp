//===- TaskCalls.cpp - Where and how often a task runs --------------------===//

#include "ingle/Backend/TaskCalls.h"

#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/TE/IR/TEOps.h"

using namespace mlir;
using namespace ingle;

bool ingle::runsOnlyOnce(func::FuncOp function) {
  return function->hasAttr(kPrepareAttr) || function->hasAttr(kInitializerAttr);
}

bool ingle::isCallInMethod(Operation *op) {
  auto caller = op->getParentOfType<func::FuncOp>();
  return isa<func::CallOp>(op) && caller && !runsOnlyOnce(caller);
}

static SmallVector<Location> getFusedParts(Location loc) {
  if (auto fused = dyn_cast<FusedLoc>(loc);
      fused && !fused.getLocations().empty())
    return llvm::to_vector(fused.getLocations());
  return {loc};
}

Location ingle::locateInCall(Operation *op, Operation *call) {
  if (isa<UnknownLoc>(call->getLoc()))
    return op->getLoc();
  // A call fuses the locations of the ops that it replaced, each once and in
  // order. So a location has the same rank in all layers.
  SmallVector<Location> locs;
  for (Operation &each : *op->getBlock())
    if (isa<te::AttentionOp, te::ComputeOp, te::ScanOp, te::SortOp>(each))
      locs.push_back(each.getLoc());
  SmallVector<Location> own =
      getFusedParts(FusedLoc::get(op->getContext(), locs));
  size_t rank =
      llvm::find(own, getFusedParts(op->getLoc()).front()) - own.begin();
  SmallVector<Location> parts = getFusedParts(call->getLoc());
  return parts[std::min(rank, parts.size() - 1)];
}

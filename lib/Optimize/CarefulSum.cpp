//===- CarefulSum.cpp - A sum that a fallback repeats ---------------------===//

#include "CarefulSum.h"

#include "ingle/Dialect/TE/Transforms/Rewriting.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

/// The subscripts of a load in `from`, as a load in `to` would have them.
static IndexExprs carrySubscripts(LoadOp load, ReduceOp from, ReduceOp to) {
  return getSubscripts(load, from.getIndices(), getIndexExprs(to.getIndices()));
}

static bool isGuardedByZero(LoadOp load) {
  return load.getPad() && matchPattern(load.getPad(), m_PosZeroFloat());
}

CarefulSum::CarefulSum(const Contraction &contraction)
    : quick(contraction.reduce) {
  for (FallbackOp fallback : quick->getBlock()->getOps<FallbackOp>())
    for (ReduceOp sum : fallback.getRegion().getOps<ReduceOp>())
      if (!contraction.groupSum && getExtents(sum) == getExtents(quick))
        careful = sum;
  if (!careful)
    return;
  for (LoadOp load : {contraction.lhs.load, contraction.rhs.load})
    for (LoadOp twin : careful.getBody()->getOps<LoadOp>())
      if (twin.getTensor() == load.getTensor() &&
          (twin.getPad() ? isGuardedByZero(twin) && isGuardedByZero(load)
                         : !load.getPad()) &&
          llvm::all_of(load.getDims(), isIndex) &&
          getSubscripts(twin) == carrySubscripts(load, quick, careful))
        twins.emplace_back(load, twin);
  // Its indices could not be kept in the contraction's order without both.
  if (!getTwin(contraction.lhs.load) || !getTwin(contraction.rhs.load))
    twins.clear();
}

void CarefulSum::follow() const {
  for (auto [load, twin] : twins) {
    if (!load.getPad())
      twin.getPadMutable().clear();
    redirect(twin, load.getTensor(), carrySubscripts(load, quick, careful));
  }
}

LoadOp CarefulSum::getTwin(LoadOp load) const {
  for (auto [own, twin] : twins)
    if (own == load)
      return twin;
  return nullptr;
}

void CarefulSum::erase(SmallVectorImpl<LoadOp> &loads) {
  if (twins.empty())
    return;
  auto fallback = cast<FallbackOp>(careful->getParentOp());
  llvm::erase_if(loads,
                 [&](LoadOp load) { return fallback->isAncestor(load); });
  fallback.replaceAllUsesWith(fallback.getValue());
  fallback.erase();
  twins.clear();
}

void te::eraseCarefulSums(WeightReaders &readers) {
  for (const Contraction &product : readers.products)
    CarefulSum(product).erase(readers.others);
}

//===- Scatters.cpp - The loops of a scatter on a CPU ---------------------===//
//
// Threads share the indices along which no two points write the same element,
// and each runs the other indices in order. If the innermost index is one of
// the first kind, they share blocks of it.
//
//===----------------------------------------------------------------------===//

#include "Unscheduled.h"
#include "ingle/Dialect/TE/Analysis/Accesses.h"
#include "ingle/Dialect/TE/Analysis/Structure.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

/// The axis of the innermost index, if there is one.
static std::optional<unsigned> findColumnAxis(ScatterOp scatter) {
  auto column =
      cast_if_present<BlockArgument>(getInnermost(scatter.getIndices()));
  return column ? std::optional(column.getArgNumber()) : std::nullopt;
}

/// A block that goes down many rows is best wide, for a prefetcher to follow.
/// So such rows are cut only as far as threads have nothing else to share.
static Blocks cutColumns(ScatterOp scatter, unsigned axis) {
  constexpr int64_t kNarrowest = 32, kGoodWidth = 128, kWide = 4096;
  constexpr int64_t kEnoughParts = 8;
  Sizes extents = getExtents(scatter), apart = getIndependentExtents(scatter);
  Size columns = extents[axis];
  if (apart[axis] == 1)
    return {columns};
  if (apart == extents)
    return {columns, kWide};
  apart[axis] = 1;
  int64_t most = std::max<int64_t>(columns.estimate() / kGoodWidth, 2);
  int64_t parts =
      std::min<int64_t>(std::ceil(kEnoughParts / estimateProduct(apart)), most);
  if (!columns.isStatic())
    return {columns, parts > 1 ? kGoodWidth : kWide};
  return {columns,
          int64_t(llvm::alignTo(llvm::divideCeil(columns.getStatic(), parts),
                                kNarrowest))};
}

StringRef te::findWhyNoThreads(ScatterOp scatter) {
  Sizes apart = getIndependentExtents(scatter);
  if (std::optional<unsigned> axis = findColumnAxis(scatter))
    if (cutColumns(scatter, *axis).isWhole())
      apart[*axis] = 1;
  return getProduct(apart) != 1
             ? ""
             : "one thread does all the writes that may hit the same element, "
               "or the same short row";
}

void te::emitScatterLoops(KernelBuilder &builder, ScatterOp scatter) {
  // LLVM splits a vector that is wider than the target's. Places that come from
  // data are worked out several at once, so that no load waits behind a store
  // whose address is not known yet.
  int64_t lanes = writesInOrder(scatter)         ? 16
                  : writesWhereDataSays(scatter) ? 8
                                                 : 1;
  Sizes inTurn = getExtents(scatter), apart = getIndependentExtents(scatter);
  std::optional<unsigned> axis = findColumnAxis(scatter);
  if (!axis)
    return emitPut(builder, scatter, IndexExprs(inTurn.size()), 1);
  Size points = getProduct(inTurn);
  for (auto [own, shared] : llvm::zip(inTurn, apart))
    if (shared != 1)
      own = 1;
  Blocks columns = cutColumns(scatter, *axis);
  apart[*axis] = columns.count(builder);
  inTurn[*axis] = 1;

  auto emitPart = [&](KernelBuilder &, ArrayRef<IndexExpr> part) {
    Size length = columns.getLength(builder, part[*axis]);
    builder.nest(inTurn, {}, [&](ArrayRef<IndexExpr> turn, const Values &) {
      IndexExprs first(part);
      for (auto [index, step] : llvm::zip(first, turn))
        index = index + step;
      auto emitRun = [&](const IndexExpr &start, int64_t width) {
        first[*axis] = part[*axis] * columns.length + start;
        emitPut(builder, scatter, first, width);
      };
      forEachRun(builder, length, lanes, emitRun);
      return Values();
    });
  };
  sharePoints(builder, apart, points, emitPart);
}
